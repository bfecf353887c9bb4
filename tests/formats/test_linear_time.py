"""Long runs of one thing. Each is so long that quadratic time would pass the `process` fixture's timeout."""

import json

import pytest

from tests.models import chat_model
from tests.writers import write

LENGTH = 300_000
RUNS = [
    " ",
    "\t",
    "1",
    ",111",
    '"',
    '\\"',
    "“",
    "|",
    "| ",
    "`",
    "` ",
    "-",
    "<",
    "[",
    "{#",
    "{/*",
    "&lt;",
    "> ",
    "a",
    "\\",
]
# Each run goes at the @.
PLACES = {
    "vocab.txt": "a\nb\n@x\n",
    "listing.txt": "0: a\n1: b\n2: a@b\n",
    "between.txt": "<a> 0\n<b> 1\na@x\n<c> 2\n",
    "below.txt": "<a> 0\n<b> 1\n<c> 2\n1@x\n",
    "table.md": "| id | token |\n|---|---|\n| 0 | a |\n| 1 | ` @x |\n",
    "table.csv": "id,token\n0,a\n1,@x\n",
    "chatter.txt": 'See {"<a>": 7} or "@x\n',
    "alone.txt": "@x",
}


@pytest.mark.parametrize("name", PLACES)
def test_long_runs(name, process, catalog):
    paths = [
        write(f"{at}/{at}-{name}", PLACES[name].replace("@", run * (LENGTH // len(run)))) for at, run in enumerate(RUNS)
    ]
    done = process("ingest", *paths, write("sound.txt", "7: <a>\n"), "--format", "json", exits=2)
    assert len(json.loads(done.stdout)) == len(paths) + 1


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("vocab.txt", "a\nb\n" + "a" * 65_537 + "\n", "64 KiB"),
        ("t.csv", "id,token\n0,a\n1," + '"' + "a" * LENGTH + '"\n', "64 KiB"),
        ("p.txt", "> " * LENGTH + "7: <a>\n", "20 levels"),
        ("p.txt", "```\nx\n```\n" * LENGTH, "100 code blocks"),
    ],
    ids=["line", "cell", "quote marks", "fences"],
)
def test_the_limit_is_named(name, content, cause, process):
    assert cause in process("ingest", write(name, content), exits=2).stderr


def test_a_long_row_within_the_limit_is_kept(process, ask):
    process("ingest", write("p.txt", "0: a\n1: b\n2: a" + " " * 60_000 + "b\n"))
    assert ask("SELECT length(piece) FROM tokens WHERE token_id = 2") == [(60_002,)]


def test_a_long_stop_list(process):
    stops = {"eos_token_id": list(range(401, 50_000))}
    assert (
        "role-unresolved"
        in process("check", chat_model("m", generation_config=stops), "--format", "csv", exits=1).stdout
    )
