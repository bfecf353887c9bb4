"""What each release promised still holds."""

import json
import shutil
from pathlib import Path

import pytest

from tests.models import base_model
from tests.releases import snapshot

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/catalog.sqlite"))
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)


def test_there_is_a_release():
    assert RELEASES


@each_release
def test_nothing_of_the_interface_is_lost(release, samples):
    assert set((release / "interface.txt").read_text().splitlines()) - set(snapshot.interface(samples.path)) == set()


@each_release
def test_its_migrations_are_unedited(release):
    assert json.loads((release / "migrations.json").read_text()).items() <= snapshot.migration_digests().items()


@each_release
def test_its_catalog_opens_whole_and_takes_more(release, catalog):
    shutil.copy(release / "catalog.sqlite", catalog.path)
    assert catalog.verify() == []
    for path in release.glob("*.jsonl"):
        header, *rows = path.read_text().splitlines()
        assert snapshot.rows(catalog.path, path.stem, json.loads(header)) == rows
    assert catalog.ingest(base_model("new"))[0].status == "added"
    assert catalog.similar("new")[0].relation == "identical"
