"""From bytes to lines, without altering a token."""

import codecs
import re
from collections.abc import Sequence
from typing import Any

from catalog.errors import FormatError
from catalog.vocabulary import limits
from catalog.vocabulary.spelling import spell_bytes
from catalog.vocabulary.table import PieceTable

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_UNDECODED = re.compile("[\udc80-\udcff]")


def wide_encoding(head: bytes) -> str | None:
    """UTF-16 or UTF-32, by its mark or by the zero byte beside each ASCII letter."""
    for mark, name in _MARKS:
        if head.startswith(mark):
            return name
    even, odd = head[0:400:2], head[1:400:2]
    for high, low, name in ((odd, even, "utf-16-le"), (even, odd, "utf-16-be")):
        if len(high) > 2 and high.count(0) > len(high) / 2 and low.count(0) < len(low) / 10:
            return name
    return None


def decode(data: bytes) -> str:
    """Bytes that are not UTF-8 survive as lone surrogates, for the formats that allow them."""
    if name := wide_encoding(data):
        try:
            return data.decode(name)
        except UnicodeDecodeError as error:
            raise FormatError(f"its {name.upper()} text breaks at byte {error.start}; save it again as UTF-8") from None
    return data.decode("utf-8-sig", "surrogateescape")


def require_unicode(text: str) -> None:
    if not text.isascii() and (found := _UNDECODED.search(text)):
        line = text.count("\n", 0, found.start()) + 1
        raise FormatError(f"line {line} is not UTF-8, and another encoding cannot be guessed; save the file as UTF-8")


def split_lines(text: str) -> list[str]:
    """Only LF and CRLF end a line: U+2028 and U+0085 are tokens, and splitting there would shift ids."""
    count = text.count("\n")
    if count > limits.MAX_TOKENS:
        limits.check_count(count)
    if count == 0:
        limits.check_count(text.count("\r"))
        text = text.replace("\r", "\n")
    lines = text.replace("\r\n", "\n").split("\n")
    return lines[:-1] if lines[-1] == "" else lines


def table_of_lines(ids: Sequence[int], pieces: list[str], **traits: Any) -> PieceTable:
    """For line formats, whose pieces may be any bytes."""
    exact = {}
    if _UNDECODED.search("".join(pieces)):
        for at, piece in enumerate(pieces):
            if _UNDECODED.search(piece):
                exact[ids[at]] = piece.encode(errors="surrogateescape")
                pieces[at] = spell_bytes(exact[ids[at]])
    return PieceTable.from_entries(list(ids), pieces, exact=exact, **traits)
