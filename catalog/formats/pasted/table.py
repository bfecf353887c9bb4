"""CSV, TSV and Markdown tables whose header names an id column and a token column."""

import csv
import io
import re
from collections.abc import Iterator
from typing import NamedTuple

from catalog.errors import FormatError
from catalog.formats.claims import Claims, TokenClaims
from catalog.formats.document import Document
from catalog.formats.format import Content, Format
from catalog.formats.pasted.columns import Columns, find_columns
from catalog.formats.pasted.wrappings import RULE
from catalog.formats.text import rows
from catalog.formats.text.encoding import require_unicode
from catalog.vocabulary import limits
from catalog.vocabulary.kinds import MARKER, PieceType
from catalog.vocabulary.table import PieceTable

_HEADER_WITHIN = 40
_ID = re.compile(r"\s*(\d{1,3}(?:([,_' \u00a0\u202f])\d{3})(?:\2\d{3})*|\d{1,30})(?:[.,]00?)?\s*")
_WELL_QUOTED = re.compile(r'"(?:[^"]|"")*"')
# A bar inside a code span, an escape or a <|marker|> does not end a Markdown cell.
_MARKDOWN_CELL = re.compile(r"((?:\s*(`+)(?!`).+?(?<!`)\2(?=\s*\|)|<\|[^\s|<>]*\|>|\\\||[^|])*)\|")
_MARKUP = re.compile(r"^\*\*.+\*\*$|&lt;.*&gt;|\\[<_\[]\w")
_FLAGS = dict.fromkeys(("true", "yes", "1"), PieceType.CONTROL) | dict.fromkeys(("false", "no", "0"), PieceType.NORMAL)

_Row = tuple[int, list[str]]


class _Header(NamedTuple):
    at: int
    separator: str
    names: list[str]
    columns: Columns
    markdown: bool


def _header(document: Document) -> _Header | None:
    lines = document.lines[: _HEADER_WITHIN + 1]
    for at, line in enumerate(lines[:_HEADER_WITHIN]):
        for separator in "\t,;|" if len(line) < 1000 else "":
            markdown = separator == "|" and (
                " |" in line or line.startswith("|") or any(map(RULE.fullmatch, lines[at + 1 : at + 2]))
            )
            names = _markdown_cells(line) if markdown else line.split(separator)
            if all(len(name) < 40 and not re.search(r"[:{<]|^\s*\d", name) for name in names) and (
                columns := find_columns(names)
            ):
                return _Header(at, separator, names, columns, markdown)
    return None


def _markdown_cells(line: str) -> list[str]:
    line = line.strip(" \t").removeprefix("|")
    cells = [
        cell.strip(" \t") for cell, _ in _MARKDOWN_CELL.findall(line if re.search(r"(?<!\\)\|$", line) else f"{line}|")
    ]
    spans = [re.fullmatch(r"(`+)(?!`)(.+?)(?<!`)\1", cell) for cell in cells]
    cells = [
        re.sub(r"^ (.*[^ ].*) $", r"\1", span[2]) if span else cell for cell, span in zip(cells, spans, strict=True)
    ]
    return [cell.replace("\\|", "|") for cell in cells]


def _unquoted_rows(body: list[tuple[int, str]], header: _Header) -> list[_Row] | None:
    """The rows of a table that was joined without quoting, if that is the better reading."""
    separator, count = header.separator, len(header.names)
    split = str.split if header.columns.piece == count - 1 or count > 2 else str.rsplit
    found = [
        (number, split(line, separator, count - 1 if count == 2 else -1))
        for number, line in body
        if line.strip(f"{separator} ")
    ]
    while found and len(found[-1][1]) == 1 and not _ID.fullmatch(found[-1][1][0]) and '"' not in found[-1][1][0]:
        found.pop()
    if not found or not all(len(cells) == count and _ID.fullmatch(cells[header.columns.id]) for _, cells in found):
        return None
    pieces = [cells[header.columns.piece] for _, cells in found]
    if separator != "\t" and all(piece.endswith(separator) for piece in pieces):
        return None
    needs_quotes = [piece for piece in pieces if '"' in piece or separator in piece]
    return None if all(_WELL_QUOTED.fullmatch(piece.lstrip(" ")) for piece in needs_quotes) else found


def _csv_rows(document: Document, header: _Header) -> Iterator[_Row]:
    text = document.text if "\n" in document.text else "\n".join(document.lines)
    body = text.split("\n", header.at + 1)[header.at + 1 :]
    spaced = all(name.startswith(" ") for name in header.names[1:])
    reader = csv.reader(
        io.StringIO("".join(body), newline="\n"), delimiter=header.separator, strict=True, skipinitialspace=spaced
    )
    try:
        for cells in reader:
            yield header.at + 1 + reader.line_num, cells
    except csv.Error as error:
        line = header.at + 1 + reader.line_num
        raise FormatError(f"line {line}: the quoting is broken or cut short ({error}); correct it") from None


def _rows(document: Document, header: _Header) -> list[_Row]:
    body = list(enumerate(document.lines, 1))[header.at + 1 :]
    if header.markdown:
        return [(number, _markdown_cells(line)) for number, line in body if not RULE.fullmatch(line)]
    return _unquoted_rows(body, header) or list(_csv_rows(document, header))


def _is_remark(cells: list[str], header: _Header) -> bool:
    """A line after the table, or a row of totals."""
    if len(cells) == len(header.names) and _ID.fullmatch(cells[header.columns.id]):
        return False
    filled = [cell for cell in cells if cell.strip()]
    if re.match(r"\s*(total|sum|count)\b", filled[0], re.IGNORECASE):
        return True
    has_data = any(_ID.fullmatch(cell) or MARKER.fullmatch(cell) for cell in filled)
    return not has_data and re.search(r"\w[ !.]", filled[0]) is not None


def _read(document: Document) -> Claims:
    require_unicode(document.text)
    header = _header(document)
    if header is None:
        raise FormatError("no line names an id column and a token column; add a header such as `id,token`")
    columns, width = header.columns, len(header.names)
    found = [
        row
        for row in _rows(document, header)
        if any(cell.strip() for cell in row[1]) and find_columns(row[1]) != columns
    ]
    while found and _is_remark(found[-1][1], header):
        rows.pass_over(document, [" ".join(found.pop()[1])])
    ids, pieces, flags = [], [], {}
    for number, cells in found:
        token_id = _ID.fullmatch(cells[columns.id]) if len(cells) > max(columns[:2]) else None
        if token_id is None or any(cell.strip() for cell in cells[width:]):
            raise rows.bad_row(number, header.separator.join(cells), header.separator.join(header.names).strip())
        ids.append(limits.checked_id(int(re.sub(r"\D", "", token_id[1])), cells[columns.piece]))
        pieces.append(cells[columns.piece])
        if columns.special is not None and columns.special < len(cells):
            flags[ids[-1]] = _FLAGS.get(cells[columns.special].strip().lower(), PieceType.UNTYPED)
    if not ids:
        raise FormatError("the table has a header and no rows; copy all of it")
    if len(pieces) > 1 and not any(pieces):
        raise FormatError(f"its column {header.names[columns.piece].strip()!r} is empty; export the tokens too")
    if columns.id == width - 1:
        rows.refuse_cut_id(document, ids)
    if header.markdown and (marked := next(filter(_MARKUP.search, pieces), None)):
        document.notes.append(f"kept {marked!r} as it is written; if that is Markdown, put the bare token in backticks")
    table = PieceTable.from_entries(ids, pieces, marks_special=any(flags.values()))
    if table.marks_special:
        table.types = [flags.get(token_id, PieceType.UNTYPED) for token_id in table.ids]
    return Claims(TokenClaims.of_bare_table(table))


FORMAT = Format("table", Content.ROWS, lambda document: _header(document) is not None, _read)
