import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from catalog.formats import registry
from catalog.formats.document import Document, Memo
from catalog.vocabulary.base import Base
from tests.writers import HOLD_TEXT, WRITERS, spelled, write

SINGLE_BYTES = [bytes([byte]) for byte in range(256)]


def claims_of(name, content):
    with write(name, content).open("rb") as stream:
        return registry.read(Document(name, stream, Memo()))[0]


@pytest.mark.parametrize("format", WRITERS)
@given(extra=st.lists(st.binary(min_size=2, max_size=12), unique=True, max_size=30))
def test_any_bytes_survive_each_format(format, extra):
    name, first_id, writer = WRITERS[format]
    tokens = SINGLE_BYTES + [b" the"] * (b" the" not in extra) + [b" " + data for data in extra if data != b"the"]
    claims = claims_of(name, writer(tokens))
    found = [Base.of(claims.table).token(first_id + at) for at in range(len(tokens))]
    assert (claims.format, claims.table.ids[-1]) == (format, first_id + len(tokens) - 1)
    if format in HOLD_TEXT:
        assert [token.piece for token in found] == list(map(spelled, tokens))
    else:
        assert [token.data for token in found] == tokens


def as_json(table):
    return json.dumps(table, indent=2, ensure_ascii=False)


def as_rows(table, form):
    return "".join(form.format(p=piece, i=i) + "\n" for piece, i in table.items())


def as_csv(table, header, **dialect):
    out = io.StringIO()
    rows = [(i, piece) if header[0].lower() == "id" else (piece, i) for piece, i in table.items()]
    csv.writer(out, **dialect).writerows([header, *rows])
    return out.getvalue()


def each_line(text, form):
    return "".join(form.format(n=n, line=line) + "\n" for n, line in enumerate(text.split("\n"), 1))


ANY_TEXT = {
    "title and CRLF": lambda t: f"added_tokens.json\n\n{as_json(t)}\n".replace("\n", "\r\n"),
    "byte-order mark": lambda t: as_json(t).encode("utf-8-sig"),
    "UTF-16": lambda t: as_json(t).encode("utf-16"),
    "UTF-16 without a mark": lambda t: json.dumps(t).encode("utf-16-le"),
    "code fence": lambda t: f"Run:\n```sh\nls\n```\nIt gives:\n```json\n{as_json(t)}\n```\nThanks!",
    "chatter on its line": lambda t: f"My map is {json.dumps(t)}, is that right?",
    "quoted reply": lambda t: each_line(as_json(t), "> {line}"),
    "table cells": lambda t: each_line(as_json(t), "| {line} | |"),
    "numbered cells": lambda t: each_line(as_json(t), "| {n} | {line} |"),
    "line numbers": lambda t: each_line(as_json(t), "{n:>6}\t{line}"),
    "trailing comma": lambda t: as_json(t)[:-2] + ", // the last\n}",
    "no braces": lambda t: as_json(t)[1:-1],
    "Python dict": lambda t: f">>> tokenizer.get_added_vocab()\n{t!r}\n",
    "ids as keys": lambda t: repr({i: piece for piece, i in t.items()}),
    "records": lambda t: json.dumps([{"Token": piece, "ID": i} for piece, i in t.items()]),
    "JSON Lines": lambda t: "".join(json.dumps({"id": i, "token": piece}) + "\n" for piece, i in t.items()),
    "pairs": lambda t: repr(list(t.items())),
    "quoted listing": lambda t: as_rows(t, "{i}: {p!r}"),
    "CSV": lambda t: as_csv(t, ["token", "id"]),
    "CSV, semicolons": lambda t: "My tokens\r\n\r\n" + as_csv(t, ["ID", "Token"], delimiter=";", quoting=csv.QUOTE_ALL),
    "TSV, quoted": lambda t: as_csv(t, ["Piece", "Token ID"], delimiter="\t"),
}
ONE_LINE = {
    "listing": lambda t: "Special tokens\n\n" + as_rows(t, "{i}: {p}"),
    "listing with arrows": lambda t: as_rows(t, "{i} -> {p}"),
    "numbered listing": lambda t: each_line(as_rows(t, "{i}: {p}")[:-1], "{n:>3}\t{line}"),
    "TSV, raw": lambda t: "id\ttoken\n" + as_rows(t, "{i}\t{p}"),
    "printed tokenizer": lambda t: "{\n" + as_rows(t, '\t{i}: AddedToken("{p}", lstrip=False, special=True),') + "}",
    "Markdown": lambda t: (
        "| Token | ID |\n|---|--:|\n"
        + "".join("| ``` {} ``` | {} |\n".format(p.replace("|", "\\|"), i) for p, i in t.items())
    ),
}
TRAPS = ["<|im_start|>", "007", "a, }", " x", "|", '"', "x: 1", "[/INST]", "\u2028", "\x85", "'", "\\", "#", "{", "..."]


def survives(wrapping, pieces):
    table = {piece: 32000 + at for at, piece in enumerate(dict.fromkeys(TRAPS + pieces))}
    claims = claims_of("pasted.txt", wrapping(table))
    entries = claims.added or zip(claims.table.ids, claims.table.pieces, strict=True)
    return {piece: i for i, piece, *_ in entries} == table


@pytest.mark.parametrize("wrapping", ANY_TEXT)
@given(pieces=st.lists(st.text(min_size=1, max_size=8), max_size=10))
def test_any_text_survives_each_wrapping(wrapping, pieces):
    assert survives(ANY_TEXT[wrapping], pieces)


@pytest.mark.parametrize("wrapping", ONE_LINE)
@given(
    pieces=st.lists(
        st.text(st.characters(codec="utf-8", exclude_characters="\r\n"), min_size=1, max_size=8).filter(
            lambda text: text.strip(" ")
        ),
        max_size=10,
    )
)
def test_one_line_tokens_survive_each_listing(wrapping, pieces):
    assert survives(ONE_LINE[wrapping], pieces)
