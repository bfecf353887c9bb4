"""A pasted list of `id: token` or `token id` lines, with any usual separator."""

import re
from itertools import pairwise

from catalog.errors import FormatError, NotVocabularyError
from catalog.formats.claims import Claims, TokenClaims
from catalog.formats.document import Document
from catalog.formats.format import Content, Format
from catalog.formats.pasted import literal
from catalog.formats.text import rows
from catalog.formats.text.encoding import require_unicode
from catalog.vocabulary.kinds import MARKER
from catalog.vocabulary.table import PieceTable

_ID = r"(?P<id>-?\d{1,3}(?:,\d{3})+(?!\d)|-?\d{1,30}(?:\.\d+)?)"
_PLAIN_ID = r"(?P<id>-?\d{1,30}(?:\.\d+)?)"
_BULLET = r"(?:[-*•] )?"
_ARROW = r" (?:=|->|=>|→|-|\|) "
# One space belongs to the separator; any more belong to the token.
_ROWS = (
    *(rf"\s*{_BULLET}(?:[Ii][Dd] )?{_ID}{mark}(?P<piece>.*)" for mark in (" ?: ", r"\t", _ARROW)),
    *(rf"{_BULLET}(?P<piece>.+?){mark}{_ID},?\s*" for mark in (" ?: +", r"\t", f"{_ARROW} *")),
    rf"\s*{_PLAIN_ID}, (?P<piece>.+)",
    rf"(?P<piece>.+?), {_PLAIN_ID}\s*",
    # Before the bare comma, so that 128,000 is one number.
    *(rf"\s*{_ID}{mark}(?P<piece>.+)" for mark in ("[:=]", ";", " ")),
    *(rf"(?P<piece>.+?){mark}{_ID}\s*" for mark in ("[:=]", ";", " +")),
    rf"\s*{_PLAIN_ID},(?P<piece>.+)",
    rf"(?P<piece>.+?),{_PLAIN_ID}\s*",
)
_QUOTED = re.compile(rf"\s*({literal.STRING}|`.+`),?\s*")
_PHRASE = re.compile(r"\w[\w.-]*(?: [\w.-]+)*:?")
_PUNCTUATION = re.compile(r"""[\s,;:"'|]""")
_REMARKED = re.compile(rf"(?:{MARKER.pattern})\s+(?:#|//|\()")
_COUNTS = re.compile(r"\W*\w+\W+(count|counts|freq|frequency|occurrences|score)\W*", re.IGNORECASE)
_WORDS = re.compile(r"\w[,.]?[ \t]+\S")


def _best_rows(document: Document) -> list[re.Pattern[str]]:
    # Compiled here, since most runs never meet a listing.
    shapes = [re.compile(pattern, re.DOTALL) for pattern in _ROWS]
    counts = [len(rows.matches(document, row)) for row in shapes]
    return [row for row, count in zip(shapes, counts, strict=True) if count == max(counts) > 0]


def _is_aligned(found: list[re.Match[str]], side: str) -> bool:
    """The spaces on this side of the tokens bring the next column to one place."""
    if side == "after":
        return len({m.start("id") for m in found}) == 1 < len({len(m["piece"].rstrip()) for m in found}) and found[
            0
        ].start("id") > found[0].start("piece")
    starts = {m.end("piece") - len(m["piece"].lstrip(" ")) for m in found}
    return len(starts) == 1 < len({m.start("piece") for m in found})


def _unpadded(document: Document, found: list[re.Match[str]]) -> list[str]:
    """The tokens, without quotes or padding that every row has."""
    pieces = [match["piece"] for match in found]
    quoted = [q[1] for piece in pieces if (q := _QUOTED.fullmatch(piece))]
    if len(quoted) == len(pieces):
        return [q[1:-1] if q[0] == "`" else literal.unquote(q) for q in quoted]
    if len(quoted) * 2 > len(pieces):
        raise _unclear(
            document,
            next(m for m in found if not _QUOTED.fullmatch(m["piece"])),
            "is not quoted as the others are; correct it",
        )
    if len(pieces) > 1 and all(piece.strip() for piece in pieces):
        for strip, side in ((str.lstrip, "before"), (str.rstrip, "after")):
            padded = sum(strip(piece, " \t") != piece for piece in pieces)
            markers = rows.mostly_markers([piece.strip() for piece in pieces])
            if padded and (_is_aligned(found, side) or (padded == len(pieces) and markers)):
                document.notes.append(
                    f"took the spaces {side} the tokens for padding; quote the tokens if they are not"
                )
                pieces = [strip(piece, " \t") for piece in pieces]
    decorated = [
        m for m, p in zip(found, pieces, strict=True) if MARKER.search(p) and _PUNCTUATION.search(MARKER.sub("", p))
    ]
    remarked = [match for match in decorated if _REMARKED.match(match["piece"])]
    if remarked or len(decorated) * 2 > len(pieces):
        raise _unclear(
            document,
            (remarked or decorated)[0],
            "holds more than a token and an id; remove the rest, or add a header line",
        )
    return pieces


def _unclear(document: Document, row: re.Match[str], cause: str) -> FormatError:
    return FormatError(f"line {document.lines.index(row.string) + 1}, {row.string[:60]!r}, {cause}")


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


def _without_remarks(document: Document, found: list[re.Match[str]]) -> list[re.Match[str]]:
    """`Tokens of Llama 3` above the rows and `Total: 6` below them have the shape of `token id`."""
    if len(found) < 3:
        return found
    for end, neighbour in ((found[0], found[1]), (found[-1], found[-2])):
        others = [match["piece"] for match in found if match is not end]
        apart = abs(document.lines.index(end.string) - document.lines.index(neighbour.string)) > 1
        only_phrase = " " in end["piece"] and not any(" " in piece.strip() for piece in others)
        if not _PHRASE.fullmatch(end["piece"]) or not (apart or only_phrase):
            continue
        if not only_phrase or len(end["id"]) + 1 >= len(neighbour["id"]):
            raise _unclear(document, end, "may be a row or a remark; remove it, or quote every token")
        document.notes.append(f"passed over {end.string[:60]!r}, which is a remark, not a row")
        found = [match for match in found if match is not end]
    return found


def _read(document: Document) -> Claims:
    require_unicode(document.text)
    best = _best_rows(document)
    if not best:
        raise NotVocabularyError("no line is `id: token` or `token id`; check the format")
    if all(match["piece"].strip().isdigit() for match in rows.matches(document, best[0])):
        raise NotVocabularyError(
            "both columns are numbers, which is ambiguous; if they are tokens and ids, head them `token` and `id`"
        )
    if _COUNTS.fullmatch(rows.sample(document)[0]):
        raise NotVocabularyError("its header says that the numbers are counts or scores, not ids; export the ids")
    id_first = best[0].groupindex["id"] < best[0].groupindex["piece"]
    found = rows.read_rows(document, best[0], "id: token" if id_first else "token id")
    found = found if id_first else _without_remarks(document, found)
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
    return Claims(TokenClaims.of_bare_table(table))


FORMAT = Format("listing", Content.ROWS, _recognize, _read)
