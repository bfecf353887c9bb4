"""The table of `models` in a narrow terminal."""

import pytest

from tests.models import base_model


@pytest.mark.parametrize("columns", [40, 80, 110])
def test_names_stay_whole(catalog, cli, monkeypatch, columns):
    name = "an-organisation/a-model-with-a-very-long-name-70B-Instruct-v0.3-abliterated"
    catalog.ingest(base_model("m"), name=name)
    monkeypatch.setenv("COLUMNS", str(columns))
    [line] = [line for line in cli("models").stdout.splitlines() if "organisation" in line]
    assert line.split() == [name, "tokenizer-json", "complete", "399", "400", "1", "416"]
