"""A pasted list of `id: token` or `token id` lines, with any usual separator."""

import re
from itertools import pairwise

from catalog.errors import FormatError, NotVocabularyError
from catalog.formats.claims import Claims, bare_claims
from catalog.formats.document import Document, Format
from catalog.formats.text import literal, rows
from catalog.formats.text.encoding import require_unicode
from catalog.vocabulary.kinds import MARKER
from catalog.vocabulary.table import PieceTable

_ID = r"(?P<id>-?\d{1,3}(?:,\d{3})+(?!\d)|-?\d{1,30}(?:\.\d+)?)"
_PLAIN_ID = r"(?P<id>-?\d{1,30}(?:\.\d+)?)"
_BULLET = r"(?:[-*•] )?"
_ARROW = r" (?:=|->|=>|→|-|\|) "
# One space belongs to the separator; any more belong to the token.
_ROWS = [
    re.compile(pattern, re.DOTALL)
    for pattern in (
        *(rf"\s*{_BULLET}(?:[Ii][Dd] )?{_ID}{mark}(?P<piece>.*)" for mark in (" ?: ", r"\t", _ARROW)),
        *(rf"{_BULLET}(?P<piece>.+?){mark}{_ID},?\s*" for mark in (" ?: +", r"\t", f"{_ARROW} *")),
        *(rf"\s*{_PLAIN_ID}{mark}(?P<piece>.+)" for mark in (", ", "[:=]", ";", ",", " ")),
        *(rf"(?P<piece>.+?){mark}{_PLAIN_ID}\s*" for mark in (", ", "[:=]", ";", ",", " +")),
    )
]
_QUOTED = re.compile(rf"\s*({literal.STRING}|`.+`),?\s*")
_WORDS = re.compile(r"\w[,.]?[ \t]+\S")


def _best_rows(document: Document) -> list[re.Pattern[str]]:
    counts = [len(rows.matches(document, row)) for row in _ROWS]
    return [row for row, count in zip(_ROWS, counts, strict=True) if count == max(counts) > 0]


def _unpadded(document: Document, found: list[re.Match[str]]) -> list[str]:
    """The tokens, without quotes or spaces that every row has."""
    pieces = [match["piece"] for match in found]
    if all(quoted := [_QUOTED.fullmatch(piece) for piece in pieces]):
        return [q[1][1:-1] if q[1][0] == "`" else literal.unquote(q[1]) for q in quoted if q]
    if len(pieces) > 1 and all(piece.strip() for piece in pieces):
        for strip, side in ((str.lstrip, "before"), (str.rstrip, "after")):
            padded = sum(strip(piece, " \t") != piece for piece in pieces)
            starts = {m.start("piece") + len(p) - len(p.lstrip(" ")) for m, p in zip(found, pieces, strict=True)}
            aligned = side == "before" and padded and len(starts) == 1 and len({m.start("piece") for m in found}) > 1
            if aligned or (padded == len(pieces) and rows.mostly_markers([piece.strip() for piece in pieces])):
                document.notes.append(
                    f"took the spaces {side} the tokens for padding; quote the tokens if they are not"
                )
                pieces = [strip(piece, " \t") for piece in pieces]
    return pieces


def _id_of(text: str) -> int | str:
    digits = text.replace(",", "").removesuffix(".0")
    return int(digits) if digits.lstrip("-").isdigit() else text


def _is_plausible(found: list[re.Match[str]]) -> bool:
    """Tokens and ids, as against numbered prose or a file of settings."""
    pieces = [match["piece"].strip("\"'`, \t") for match in found]
    if sum(_WORDS.search(piece) is not None for piece in pieces) * 2 > len(pieces):
        return False
    if len(pieces) > 1 and {piece.lower() for piece in pieces} <= {"true", "false", ""}:
        return False
    ids = sorted({i for match in found if isinstance(i := _id_of(match["id"]), int)})
    consecutive = sum(a + 1 == b for a, b in pairwise(ids))
    return (
        any(map(MARKER.fullmatch, pieces))
        or any(p.startswith(("Ġ", "▁", "##")) for p in pieces)
        or consecutive * 2 >= len(found)
    )


def _recognize(document: Document) -> bool:
    best = _best_rows(document)
    return bool(best) and rows.covers(document, best[0]) and _is_plausible(rows.matches(document, best[0]))


def is_among_chatter(document: Document) -> bool:
    """Too few rows to fill the text, but unmistakable ones."""
    found = rows.matches(document, best[0]) if (best := _best_rows(document)) else []
    return bool(found) and rows.mostly_markers([match["piece"].strip("\"'`, ") for match in found])


def _refuse_stray_ends(document: Document, found: list[re.Match[str]]) -> None:
    """A line such as `Total: 6`, apart from the rows, has their shape."""
    for end, neighbour in ((found[0], found[1]), (found[-1], found[-2])) if len(found) > 2 else ():
        at, other = document.lines.index(end.string), document.lines.index(neighbour.string)
        if abs(at - other) > 1 and re.fullmatch(r"\w+( \w+)*", end["piece"]) and end.start("piece") < end.start("id"):
            raise FormatError(
                f"line {at + 1}, {end.string[:60]!r}, may be a row or a remark; remove it or join it to the rows"
            )


def _read(document: Document) -> Claims:
    require_unicode(document.text)
    best = _best_rows(document)
    if not best:
        raise NotVocabularyError("no line is `id: token` or `token id`; check the format")
    if all(match["piece"].strip().isdigit() for match in rows.matches(document, best[0])):
        raise FormatError("both columns are numbers, which is ambiguous; add a header line such as `id,token`")
    id_first = best[0].groupindex["id"] < best[0].groupindex["piece"]
    found = rows.read_rows(document, best[0], "id: token" if id_first else "token id")
    _refuse_stray_ends(document, found)
    ids, pieces = [_id_of(match["id"]) for match in found], _unpadded(document, found)
    table = PieceTable.from_entries(ids, pieces)
    if not id_first:
        rows.refuse_cut_id(document, [int(i) for i in ids])
    elif (
        not document.text.endswith("\n")
        and rows.mostly_markers(pieces)
        and re.fullmatch(r"<[^>]*|\[[^\]]*", pieces[-1])
    ):
        raise FormatError(
            f"the last token, {pieces[-1]!r}, is cut short; copy all of it, or end the line if it is whole"
        )
    return bare_claims(table)


FORMAT = Format("listing", _recognize, _read)
