"""Folders as training runs, downloads and other systems leave them."""

import time

import pytest

from tests.models import base_model
from tests.writers import folder, safetensors, sentencepiece, tokenizer_json, write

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


def sizes(catalog):
    return {m.name: (m.vocab_size, m.embedding_rows) for m in catalog.models()}


def encoder(path, size):
    config = {"vocab_size": size, "eos_token_id": 99}
    return folder(path, config=config, model_safetensors=safetensors(token_embedding__weight=size))


def test_each_tokenizer_of_a_pipeline_has_its_encoders_sizes(catalog, ask):
    for name in ("tokenizer", "tokenizer_2", "tokenizer_3"):
        folder(f"sd/{name}", vocab={"a": 0})
    encoder("sd/text_encoder", 4), encoder("sd/text_encoder_2", 8), encoder("sd/unet", 16)
    time.sleep(0.06)
    catalog.ingest("sd")
    assert sizes(catalog) == {"tokenizer": (4, 4), "tokenizer_2": (8, 8), "tokenizer_3": (None, None)}
    assert ask("SELECT * FROM roles") == []
    encoder("sd/text_encoder", 5)
    assert [row.status for row in catalog.ingest("sd/tokenizer")] == ["updated"]


def test_a_tokenizer_below_its_weights(catalog):
    for name in ("plain", "own", "broken"):
        folder(encoder(f"all/{name}", 4) / "tokenizer", vocab={"a": 0})
    folder("all/own", vocab={"b": 0}), folder("all/broken", config="{")
    assert {row.status for row in catalog.ingest("all")} == {"added"}
    none = (None, None)
    assert sizes(catalog) == {"plain/tokenizer": (4, 4), "own": (4, 4), "own/tokenizer": none, "broken/tokenizer": none}


@pytest.mark.parametrize(
    ("files", "models"),
    [
        (["vocab.en.txt", "vocab.de.txt"], ["vocab.de", "vocab.en"]),
        (["vocab.txt", "vocab.de.txt"], ["m", "vocab.de"]),
        (["vocab.src.0.txt", "vocab.trg.0.txt"], ["vocab.src.0", "vocab.trg.0"]),
        (["vocab.de.txt"], ["m"]),
    ],
)
def test_labelled_vocabularies_are_separate_models(files, models, catalog):
    for name in files:
        write(f"m/{name}", f"[UNK]\n{name}\n")
    assert [(row.model, row.errors) for row in catalog.ingest("m")] == [(name, 0) for name in models]


@pytest.mark.parametrize(("listed", "piece"), [(["4.0.0"], "4.0.0"), (["4.0.0", "5.1"], "5.1"), (["42.0.0"], "plain")])
def test_the_version_of_tokenizer_json_that_transformers_loads(listed, piece, read, ask):
    files = [f"tokenizer.{version}.json" for version in listed]
    model = folder("m", tokenizer=tokenizer_json(["plain"]), tokenizer_config={"fast_tokenizer_files": files})
    for version, name in zip(listed, files, strict=True):
        write(model / name, tokenizer_json([version]))
    assert read(model)[0][0] == piece
    assert ask("SELECT * FROM findings WHERE code = 'id-conflict'") == []


def test_nemos_vocab_txt_gives_no_ids(read, catalog, caplog):
    caplog.set_level("INFO", "catalog")
    model = folder("m", tokenizer_model=sentencepiece(["<unk>", "s", "▁red", "▁"]), vocab_txt="##s\nred\n▁\n")
    assert read(model)[1][0] == "s"
    catalog.ingest(model / "vocab.txt", name="alone")
    assert "line numbers are not ids" in caplog.text
    assert read(folder(model, vocab_txt="[UNK]\nred\n##s\n▁\n"))[1][0] == "red"
