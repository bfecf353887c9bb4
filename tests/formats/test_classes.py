"""Ids that only a tokenizer's class gives."""

from dataclasses import replace

import pytest

from catalog.formats import presets
from catalog.formats.document import Document
from catalog.formats.lists import tiktoken
from catalog.formats.memo import Memo
from tests.writers import added, decoder, folder, ranks, sentencepiece, write

SPLITTER = sentencepiece(["<unk>", "<s>", "</s>", "▁a", "b"])
FAIRSEQ = ["<s>", "<pad>", "</s>", "<unk>"]
VOCAB = {piece: at for at, piece in enumerate([*FAIRSEQ, "b", "▁a"])}


def model(name, settings=(), **files):
    path = folder("m", tokenizer_config={"tokenizer_class": name, **dict(settings)}, **files)
    write(path / "sentencepiece.bpe.model", SPLITTER)
    return path


def pieces(tokens):
    return [tokens[token_id][0] for token_id in range(len(tokens))]


@pytest.mark.parametrize("name", ["M2M100Tokenizer", "SMALL100Tokenizer"])
def test_language_codes_follow_the_vocabulary(name, read, catalog):
    found = pieces(read(model(name, vocab=VOCAB, config={"vocab_size": 114})))
    assert (found[:6], found[6], found[6 + 18], found[-1], len(found)) == ([*VOCAB], "__af__", "__en__", "__zu__", 106)
    assert min(row.first_id for row in catalog.free("m")) == 106


@pytest.mark.parametrize(
    ("name", "settings", "files", "expected"),
    [
        ("M2M100Tokenizer", {"language_codes": "wmt21"}, {"vocab": VOCAB}, [*VOCAB, "__en__", "__ha__", "__is__"]),
        ("PLBartTokenizer", {}, {}, [*FAIRSEQ, "▁a", "b", "__java__", "__python__", "__en_XX__", "<mask>"]),
        ("LayoutXLMTokenizer", {}, {}, [*FAIRSEQ, "▁a", "b", "<mask>"]),
        ("SeamlessM4TTokenizer", {}, {}, ["<pad>", "<unk>", "<s>", "</s>", "▁a", "b"]),
        ("BartphoTokenizer", {}, {"dict_txt": "b 9\n▁a 7\n"}, [*VOCAB, "<mask>"]),
        ("MT5Tokenizer", {"extra_ids": 1}, {}, ["<unk>", "<s>", "</s>", "▁a", "b", "<extra_id_0>"]),
        ("PegasusTokenizer", {"offset": 0}, {}, ["<unk>", "<s>", "</s>", "▁a", "b"]),
    ],
)
def test_a_class_numbers_its_tokens(name, settings, files, expected, read):
    assert pieces(read(model(name, settings, **files)))[: len(expected)] == expected


def test_a_file_that_only_splits_text_gives_no_ids(catalog):
    assert "takes the ids from vocab.json" in catalog.ingest(model("M2M100Tokenizer"))[0].message


@pytest.mark.parametrize(
    ("name", "settings", "files", "unknown"),
    [
        ("M2M100Tokenizer", {"language_codes": "new"}, {"vocab": VOCAB}, True),
        ("SeamlessM4TTokenizer", {}, {}, True),
        ("UnheardOfTokenizer", {}, {}, True),
        ("UnheardOfTokenizer", {"added_tokens_decoder": decoder(added(5, "<x>"))}, {}, False),
        ("LlamaTokenizerFast", {}, {}, False),
        ("DebertaV2Tokenizer", {}, {}, True),
        ("DebertaV2Tokenizer", {"mask_token": "b"}, {}, False),
        ("DebertaV2Tokenizer", {}, {"added_tokens": {"[MASK]": 5}}, False),
        ("WhisperTokenizer", {}, {"vocab": VOCAB, "added_tokens": {"<|notimestamps|>": 6}}, True),
        ("WhisperTokenizer", {}, {"vocab": VOCAB, "added_tokens": {"<|notimestamps|>": 6, "<|0.00|>": 7}}, False),
    ],
)
def test_ids_that_code_may_give_are_unknown(name, settings, files, unknown, catalog):
    catalog.ingest(model(name, settings, **files))
    assert catalog.models()[0].tokens_in_code is unknown


@pytest.mark.parametrize(
    ("name", "files", "unknown"),
    [
        ("LukeTokenizer", {"vocab": VOCAB}, True),
        ("LukeTokenizer", {"vocab": VOCAB, "added_tokens": {"<ent>": 6}}, False),
        ("BertweetTokenizer", {"vocab_txt": "the 90\ncat 70\nsat 70\n"}, True),
        ("HomeMadeTokenizer", {"vocab_txt": "[PAD]\n[UNK]\na\n"}, True),
        ("FunnelTokenizerFast", {"vocab_txt": "[PAD]\n[UNK]\na\n"}, False),
        ("Wav2Vec2CTCTokenizer", {"vocab": VOCAB}, False),
    ],
)
def test_rows_past_a_list_are_free_only_under_a_known_class(name, files, unknown, catalog):
    catalog.ingest(folder("m", tokenizer_config={"tokenizer_class": name}, config={"vocab_size": 20}, **files))
    assert catalog.models()[0].tokens_in_code is unknown
    assert any(row.last_id == 19 for row in catalog.free("m")) is not unknown


@pytest.mark.parametrize("custom", [True, False])
def test_a_preset_does_not_speak_for_a_custom_class(custom, catalog, monkeypatch):
    path = write("m/qwen.tiktoken", ranks([bytes([byte]) for byte in range(256)]))
    with path.open("rb") as stream:
        digest = tiktoken.FORMAT.read(Document(path.name, stream, Memo())).tokens.rank_digest
    small = replace(presets.PRESETS["qwen"], ranks=256, digest=digest, specials=lambda: {256: "endoftext"})
    monkeypatch.setitem(presets.PRESETS, "qwen", small)
    catalog.ingest(
        folder("m", tokenizer_config={"auto_map": {"AutoTokenizer": ["code.Class", None]} if custom else {}})
    )
    assert [(m.max_id, m.tokens_in_code) for m in catalog.models()] == [(256, custom)]
