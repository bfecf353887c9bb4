"""A file that stops inside its last row is refused, and a whole one needs no final newline."""

import pytest

from tests.writers import WRITERS, write

MARKERS = {32000: "<|user|>", 32001: "<|end|>", 32002: "<|assistant|>"}
# A header, and the form of a row.
TABLES = {
    "CSV": ("id,token\n", "{id},{piece}"),
    "CSV, id last": ("token,id\n", "{piece},{id}"),
    "CSV, quoted": ("id,token\n", '{id},"{piece}"'),
    "CSV, CRLF": ("id,token\r\n", "{id},{piece}\r"),
    "CSV, three columns": ("id,token,special\n", "{id},{piece},1"),
    "TSV": ("id\ttoken\n", "{id}\t{piece}"),
    "Markdown": ("| id | token |\n|---|---|\n", "| {id} | {piece} |"),
    "Markdown, code": ("| token | id |\n|---|---|\n", "| `{piece}` | {id} |"),
    "listing": ("", "{id}: {piece}"),
    "listing, id last": ("", "{piece} {id}"),
    "quoted reply": ("", "> {id}: {piece}"),
}


def outcome(catalog, name, text):
    """The pieces by id, or None if the file is refused."""
    [row] = catalog.ingest(write(name, text))
    if row.status == "failed":
        return None
    return {token["token_id"]: token["piece"] for token in catalog.sql("SELECT token_id, piece FROM tokens")}


def assert_every_cut_is_refused_or_harmless(catalog, name, text, skip=1):
    """`skip` characters of the last row may be too few to tell it from a blank line."""
    whole = outcome(catalog, name, text)
    assert whole
    assert outcome(catalog, name, text.rstrip("\r\n")) == whole
    last_row = text.rindex("\n", 0, -1) + 1
    cuts = {text[last_row:end]: outcome(catalog, name, text[:end]) for end in range(last_row + skip, len(text))}
    assert {row: tokens for row, tokens in cuts.items() if tokens not in (None, whole)} == {}
    return whole


@pytest.mark.parametrize("table", TABLES)
def test_tables_and_listings(table, catalog):
    header, row = TABLES[table]
    text = header + "".join(row.format(id=i, piece=piece) + "\n" for i, piece in MARKERS.items())
    skip = 3 if row.startswith(("|", ">")) else 1
    assert assert_every_cut_is_refused_or_harmless(catalog, "t.txt", text, skip) == MARKERS


@pytest.mark.parametrize("format", ["rwkv", "tiktoken", "fairseq", "marian", "tokens-txt", "sentencepiece-vocab"])
def test_line_formats(format, catalog):
    name, _, writer = WRITERS[format]
    tokens = [bytes([byte]) for byte in range(97, 117)] + [b"so it is."]
    assert_every_cut_is_refused_or_harmless(catalog, name, writer(tokens))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("tokens.txt", "<blk> 0\n<s> 1\n</s> 2\na 3\nb 4x\n", "line 5"),
        ("tokens.txt", "<blk> 0\n<s> 1\n</s> 2\na 3\nb\n", "line 5"),
        ("dict.txt", "the 90\nof 50\nand 20\nto 1O\n", "line 4"),
        ("p.txt", "<a>: 7\n<b>: 8\n<c>: 9\nd: 1O\n", "line 4"),
        ("p.txt", "<a> 32000\n<b> 320", "cut short"),
        ("t.csv", "token,id\na,0\nb,1\nwor", "line 4"),
        ("t.csv", "id,token\n0,a\n1,b\n2,c\n3,<|im_st", "cut short"),
        ("t.md", "| id | token |\n|---|---|\n| 0 | the |\n| 1 | wor", "cut short"),
        ("vocab.txt", "[PAD]\n[unused0]\n[unus", "cut short"),
        ("vocab.txt", "[PAD]\nмир".encode()[:-1], "cut short"),
        ("vocabulary.txt", "<blank>\n<s>\n</s", "cut short"),
    ],
)
def test_a_damaged_last_row(name, content, cause, refusal):
    assert cause in refusal(name, content)


@pytest.mark.parametrize(
    ("name", "content", "last"),
    [
        ("vocab.txt", "[PAD]\n[UNK]\n<", "<"),
        ("vocab.txt", "[PAD]\na\n<br", "<br"),
        ("vocab.txt", "[PAD]\n[unused0]\n[unus\n", "[unus"),
        ("vocab.txt", "[PAD]\r\na\r", "a"),
        ("t.csv", "id,token\n0,a\n1,b\n2,<", "<"),
        ("t.csv", 'id,token\n0,a\n1,b\n2,"', '"'),
        ("t.csv", "id,token\n0,a\n1,b\nThanks!", "b"),
        ("t.md", "id | token\n--- | ---\n0 | a\n1 | b", "b"),
        ("tokens.txt", "<blk> 0\na 1\nb 2\nIs that right?", "b"),
    ],
)
def test_look_alikes_are_read(name, content, last, read):
    tokens = read(write(name, content))
    assert tokens[max(tokens)][0] == last
