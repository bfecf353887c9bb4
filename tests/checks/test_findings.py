import json
from contextlib import closing

import pytest

from catalog.checks import rendering
from catalog.checks.registry import CHECKS
from tests.models import CHATML, CLOSE, END, LFS_POINTER, OPEN, PIECES, chat_gguf, chat_model
from tests.writers import added, decoder, folder, ranks, safetensors, sentencepiece, tokenizer_json, write

TOKENS = (END, OPEN, CLOSE)
VOCAB = {piece: at for at, piece in enumerate(PIECES)}
SP = ["<unk>", "<s>", "</s>", "▁a", "b"]


def found(catalog, path):
    return [(row.code, row.token_id, row.last_id) for row in catalog.check(path) if row.severity != "info"]


def template(source):
    return {"settings": {"chat_template": source}}


def listed(*tokens):
    return {"settings": {"added_tokens_decoder": decoder(*tokens)}}


FAULTS = [
    ("id-conflict", 400, 401, listed(END, added(400, "<a>"), added(401, "<b>"))),
    ("id-conflict", 5, None, {"vocab": {**{p: i for p, i in VOCAB.items() if i != 5}, "other": 5}}),
    ("id-conflict", 402, None, {"added_tokens": {"<ignored>": 402}}),
    ("piece-conflict", 405, None, {"added_tokens": {"<|im_end|>": 405}}),
    ("id-beyond-embedding", 400, 401, {"config": {"vocab_size": 400}}),
    ("id-beyond-embedding", 401, None, {"model_safetensors": safetensors(wte__weight=401)}),
    ("role-unresolved", None, None, {"settings": {"pad_token": "<absent>"}}),
    ("role-unresolved", 410, None, {"generation_config": {"eos_token_id": [401, 410]}}),
    ("template-token-missing", None, None, template(CHATML + "<｜absent｜>")),
    ("template-token-missing", None, None, template("<start_of_turn>" + CHATML)),
    ("template-token-missing", None, None, {"chat_template_jinja": "{{ '<|' ~ messages[0].role ~ '|>' }}"}),
    ("role-mismatch", 399, None, {"config": {"eos_token_id": 399}}),
    ("role-mismatch", 399, None, {"generation_config": {"eos_token_id": [399, 400]}}),
    ("role-mismatch", 400, None, {"special_tokens_map": {"pad_token": "<|im_start|>"}}),
    ("turn-end-not-eos", 401, None, {"settings": {"eos_token": "<|endoftext|>", "pad_token": None}, "config": {}}),
    (
        "template-token-not-special",
        400,
        None,
        {"tokens": (END, CLOSE), "tokenizer": tokenizer_json(VOCAB | {"<|im_start|>": 400}, (END, CLOSE))},
    ),
    ("special-flag-mismatch", 400, None, listed(END, added(400, "<|im_start|>", False), CLOSE)),
    ("pad-is-eos", 401, None, {"settings": {"pad_token": "<|im_end|>"}}),
    ("duplicate-piece", 5, None, {"tokenizer": None, "vocab_txt": "\n".join([*PIECES[:-1], PIECES[5]])}),
    ("duplicate-key", None, None, {"config": '{"vocab_size": 1, "vocab_size": 416}'}),
    (
        "duplicate-key",
        None,
        None,
        {"tokenizer": json.dumps(tokenizer_json(PIECES, TOKENS)).replace('"a":', '"a": 7, "a":')},
    ),
    ("id-gap", 402, 404, {"tokens": (*TOKENS, added(405, "<late>"))}),
    ("name-unresolved", None, None, {"settings": {"additional_special_tokens": ["<absent>"]}}),
    ("template-unrenderable", None, None, template("{% if %}")),
    ("template-unrenderable", None, None, template("{% include 'config.json' %}")),
    ("template-unrenderable", None, None, template("{{ raise_exception('no') }}")),
    ("lfs-pointer", None, None, {"tokenizer_model": LFS_POINTER}),
]


@pytest.mark.parametrize(("code", "first", "last", "changes"), FAULTS, ids=[fault[0] for fault in FAULTS])
def test_each_fault_is_found_alone(code, first, last, changes, catalog):
    assert found(catalog, chat_model("m", **changes)) == [(code, first, last)]


def test_every_code_has_a_case(catalog):
    [info] = catalog.check(chat_model("m"))
    assert (info.token_id, info.last_id) == (402, 415)
    assert {fault[0] for fault in FAULTS} | {info.code} == set(CHECKS)


NO_CONFIG = {"config": {}, "tokenizer_config": None}
SOUND = {
    "config names another stop": {"config": {"eos_token_id": 399}, "generation_config": {"eos_token_id": [401, 399]}},
    "pad is a second stop": {
        "settings": {"pad_token": "<|im_end|>"},
        "generation_config": {"eos_token_id": [401, 399], "pad_token_id": 399},
    },
    "unset pad, lone bos": {"config": {"pad_token_id": -1, "bos_token_id": 399}},
    "another id space": {"config": {"codec_config": {"eos_token_id": 9000}}},
    "added, not special": {"tokens": (*TOKENS, added(402, "<think>", False))},
    "restated ids": {"added_tokens": {"<|im_end|>": 401}, "vocab": VOCAB},
    "image token": {
        "tokens": (*TOKENS, added(402, "<image>")),
        "config": {"vocab_size": 402, "image_token_index": 402},
    },
    "partial": {"tokenizer": None, "settings": {"bos_token": "<absent>", "chat_template": "<|absent|>" + CHATML}},
    "comments and plain text": template("{# <|absent|> #}[INST]<b>{% if tools %}<|tool|>{% endif %}" + CHATML),
    "generation blocks": template(
        CHATML.replace("{{ m.content }}", "{%- generation %}{{ m.content.strip() }}{% endgeneration -%}")
    ),
    "late stop": template("{% for m in messages %}{{ m.content }}<|endoftext|> {{ eos_token }}{% endfor %}"),
    "stop after the last reply": template(
        "{% for m in messages %}<|im_start|>{{ m.content }}{% endfor %}{{ eos_token }}"
    ),
    "dates and loop controls": template(
        "{{ strftime_now('%Y') }}{% for m in messages %}{% break %}{% endfor %}" + CHATML
    ),
    "tojson": template("{{ {'a': 1} | tojson(indent=2, ensure_ascii=False, separators=(',', ':')) }}" + CHATML),
    "content in parts": template(CHATML.replace("{{ m.content }}", "{% for p in m.content %}{{ p.text }}{% endfor %}")),
}


@pytest.mark.parametrize("case", SOUND)
def test_no_false_alarm(case, catalog):
    assert found(catalog, chat_model("m", **SOUND[case])) == []


def unigram(pieces):
    return {"model": {"type": "Unigram", "vocab": [[piece, 0] for piece in pieces]}}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"tokenizer": unigram(["<s>", "<pad>", "</s>", "<unk>", "▁a", "b"])}, []),
        ({"vocab": {"b": 0, "▁a": 1}, "config": {"model_type": "marian"}}, []),
        ({"tokenizer_config": {"eos_token": "<s>", "bos_token": None}}, []),
        ({"tokenizer": unigram([*SP[:3], "b", "▁a"])}, [("id-conflict", 3, 4), ("piece-conflict", 3, 4)]),
        ({"tokenizer_config": {"added_tokens_decoder": decoder(added(4, "b"))}}, [("special-flag-mismatch", 4, None)]),
        ({"tokenizer_config": {"added_tokens_decoder": decoder(added(3, "▁a"))}}, []),
    ],
)
def test_beside_a_sentencepiece_file(files, expected, catalog):
    assert found(catalog, folder("m", tokenizer_model=sentencepiece(SP, {"▁a": 4}), **files)) == expected


def test_nothing_is_missing_where_tokens_are_in_code(catalog):
    path = folder(
        "m", tokenizer_model=ranks([b"a", b"b"]), tokenizer_config={"eos_token": "<x>", "chat_template": CHATML}
    )
    assert found(catalog, path) == []


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, []),
        ({"types": (3, 1, 3)}, ["template-token-not-special"]),
        ({"eos_token_id": 399}, ["pad-is-eos", "turn-end-not-eos"]),
        ({"eos_token_id": 399, "eot_token_id": 401}, []),
        ({"bos_token_id": 999}, ["role-unresolved"]),
    ],
)
def test_in_gguf(changes, expected, catalog):
    assert [code for code, _, _ in found(catalog, chat_gguf("m.gguf", **changes))] == expected


def test_the_files_of_a_model_are_checked_together(catalog):
    path = chat_model("m", **listed(END, added(400, "<other>"), CLOSE))
    assert catalog.check(*path.iterdir()) == catalog.check(path)


def test_a_scatter_is_one_finding(catalog):
    stale = {piece + "x" * (i % 2): i for piece, i in VOCAB.items()}
    assert found(catalog, chat_model("m", vocab=stale)) == [("id-conflict", 1, 397)]
    assert found(catalog, write("sparse/vocab.json", {f"t{i}": i for i in range(0, 100, 2)})) == [("id-gap", 1, 97)]


def test_two_entries_of_one_file(catalog):
    assert found(catalog, write("m.json", '{"<a>": 7, "<b>": 7}')) == [("id-conflict", 7, None)]


@pytest.mark.parametrize(
    "source",
    [
        "{% set n = namespace(s='x') %}{% for _ in range(40) %}{% set n.s = [n.s, n.s] %}{% endfor %}{{ n.s }}",
        "{% set n = namespace(s='x') %}{% for _ in range(40) %}{% set n.s = n.s ~ n.s %}{% endfor %}",
        "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}",
    ],
)
def test_a_runaway_template_harms_no_other_model(source, catalog, monkeypatch):
    monkeypatch.setattr(rendering, "TIME_LIMIT_SECONDS", 2)
    chat_model("tree/a", **template(source)), chat_model("tree/b")
    assert [(r.model, r.code) for r in catalog.check("tree", ignore=["unassigned-rows"])] == [
        ("a", "template-unrenderable")
    ]


def test_each_template_is_rendered_once(monkeypatch):
    asked, ask = [], rendering.Renderer._ask
    monkeypatch.setattr(rendering.Renderer, "_ask", lambda self, request: asked.append(1) or ask(self, request))
    with closing(rendering.Renderer()) as renderer:
        # The template never mentions the pad token, so the two renderings are the same.
        first, second = (renderer.render(CHATML, {"pad_token": pad}) for pad in ("<a>", "<b>"))
    assert (first, len(asked)) == (second, 1)


def test_models_that_share_a_template_keep_their_own_findings(catalog):
    for n in range(3):
        chat_model(f"tree/{n}", {"pad_token": "<|im_end|>"} if n else {})
    assert [row.warnings for row in catalog.ingest("tree")] == [0, 1, 1]
    assert catalog.check("0", "1", "2") == catalog.check("tree")


def test_options(cli, catalog):
    path = chat_model("m", {"pad_token": "<|im_end|>"})
    assert "pad-is-eos" in cli("check", path).stdout
    cli("check", path, "--fail-on", "warning", exits=1)
    cli("check", path, "--fail-on", "warning", "--ignore", "pad-is-eos")
    assert "choose from" in cli("check", path, "--ignore", "typo", exits=2).stderr
    assert "pad-is-eos" in cli("check", path, write("bad.json", "{"), exits=2).stdout
    assert "never learns to stop" in cli("check", "--explain", "pad-is-eos").stdout
    assert not catalog.path.exists()
