"""Limits under a memory cap, and seeded fuzzing. FUZZ_RUNS makes the fuzzing longer."""

import os
import random
import resource
import struct

import pytest

from tests.formats.test_round_trips import ANY_TEXT, ONE_LINE
from tests.models import chat_model
from tests.writers import WRITERS, gguf, safetensors, write

GGUF_START = b"GGUF" + struct.pack("<IQQ", 3, 0, 1)
PAST_A_LIMIT = {
    "file size": ("m.json", lambda: b"{", 257 * 2**20, "256 MiB"),
    "lines": ("vocab.txt", lambda: b"a\n" * 5_000_001, 0, "5,000,000"),
    "JSON entries": ("vocab.json", lambda: b"{" + b'"a":1,' * 5_000_000 + b'"b":1}', 0, "5,000,000"),
    "tokenizer.json entries": (
        "m.json",
        lambda: b'{"model":{"vocab":[' + b'["a",0],' * 5_000_000 + b'["b",0]]}}',
        0,
        "5,000,000",
    ),
    "SentencePiece entries": ("m.model", lambda: b"\n\x03\n\x01a" * 5_000_001, 0, "5,000,000"),
    "id": ("m.json", lambda: b'{"<a>": 2147483648}', 0, "2,147,483,647"),
    "piece": ("m.json", lambda: b'{"%s": 7}' % (b"a" * 65_537), 0, "64 KiB"),
    "JSON nesting": ("m.json", lambda: b'{"a":' * 101 + b"1" + b"}" * 101, 0, "100 levels"),
    "endless nesting": ("m.json", lambda: b"[" * 200_000, 0, "100 levels"),
    "GGUF nesting": (
        "m.gguf",
        lambda: GGUF_START + struct.pack("<Q1sI", 1, b"k", 9) + struct.pack("<IQ", 9, 1) * 200,
        0,
        "100 levels",
    ),
    "GGUF header size": ("m.gguf", lambda: GGUF_START + struct.pack("<Q", 2**30), 2**31, "256 MiB"),
    "GGUF overstated": (
        "m.gguf",
        lambda: GGUF_START + struct.pack("<Q1sIIQ", 1, b"k", 9, 8, 2**60),
        0,
        "more than the file holds",
    ),
    "safetensors header size": ("m.safetensors", lambda: struct.pack("<Q", 2**30) + b'{"', 2**31, "256 MiB"),
    "safetensors overstated": ("m.safetensors", lambda: struct.pack("<Q", 9999) + b"{}", 0, "more than the file holds"),
}


@pytest.mark.parametrize("limit", PAST_A_LIMIT)
def test_limits(limit, process):
    name, content, size, cause = PAST_A_LIMIT[limit]
    path = write(name, content())
    if size:
        os.truncate(path, size)
    done = process("ingest", path, exits=2, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (10**9, 10**9)))
    assert cause in done.stderr


def test_a_large_id_costs_nothing(catalog):
    catalog.ingest(write("far.json", {"a": 0, "b": 2**31 - 1}), partial=False)
    assert [row.size for row in catalog.ranges()] == [1, 2**31 - 2, 1]
    assert len(catalog.id("0-2147483647")) == 2


SPLINTERS = [
    b'"',
    b"\\",
    b"\n",
    b"{",
    b"]",
    b"|",
    b"\0",
    b"\xff",
    b"-1",
    b"9" * 25,
    b"null",
    b"[]",
    b"{}",
    b"1e999",
    b"\\ud800",
    b"\t",
    b"true",
]


def mutated(data, chance):
    data = bytearray(data)
    for _ in range(chance.randint(1, 4)):
        at, size = chance.randrange(len(data) + 1), chance.choice((0, 1, 1, 4, 30, len(data)))
        data[at : at + size] = chance.choice((b"", chance.randbytes(1), chance.choice(SPLINTERS), data[at // 2 : at]))
    return bytes(data)


def test_fuzzing_ends_in_a_model_or_a_refusal(catalog):
    tokens, table = [b"a", b"<s>", b" b", b"\xff", "é".encode()], {"<a>": 7, "b c": 8, '"': 9}
    files = [(name, writer(tokens)) for name, _, writer in WRITERS.values()]
    files += [("p.txt", wrapping(table)) for wrapping in (ANY_TEXT | ONE_LINE).values()]
    files += [
        ("m.gguf", gguf({"model": "llama", "tokens": tokens, "token_type": [1, 3, 1, 6, 4], "bos_token_id": 1}, 8))
    ]
    seeds = [{name: write("seed", content).read_bytes()} for name, content in files]
    whole = chat_model("m", {"chat_template": None}, tokenizer=None, model_safetensors=safetensors(wte__weight=416))
    seeds += [{path.name: path.read_bytes() for path in sorted(whole.iterdir())}] * 4
    chance, rows = random.Random(0), []
    for run in range(int(os.environ.get("FUZZ_RUNS", "1200"))):
        seed = chance.choice(seeds)
        victim = chance.choice(list(seed))
        paths = [
            write(f"fuzz/{run}/{name}", mutated(data, chance) if name == victim else data)
            for name, data in seed.items()
        ]
        rows += catalog.ingest(*paths, name=f"fuzz-{run}")
    assert {"added", "failed"} <= {row.status for row in rows}
    assert [row for row in rows if row.status == "failed" and "fuzz" not in row.message] == []
    assert catalog.verify() == []
