import json

import pytest

from tests.models import LFS_POINTER, PIECES
from tests.writers import added, folder, gguf, ranks, safetensors, tekken, tokenizer_json, write


def pieces(tokens):
    return {i: piece for i, (piece, _, _) in tokens.items()}


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("vocab.txt", "[UNK]\r\n\r\n\u2028\r\na \r\na\rb\r\n$\r\n$", ["[UNK]", "", "\u2028", "a ", "a\rb", "$", "$"]),
        ("vocab.txt", "```\n[PAD]\n[UNK]\nthe\n```\n", ["[PAD]", "[UNK]", "the"]),
        ("vocab.txt", b"[PAD]\n\xff\n", ["[PAD]", "ÿ"]),
        ("vocab.txt", "the 90\nof 50\nand 20\n", ["<s>", "<pad>", "</s>", "<unk>", "the", "of", "and"]),
        ("dict.txt", "13 90\n262 50\n13 1 #fairseq:overwrite\n", ["<s>", "<pad>", "</s>", "<unk>", "13", "262", "13"]),
        ("tokens.txt", "<blk> 0\n  1\n7 2\n#0 3\n", ["<blk>", " ", "7", "#0"]),
        (
            "vocab.yml",
            "</s>: 0\nno: 1  # hm\n010: 2\n<<: 3\n\"\\x85\\\"\": 4\n'it''s': 5\n? long\n: 6\n",
            ["</s>", "no", "010", "<<", '\x85"', "it's", "long"],
        ),
        ("vocabulary.txt", "<blank>\n\r\na\n", ["<blank>", "\r", "a"]),
        ("vocabulary.txt", "<blank>\r\na\r\n", ["<blank>", "a"]),
        ("m.vocab", "<unk>\n▁a\n", ["<unk>", "▁a"]),
        ("m.tiktoken", ranks([b"a", b" b", b""]), ["a", "Ġb", ""]),
        ("tokenizer.json", {"model": {"vocab": [["a", 0], ["a", -1.5]], "unk_id": 0}}, ["a", "a"]),
        ("pasted.txt", "My tokenizer:\n" + json.dumps(tokenizer_json(["a"], [added(1, "<b>")])), ["a", "<b>"]),
    ],
)
def test_ids_by_position(name, content, expected, read):
    assert pieces(read(write(name, content))) == dict(enumerate(expected))


@pytest.mark.parametrize(
    "content",
    [
        "<a> 32001\n<b> 32000\n",
        "<a>: 32001\n<b>: 32000\n",
        "- 32,001: `<a>`\n- 32,000: `<b>`\n",
        "<a>\t32001\n<b>\t32000",
        "32001 = <a>\n32000 = <b>\n",
        "32000,<b>\n32001,<a>\n",
        "<a> 32,001\n<b> 32,000\n",
        "32,000 <b>\n32,001 <a>\n",
        "Special tokens for Llama 3\n<a> 32001\n<b> 32000\n",
        "| 32000 | <b> |\n| 32001 | <a> |\n",
        "  token     id\n0   <a>  32001\n1   <b>  32000\n",
        'sep=;\nindex;token_id;token\n0;"32,001";<a>\n1;32000.0;<b>\n;;\nExported by me.\n',
        "token, id\n<a>, 32001\n<b>, 32000\n",
        "{“<a>”: 32001, “<b>”: 32000}",
        '{"vocab": {"<a>": "32001", "<b>": 32000}}',
        '"added_tokens_decoder": {"32001": {"content": "<a>"}, "32000": {"content": "<b>"}},',
        "Hello.\nI added two tokens.\nHere they are\n\n32000: <b>\n32001: <a>\n\nAny idea why?\nThanks\n",
    ],
)
def test_pasted_forms(content, read):
    assert pieces(read(write("pasted.txt", content))) == {32000: "<b>", 32001: "<a>"}


def test_aligned_columns(read):
    assert pieces(read(write("p.txt", "<a>    : 7\n<long> : 8\n"))) == {7: "<a>", 8: "<long>"}
    assert pieces(read(write("p.txt", "9:  <a>\n10: b\n"))) == {9: "<a>", 10: "b"}


def test_a_file_that_loaders_reject_gets_a_note(catalog, caplog):
    caplog.set_level("INFO")
    catalog.check(folder("m", tokenizer=tokenizer_json(PIECES), tokenizer_config='{"eos_token": "a",}'))
    assert [r.message.partition(":")[0][-21:] for r in caplog.records if "strict JSON" in r.message] == [
        "tokenizer_config.json"
    ]


def test_a_pasted_array_of_markers_has_no_ids(catalog, ask):
    catalog.ingest(write("pasted.txt", '["<a>", "<b>"]'))
    assert ask("SELECT token_id, piece FROM tokens ORDER BY 2") == [(None, "<a>"), (None, "<b>")]


def test_printed_tokenizer_gives_roles(catalog):
    text = "T(vocab_size=9, special_tokens={'eos_token': '</s>'}, added_tokens_decoder={\n"
    model = catalog.show(
        write("p.txt", text + '\t2: AddedToken("</s>", special=True),\n\t3: AddedToken("\n", special=False),\n}\n)')
    )
    assert [(t.token_id, t.piece, t.kind, t.roles) for t in model.reserved_tokens] == [
        (2, "</s>", "special", ("eos",)),
        (3, "\n", "added", ()),
    ]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("p.txt", "", "empty"),
        ("p.txt", '{"<a>": 100, "<b', "cut short"),
        ("p.txt", '{\n"<a>": 100,\n"<b>": 101,\n', "cut short"),
        ("p.txt", '{"<a>": 1, ..., "<z>": 26}', "cut short"),
        ("p.txt", '```\n{"<a>": 100}\n', "cut short"),
        ("p.txt", "100: <a>\n101: <b>\n...\n200: <z>\n", "cut short"),
        ("p.txt", "100: <a>\n101: <b>\n102: <c", "cut short"),
        ("p.txt", "100: <a>\n101: <b>\n10", "cut short"),
        ("p.txt", "<a> 100\n<b> 101\n<c> 10", "cut short"),
        ("p.txt", '{\n1: AddedToken("<a>", special=True),\n2: AddedToken("<b', "cut short"),
        ("p.txt", "100: <a>\n<b>\n102: <c>\n", "line 2"),
        ("p.txt", "<a>: 100\n<b>: 101\n<c>: 102\n\nTotal: 3\n", "line 5"),
        ("p.txt", "<a>: 100\n<b>: 101\nVocab size: 102\n", "line 3"),
        ("p.txt", "100,<a>,True\n101,<b>,False\n", "more than a token"),
        ("p.txt", "Token: <a>, ID: 100\nToken: <b>, ID: 101\n", "more than a token"),
        ("p.txt", "100: <a>\n101: <b>  # the end\n102: <c>\n", "line 2"),
        ("p.txt", "1 -> '<s>'\n2 -> 'a'\n3 -> ' b'\n4 -> '\n'", "cut short"),
        ("p.txt", "token,count\nthe,900\n<pad>,20\n", "not ids"),
        ("p.txt", "5: 7\n6: 8\n", "ambiguous"),
        ("p.txt", '{"<a>": 1}\nand\n{"<b>": 2}', "ambiguous"),
        ("p.txt", "1: Install the package\n2: Run the tests\n", "not a vocabulary"),
        ("p.txt", "port: 8080\nworkers: 4\n", "not a vocabulary"),
        ("p.txt", "id,special\n1,true\n2,false\n", "not a vocabulary"),
        ("p.txt", "id,token\n1,\n2,\n", "empty"),
        ("p.txt", "id,token\n32.000,<a>\n", "line 2"),
        ("p.txt", '{"é": 7}'.encode("cp1252"), "not UTF-8"),
        ("p.txt", '{"\\ud83d": 7}', "half of a character"),
        ("p.txt", '{"<a>": -5, "<b>": 7}', "whole number"),
        ("p.txt", '{"<a>": 1.5}', "whole number"),
        ("p.txt", "<!DOCTYPE html><html></html>", "web page"),
        ("p.json", '{"name": "demo", "private": true}', "not a vocabulary"),
        ("vocab.txt", "vocab.txt\n\n[PAD]\n[UNK]\na\nb\n", "title"),
        ("dict.txt", "the 90\nof\nand 20\nto 10\n", "line 2"),
        ("world.txt", "1 'a' 1\n2 '\\x80' 1\n", "2 bytes"),
        ("tokenizer.model", LFS_POINTER, "git lfs pull"),
        (
            "tekken.json",
            tekken([b"a"]) | {"config": {"default_vocab_size": 1, "default_num_special_tokens": 0, "version": "v11"}},
            "special_tokens",
        ),
        ("m.gguf", gguf({"model": "gpt2", "tokens": PIECES})[:900], "cut short"),
        ("m.gguf", gguf({"model": "gpt2"}, version=4), "version 4"),
        ("model.safetensors", safetensors(wte__weight=5), "no tokens"),
    ],
)
def test_refusals_name_the_cause(name, content, cause, refusal):
    assert cause in refusal(name, content)


def test_as_overrules_recognition(read, refusal):
    assert "--as vocab-txt" in refusal("words.txt", "a\nb\n")
    assert pieces(read("words.txt", format="vocab-txt")) == {0: "a", 1: "b"}
    assert pieces(read(write("n.txt", "a 0\nb 1\n"), format="fairseq"))[4] == "a"
    assert "GGUF" in refusal("n.txt", "a 0\nb 1\n", format="gguf")


@pytest.mark.parametrize(("version", "order"), [(1, "<"), (2, "<"), (3, "<"), (3, ">")])
def test_gguf_versions(version, order, read, catalog):
    fields = {
        "model": "llama",
        "tokens": ["<s>", "<0x0A>", "▁a", b"\xff", "▁▁"],
        "token_type": [3, 6, 1, 1, 4],
        "a.b": [[1], [2]],
    }
    tokens = read(write("m.gguf", gguf(fields, 8, version, order)))
    assert list(map(tokens.get, range(5))) == [
        ("<s>", b"<s>", "special"),
        ("<0x0A>", b"\n", "byte"),
        ("▁a", b" a", "normal"),
        ("ÿ", b"\xff", "normal"),
        ("▁▁", "▁▁".encode(), "added"),
    ]
    assert catalog.show("m").embedding_rows == 8


@pytest.mark.parametrize(
    ("model", "piece", "expected"),
    [("bert", "▁[unused0]", (b"[unused0]", "placeholder")), ("rwkv", "\\x80\\t\\\\", (b"\x80\t\\", "normal"))],
)
def test_gguf_spellings(model, piece, expected, read):
    assert read(write("m.gguf", gguf({"model": model, "tokens": [piece], "token_type": [1]})))[0][1:] == expected


def test_weights_are_never_read(catalog):
    path = write("m.gguf", gguf({"model": "gpt2", "tokens": PIECES}, 416))
    small = catalog.show(path).sources[0]
    with path.open("r+b") as file:
        file.truncate(40 * 2**30)
    large = catalog.show(path).sources[0]
    assert (large.size, large.sha256) == (40 * 2**30, small.sha256)


def test_sharded_weights(catalog):
    path = folder(
        "m",
        tokenizer=tokenizer_json(PIECES),
        one_safetensors=b"never read",
        two_safetensors=safetensors(model__embed_tokens__weight=512),
    )
    write(
        path / "model.safetensors.index.json",
        {"weight_map": {"x": "one.safetensors", "model.embed_tokens.weight": "two.safetensors"}},
    )
    assert catalog.show(path).embedding_rows == 512


@pytest.mark.parametrize("weights", [safetensors(a__wte__weight=400, b__wte__weight=500), LFS_POINTER])
def test_rows_are_unknown_unless_the_weights_say(weights, catalog):
    assert catalog.show(folder("m", tokenizer=tokenizer_json(PIECES), model_safetensors=weights)).embedding_rows is None


def test_config_traps(catalog):
    config = '{"x": NaN, "pad_token_id": -1, "image_token_index": 9, '
    config += '"text_config": {"vocab_size": 512, "eos_token_id": [1, 2]}}'
    model = catalog.show(
        folder("m", tokenizer=tokenizer_json(PIECES), config=config, tokenizer_config={"use_auth_token": "secret"})
    )
    assert model.vocab_size == 512
    assert [(r.role, r.token_id, r.effective) for r in model.roles] == [
        ("eos", 1, False),
        ("eos", 2, False),
        ("image", 9, False),
    ]
    assert model.reserved_count == 0


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32", "utf-32-le"])
def test_encodings(encoding, read):
    assert pieces(read(write("vocab.txt", "a\nмир\nb\n".encode(encoding))))[1] == "мир"


def test_a_nul_token_is_no_sign_of_utf_16(read):
    assert pieces(read(write("vocab.txt", b"\0\na\n"))) == {0: "\0", 1: "a"}


def test_damaged_json_is_named_as_that(refusal):
    assert "not valid JSON" in refusal("tokenizer.json", "{bad")
