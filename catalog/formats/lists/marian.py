"""Marian's vocab.yml: `piece: id`.

It is read by line, because YAML libraries turn `no` and `010` into other types and reject real pieces.
"""

import re
import sys

from catalog.errors import FormatError
from catalog.formats.claims import Claims, TokenClaims
from catalog.formats.document import Document
from catalog.formats.format import Content, Format
from catalog.formats.pieces import table_of_lines
from catalog.formats.text import cuts, rows

_KEY = r""""(?:[^"\\]|\\.)*+"|'(?:[^']|'')*+'|[^ \t"'].*?"""
_ROW = re.compile(rf"({_KEY}): +(\d{{1,30}})[ \t]*(?: #[^:]*)?", re.ASCII | re.DOTALL)
_LONG_KEY = re.compile(r"^\? ([^\n]*?)\r?\n(: +\d+\r?)$", re.MULTILINE)
_ESCAPE = re.compile(r"\\(x[0-9A-Fa-f]{2}|u[0-9A-Fa-f]{4}|U[0-9A-Fa-f]{8}|.)", re.DOTALL)
_ESCAPED = dict(zip('0abtnvfre "/\\N_LP\t', '\0\a\b\t\n\v\f\r\x1b "/\\\x85\xa0\u2028\u2029\t', strict=True))


def _unescape(found: re.Match[str]) -> str:
    code = int(found[1][1:], 16) if len(found[1]) > 1 else None
    if code is not None and code <= sys.maxunicode and not 0xD800 <= code <= 0xDFFF:
        return chr(code)
    if found[1] not in _ESCAPED:
        raise FormatError(f"{found[0]!a} is not a YAML escape; correct it")
    return _ESCAPED[found[1]]


def _piece(key: str) -> str:
    if key[0] == '"':
        return _ESCAPE.sub(_unescape, key[1:-1])
    return key[1:-1].replace("''", "'") if key[0] == "'" else key


def _is_named(document: Document) -> bool:
    return document.name.endswith((".yml", ".yaml")) and "vocab" in document.name


def _recognize(document: Document) -> bool:
    """Other `token: id` lists go to the listing reader."""
    first = {
        _piece(match[1]) if match[1][0] != '"' else match[1][1:-1]: match[2]
        for match in rows.matches(document, _ROW)[:3]
    }
    return rows.covers(document, _ROW) and (
        _is_named(document) or (first.get("</s>"), first.get("<unk>")) == ("0", "1")
    )


def _read(document: Document) -> Claims:
    # A long key is written as "? key", with ": id" on the next line.
    joined = document.with_text(_LONG_KEY.sub(r"\1\2\n", document.text))
    found = rows.read_rows(joined, _ROW, "piece: id")
    ids = [int(match[2]) for match in found]
    cuts.refuse_cut_id(document, ids)
    table = table_of_lines(ids, [_piece(match[1]) for match in found])
    return Claims(TokenClaims.of_bare_table(table, named_as_base=_is_named(document)))


FORMAT = Format("marian", Content.ROWS, _recognize, _read, splitter_files="*")
