import csv
import io
import json

import pytest
from hypothesis import given, note, settings
from hypothesis import strategies as st

from tests.writers import HOLD_TEXT, WRITERS, spelled, write

SINGLE_BYTES = [bytes([byte]) for byte in range(256)]


def stored(catalog, name, content):
    """The format and the tokens by id, as the views give them back. Each example replaces the one before."""
    [row] = catalog.ingest(write(name, content))
    assert row.status != "failed", row.message
    return row.format, {token["token_id"]: token for token in catalog.sql("SELECT token_id, piece, bytes FROM tokens")}


@pytest.mark.parametrize("format", WRITERS)
@settings(max_examples=12)
@given(extra=st.lists(st.binary(min_size=2, max_size=12), unique=True, max_size=400))
def test_any_bytes_survive_each_format(format, catalog, extra):
    name, first_id, writer = WRITERS[format]
    tokens = [*SINGLE_BYTES, b" the", *(b" " + data for data in extra if data != b"the")]
    found_format, by_id = stored(catalog, name, writer(tokens))
    assert (found_format, max(by_id)) == (format, first_id + len(tokens) - 1)
    found = [by_id[first_id + at] for at in range(len(tokens))]
    if format in HOLD_TEXT:
        assert [token["piece"] for token in found] == list(map(spelled, tokens))
    else:
        assert [token["bytes"] for token in found] == tokens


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


def assert_survives(catalog, wrapping, pieces):
    table = {piece: 32000 + at for at, piece in enumerate(dict.fromkeys(TRAPS + pieces))}
    text = wrapping(table)
    note(f"the file: {text!r}")
    _, by_id = stored(catalog, "pasted.txt", text)
    assert {token["piece"]: token_id for token_id, token in by_id.items()} == table


@pytest.mark.parametrize("wrapping", ANY_TEXT)
@settings(max_examples=12)
@given(pieces=st.lists(st.text(min_size=1, max_size=8), max_size=40))
def test_any_text_survives_each_wrapping(wrapping, catalog, pieces):
    assert_survives(catalog, ANY_TEXT[wrapping], pieces)


@pytest.mark.parametrize("wrapping", ONE_LINE)
@settings(max_examples=12)
@given(
    pieces=st.lists(
        st.text(st.characters(codec="utf-8", exclude_characters="\r\n"), min_size=1, max_size=8).filter(
            lambda text: text.strip(" ")
        ),
        max_size=40,
    )
)
def test_one_line_tokens_survive_each_listing(wrapping, catalog, pieces):
    assert_survives(catalog, ONE_LINE[wrapping], pieces)
