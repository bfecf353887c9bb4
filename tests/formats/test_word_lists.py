"""Keras, ESPnet and CLIP, and advice about lists in no known format."""

import gzip
import json

import pytest

from catalog.formats.digests import merges_digest
from catalog.formats.lists import clip_bpe
from tests.writers import keras, write

KERAS = keras(["<OOV>", "red", "naïve"], oov_token="<OOV>")
ESPNET = "<blank>\n<unk>\n<space>\nKA\n<sos/eos>\n"


@pytest.mark.parametrize("saved", [KERAS, json.dumps(json.dumps(KERAS)), KERAS["config"]])
def test_keras(saved, read, catalog):
    tokens = read(write("m/tokenizer.json", saved).parent)
    assert tokens == {
        1: ("<OOV>", b"<OOV>", "special"),
        2: ("red", b"red", "normal"),
        3: ("naïve", "naïve".encode(), "normal"),
    }
    assert [(m.format, m.tokens_in_code) for m in catalog.models()] == [("keras", True)]


def test_a_keras_tokenizer_that_was_never_fitted(refusal):
    assert "gives no word an id" in refusal("tokenizer.json", keras([]))


@pytest.mark.parametrize(
    ("name", "content"), [("tokens.txt", ESPNET.replace("\n", " \r\n")), ("units.txt", f"{ESPNET}\n \n")]
)
def test_espnet(name, content, read):
    tokens = read(write(f"m/{name}", content).parent)
    assert [tokens[token_id][1] for token_id in sorted(tokens)] == [b"<blank>", b"<unk>", b" ", b"KA", b"<sos/eos>"]


@pytest.mark.parametrize("content", ["<s>\n</s>\n<tool>\n", f"My tokens\n{ESPNET}", f"tokens.txt\n\n{ESPNET}"])
def test_lines_whose_numbers_are_no_ids(content, refusal):
    refusal("tokens.txt", content)


def test_clip_uses_only_its_first_merges(read, refusal, ask, monkeypatch):
    used = ["f o", "fo x</w>"]
    packed = gzip.compress("\n".join(['"bpe_simple_vocab_16e6.txt#version: 0.2', *used, "r e"]).encode())
    assert "only its model's code says" in refusal("bpe_simple_vocab_16e6.txt.gz", packed)
    monkeypatch.setattr(clip_bpe, "MERGES_USED", 2)
    monkeypatch.setattr(clip_bpe, "MERGES_DIGEST", merges_digest(used))
    tokens = read("bpe_simple_vocab_16e6.txt.gz")
    assert [tokens[token_id][1] for token_id in (0, 188, 256, 512, 513)] == [b"!", b"\0", b"! ", b"fo", b"fox "]
    assert (len(tokens), tokens[515][0]) == (516, "<|endoftext|>")
    assert ask("SELECT count(*) FROM merges") == [(2,)]


@pytest.mark.parametrize(
    ("name", "content", "suggested"),
    [
        ("words", "red\nfox\n", True),
        ("words", "f o\nfo x\nr e\n", False),
        ("vocab.txt", "f o\nfo x\nr e\n", False),
        ("words", "> red\n> fox\n", False),
        ("words", "```\nred\nfox\n```\n", False),
        ("words", b"\x01\x9f\x02\xfe\n\x03", False),
    ],
)
def test_a_format_is_suggested_only_where_it_would_read_well(name, content, suggested, refusal):
    assert ("--as vocab-txt" in refusal(name, content)) is suggested


def test_binary_data_is_not_read_as_text(refusal):
    assert "binary data" in refusal("vocab.bin", b"ab\n" * 80 + bytes(40), format="vocab-txt")
