"""JSON, JSON Lines, CSV, TSV and Markdown: one row per fact, never cut."""

import csv
import json
import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, TextIO

import msgspec

from catalog.output.visible import counted, safe

log = logging.getLogger(__name__)

Row = Sequence[Any]
_RUNS_AS_FORMULA = re.compile(r"['\t\r\n]|\s*[=+\-@＝＋－＠]")
_MARKDOWN_ACTIVE = re.compile(r"[\\`*<>\[\]|&~$@#]|(?<![^\W_])_|_(?![^\W_])|:\S|www\.|^ | $|  ")
_BEYOND_ASCII = re.compile(r"[^\x00-\x7e]+")
_ROWS_AT_ONCE = 2000


def cell_text(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, bytes):
        return value.hex()
    if isinstance(value, list):
        return json.dumps(value, ensure_ascii=False)
    return ",".join(value) if isinstance(value, tuple) else str(value)


def json_objects(columns: Sequence[str], rows: Iterable[Row]) -> Iterator[dict[str, Any]]:
    for row in rows:
        yield {
            name: value.hex() if isinstance(value, bytes) else value for name, value in zip(columns, row, strict=True)
        }


def _escaped(found: re.Match[str]) -> str:
    return "".join(character if character.isprintable() else json.dumps(character)[1:-1] for character in found[0])


def _harmless(encoded: bytes) -> str:
    """JSON needs only the ASCII controls escaped, but a terminal also obeys U+009B, direction marks and more."""
    text = encoded.decode()
    return text if text.replace("\n", "").isprintable() else _BEYOND_ASCII.sub(_escaped, text)


def write_json(out: TextIO, objects: Iterable[object], *, as_array: bool) -> None:
    """One object a line, in an array or not."""
    encoder, objects, opening = msgspec.json.Encoder(), iter(objects), "[\n"
    while batch := list(islice(objects, _ROWS_AT_ONCE)):
        lines = _harmless(encoder.encode_lines(batch))
        out.write(opening + lines[:-1].replace("\n", ",\n") if as_array else lines)
        opening = ",\n"
    if as_array:
        out.write("[]\n" if opening == "[\n" else "\n]\n")


def write_object(out: TextIO, record: object) -> None:
    out.write(_harmless(msgspec.json.format(msgspec.json.encode(record))) + "\n")


class _LineFeeds:
    """The csv module quotes a CR only if lines end with one, so it writes CRLF and this ends them with LF."""

    def __init__(self, out: TextIO) -> None:
        self._out = out

    def write(self, line: str) -> None:
        self._out.write(f"{line[:-2]}\n")


def write_delimited(out: TextIO, columns: Sequence[str], rows: Iterable[Row], delimiter: str, *, exact: bool) -> None:
    writer, guarded, on_screen = csv.writer(_LineFeeds(out), delimiter=delimiter), 0, out.isatty()

    def cell(value: Any) -> str:
        nonlocal guarded
        text = cell_text(value)
        if not exact and isinstance(value, str | tuple) and _RUNS_AS_FORMULA.match(text):
            guarded += 1
            text = f"'{text}"
        return safe(text) if on_screen else text

    writer.writerow(map(cell, columns))
    writer.writerows(map(cell, row) for row in rows)
    if guarded:
        log.info(
            "put an apostrophe before %s that a spreadsheet would run or alter; --exact turns this off",
            counted(guarded, "cell"),
        )


def _markdown_cell(value: Any) -> str:
    text = safe(cell_text(value))
    if not _MARKDOWN_ACTIVE.search(text):
        return text
    # Nothing is markup inside a code span.
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    pad = " " if text.strip() and (text[0] in "` " or text[-1] in "` ") else ""
    return fence + pad + text.replace("|", "\\|") + pad + fence


def write_markdown(out: TextIO, columns: Sequence[str], rows: Iterable[Row]) -> None:
    out.write(f"| {' | '.join(map(_markdown_cell, columns))} |\n|{'---|' * len(columns)}\n")
    for row in rows:
        out.write(f"| {' | '.join(map(_markdown_cell, row))} |\n")
