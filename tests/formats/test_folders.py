"""Folders as training runs, downloads and other systems leave them."""

import pytest

from tests.models import base_model
from tests.writers import folder, safetensors, write

APPLE_DOUBLE = b"\x00\x05\x16\x07\x00\x02\x00\x00Mac OS X        " + bytes(4072)


@pytest.mark.parametrize(("base", "stored"), [("org/base", [("org/base",)]), (None, []), ("", [])])
def test_an_adapter_names_its_base(base, stored, catalog, ask):
    catalog.ingest(folder(base_model("lora"), adapter_config={"peft_type": "LORA", "base_model_name_or_path": base}))
    assert ask("SELECT value FROM properties WHERE key = 'adapter_base'") == stored
    assert ask("SELECT count(*) FROM sources WHERE format = 'adapter-config'") == [(1,)]


def test_an_adapter_without_tokens_is_no_model(catalog):
    base_model("all/m"), folder("all/lora", adapter_config={"base_model_name_or_path": "m"})
    folder("all/broken", adapter_config="{")
    assert [(row.model, row.status) for row in catalog.ingest("all")] == [("m", "added")]


def test_backups_and_the_records_of_tools_are_passed_over_in_silence(catalog, ask, caplog):
    caplog.set_level("INFO", "catalog")
    model = folder(base_model("m"), tokenizer_config={}, model_safetensors=safetensors(wte__weight=416))
    (model / "model.safetensors").rename(model / "weights.safetensors")
    for file in list(model.iterdir()):
        write(model / f"{file.name}.orig", file.read_bytes())
        write(model / f"._{file.name}", APPLE_DOUBLE)
        write(model / f".cache/huggingface/download/{file.name}.metadata", "abc\ndef\n1.5\n")
    write(model / "._m.gguf", APPLE_DOUBLE), write(model / "additional_chat_templates/._a.jinja", APPLE_DOUBLE)
    assert [(row.model, row.status) for row in catalog.ingest(model)] == [("m", "added")]
    assert ask("SELECT count(*), (SELECT embedding_rows FROM models) FROM sources") == [(4, 416)]
    assert caplog.text == ""


def test_a_scan_of_a_home_folder_still_finds_the_hubs_cache(catalog):
    base_model(f"home/.cache/huggingface/hub/models--org--name/snapshots/{'a' * 40}")
    assert [row.model for row in catalog.ingest("home")] == ["org/name"]


def test_the_spare_slots_of_yi(read):
    tokens = read(write("vocab.json", {"<|unused000|>": 0, "<|unused|>": 1}))
    assert (tokens[0][2], tokens[1][2]) == ("placeholder", "normal")
