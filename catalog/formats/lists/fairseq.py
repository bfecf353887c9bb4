"""fairseq's dict.txt: `piece count`. The number is not an id."""

import re
from itertools import pairwise

from catalog.formats.claims import Claims, TokenClaims
from catalog.formats.document import Document
from catalog.formats.format import Content, Format
from catalog.formats.pieces import table_of_lines
from catalog.formats.text import cuts, rows

_IMPLICIT = ("<s>", "<pad>", "</s>", "<unk>")
_ROW = re.compile(r"(.+?) (\d{1,30})(?: #fairseq:overwrite)?[ \t]*", re.ASCII | re.DOTALL)


def _recognize(document: Document) -> bool:
    if not rows.covers(document, _ROW):
        return False
    found = rows.matches(document, _ROW)
    counts, pieces = [int(match[2]) for match in found], [match[1] for match in found]
    # `token: 7` and `token -> 7` are listings.
    if sum(piece.endswith((":", "=", ">")) or " " in piece for piece in pieces) * 2 > len(pieces):
        return False
    steps = [b - a for a, b in pairwise(counts)]
    # Numbers that step by one are ids, whichever way they run.
    if sum(abs(step) == 1 for step in steps) > 0.9 * len(steps) and not (
        document.name.startswith("dict") and steps[0] < 0
    ):
        return False
    # Counts repeat or fall, and ids do neither.
    if document.name.startswith("dict") or len(set(counts)) < 0.8 * len(counts):
        return True
    return len(steps) > 1 and all(step <= 0 for step in steps) and not cuts.mostly_markers(pieces)


def _read(document: Document) -> Claims:
    # A repeated piece takes a new id and leaves its old slot.
    pieces = [*_IMPLICIT, *(match[1] for match in rows.read_rows(document, _ROW, "piece count", positional=True))]
    return Claims(TokenClaims(table_of_lines(range(len(pieces)), pieces)))


FORMAT = Format("fairseq", Content.ROWS, _recognize, _read, ids_are_positions=True, splitter_files="*")
