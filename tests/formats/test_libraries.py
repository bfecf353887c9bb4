"""Each format against its own library, on files that the test writes or that the library ships."""

import importlib.util
import io
from pathlib import Path

import gguf
import numpy
import pytest
import sentencepiece
from safetensors.numpy import save_file
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

from catalog.formats.presets import PRESETS
from tests.models import PIECES, base_model
from tests.writers import folder, ranks, write

TEXT = ["the quick brown fox jumps over the lazy dog, singing", "привет мир 你好 世界 café naïve 007"] * 20
SPECIALS = ["[UNK]", "<s>", "<|end|>"]


def shipped(package, path):
    return Path(importlib.util.find_spec(package).submodule_search_locations[0], path)


def trained(algorithm):
    options = {"special_tokens": SPECIALS, "show_progress": False}
    model, trainer, splitter, joiner = {
        "bpe": (
            models.BPE(),
            trainers.BpeTrainer(vocab_size=330, initial_alphabet=pre_tokenizers.ByteLevel.alphabet(), **options),
            pre_tokenizers.ByteLevel(),
            decoders.ByteLevel(),
        ),
        "wordpiece": (
            models.WordPiece(),
            trainers.WordPieceTrainer(vocab_size=120, **options),
            pre_tokenizers.Whitespace(),
            decoders.WordPiece(cleanup=False),
        ),
        "unigram": (
            models.Unigram(),
            trainers.UnigramTrainer(unk_token="[UNK]", **options),
            pre_tokenizers.Metaspace(),
            decoders.Metaspace(),
        ),
        "wordlevel": (
            models.WordLevel(unk_token="[UNK]"),
            trainers.WordLevelTrainer(**options),
            pre_tokenizers.Whitespace(),
            decoders.Fuse(),
        ),
    }[algorithm]
    tokenizer = Tokenizer(model)
    tokenizer.pre_tokenizer, tokenizer.decoder = splitter, joiner
    tokenizer.train_from_iterator(TEXT, trainer)
    return tokenizer


@pytest.mark.parametrize("algorithm", ["bpe", "wordpiece", "unigram", "wordlevel"])
def test_tokenizers(algorithm, read, catalog):
    tokenizer = trained(algorithm)
    tokenizer.add_tokens(["<think>"])
    tokenizer.save("m.json")
    tokens = read("m.json")
    assert {piece: i for i, (piece, _, _) in tokens.items()} == tokenizer.get_vocab()
    assert [(p, kind) for p, _, kind in map(tokens.get, sorted(tokens)) if kind != "normal"] == [
        *((p, "special") for p in SPECIALS),
        ("<think>", "added"),
    ]
    for piece, data, kind in tokens.values():
        if kind == "normal":
            assert data.decode(errors="replace") == tokenizer.decoder.decode(["x", piece])[1:]
    assert catalog.show("m").properties["algorithm"] == algorithm


@pytest.mark.parametrize("algorithm", ["bpe", "wordpiece"])
def test_loose_files_equal_tokenizer_json(algorithm, read, catalog):
    tokenizer = trained(algorithm)
    Path("loose").mkdir()
    tokenizer.model.save("loose")
    tokenizer.save("whole.json")
    folder("loose", special_tokens_map={"additional_special_tokens": SPECIALS})
    assert read("loose") == read("whole.json")
    assert catalog.show("loose").properties.get("merges_digest") == catalog.show("whole").properties.get(
        "merges_digest"
    )


@pytest.mark.parametrize("algorithm", ["unigram", "bpe"])
def test_sentencepiece(algorithm, read, catalog):
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(TEXT),
        model_writer=model,
        vocab_size=330,
        hard_vocab_limit=False,
        model_type=algorithm,
        byte_fallback=True,
        pad_id=3,
        user_defined_symbols=["<tool>"],
        control_symbols=["<ctl>"],
        minloglevel=2,
    )
    oracle = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    tokens = read(write("m.model", model.getvalue()))
    assert [tokens[i][0] for i in range(len(tokens))] == oracle.id_to_piece(list(range(len(oracle))))
    for i, (piece, data, kind) in tokens.items():
        assert (kind == "special", kind == "byte") == (oracle.is_control(i) or oracle.is_unknown(i), oracle.is_byte(i))
        assert kind != "normal" or data.decode() == oracle.decode_pieces(["x", piece])[1:]
    assert tokens[oracle.piece_to_id("<tool>")][2] == "added"
    roles = {role.role: role.token_id for role in catalog.show("m").roles}
    assert roles == {role: getattr(oracle, f"{role}_id")() for role in ("unk", "bos", "eos", "pad")}


def test_tiktoken(read, catalog, monkeypatch):
    from tiktoken.load import load_tiktoken_bpe

    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", "")
    path = write("m.tiktoken", ranks([*(bytes([b]) for b in range(256)), b"<s>", b"[unused1]", b" \xff"]))
    tokens = read(path)
    assert {data: i for i, (_, data, _) in tokens.items()} == load_tiktoken_bpe(str(path))
    assert {kind for _, _, kind in tokens.values()} == {"normal"}
    assert catalog.show("m").tokens_in_code
    assert catalog.free("m", count=1) == []


@pytest.mark.parametrize("name", ["r50k_base", "p50k_base", "p50k_edit", "cl100k_base", "o200k_base", "o200k_harmony"])
def test_openai_presets(name, monkeypatch):
    from tiktoken_ext import openai_public

    digests = []
    monkeypatch.setattr(
        openai_public, "load_tiktoken_bpe", lambda _, expected_hash: digests.append(expected_hash) or {}
    )
    specials = getattr(openai_public, name)()["special_tokens"]
    ours = {entry.piece: entry.id for entry in PRESETS[name].claims().tokens.added}
    assert ours.items() <= specials.items()
    assert set(ours.values()) == set(specials.values())
    assert digests[0].startswith(PRESETS[name].digest)


@pytest.mark.parametrize(("family", "preset"), [("llama3", "llama3.2"), ("llama4", None)])
def test_llama_presets(family, preset, catalog, caplog):
    path = shipped("llama_models", f"{family}/tokenizer.model")
    oracle = importlib.import_module(f"llama_models.{family}.tokenizer").Tokenizer(path)
    if preset:
        caplog.set_level("INFO")
        assert catalog.ingest(path, dry_run=True)[0].token_count == 128_000
        assert "llama3, llama3.1, llama3.2" in caplog.text
    catalog.ingest(path, preset=preset)
    model = catalog.show(family)
    assert {token.piece: token.token_id for token in model.reserved_tokens} == oracle.special_tokens
    assert {role.role: role.token_id for role in model.roles} == {"bos": oracle.bos_id, "eos": oracle.eos_id}
    assert f"preset:{preset or family}" in [source.path for source in model.sources]
    assert (model.token_count, model.findings) == (oracle.n_words, ())


@pytest.mark.parametrize(
    ("name", "token_id", "piece"),
    [
        ("llama3", 128255, "<|reserved_special_token_250|>"),
        ("llama3.1", 128011, "<|reserved_special_token_2|>"),
        ("qwen", 151850, "<|extra_204|>"),
        ("whisper-en", 51863, "<|30.00|>"),
        ("whisper-multilingual", 50358, "<|translate|>"),
        ("whisper-large-v3", 50358, "<|yue|>"),
    ],
)
def test_other_presets(name, token_id, piece):
    assert (token_id, piece, True) in [entry[:3] for entry in PRESETS[name].claims().tokens.added]


def test_preset_must_fit(refusal):
    assert "151,643" in refusal("m.tiktoken", ranks([b"a", b"b"]), preset="qwen")


def test_tekken(read):
    from mistral_common.tokens.tokenizers.base import SpecialTokenPolicy
    from mistral_common.tokens.tokenizers.tekken import Tekkenizer

    path = shipped("mistral_common", "data/tekken_240911.json")
    oracle, tokens = Tekkenizer.from_file(path), read(path)
    assert [tokens[i][1] for i in range(len(tokens))] == [
        oracle.id_to_byte_piece(i, SpecialTokenPolicy.KEEP) for i in range(oracle.n_words)
    ]
    assert [tokens[i][2] for i in (1, 20, 1000)] == ["special", "placeholder", "normal"]


@pytest.mark.parametrize("options", [{}, {"endianess": gguf.GGUFEndian.BIG}, {"split_max_tensors": 1}])
def test_gguf(options, read, catalog):
    Path("m").mkdir()
    writer = gguf.GGUFWriter("m/chat.gguf", "llama", **options)
    writer.add_tokenizer_model("gpt2")
    writer.add_token_list([*PIECES, "<|é|>"])
    writer.add_token_types([1] * len(PIECES) + [3])
    writer.add_token_scores([0.5] * 400)
    writer.add_sep_token_id(399)
    writer.add_vocab_size(400)
    for name in ("output_norm.weight", "token_embd.weight"):
        writer.add_tensor(name, numpy.zeros((416, 8), numpy.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    first = min(Path("m").iterdir())
    tokens, model = read(first), catalog.show("chat")
    assert [tokens[i][0] for i in range(400)] == gguf.GGUFReader(first).fields["tokenizer.ggml.tokens"].contents()
    assert (tokens[256][1], tokens[399][1]) == (b" the", "<|é|>".encode())
    assert (model.vocab_size, model.embedding_rows) == (400, 416)
    assert [(role.role, role.token_id) for role in model.roles] == [("sep", 399)]


def test_safetensors(catalog):
    shapes = {"transformer.wte.weight": 448, "transformer.wpe.weight": 9, "vision_model.embed_tokens.weight": 7}
    save_file({name: numpy.zeros((rows, 2)) for name, rows in shapes.items()}, base_model("m") / "model.safetensors")
    assert catalog.show("m").embedding_rows == 448
