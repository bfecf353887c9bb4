"""Kaldi, k2 and sherpa symbol tables: `piece id`."""

import re
from itertools import pairwise

from catalog.formats.claims import Claims, TokenClaims
from catalog.formats.document import Document
from catalog.formats.format import Content, Format
from catalog.formats.pieces import table_of_lines
from catalog.formats.text import cuts, rows

# A line with only an id is the space token.
_ROW = re.compile(r"[ \t]*(?:([^ \t]+)[ \t]+)?(\d{1,30})[ \t]*", re.ASCII)


def _recognize(document: Document) -> bool:
    found = rows.matches(document, _ROW)
    ids, pieces = [int(match[2]) for match in found], [match[1] or "" for match in found]
    # Numbers and `token:` are the listing reader's to judge, unless the name says what this is.
    unclear = sum(piece.isdigit() or piece[-1:] in ":,=" for piece in pieces) * 2 > len(pieces)
    if not rows.covers(document, _ROW) or (unclear and (document.name != "tokens.txt" or pieces[0][-1:] in ":,=")):
        return False
    return ids[0] == 0 and sum(a < b for a, b in pairwise(ids)) >= 0.9 * (len(ids) - 1)


def _read(document: Document) -> Claims:
    found = rows.read_rows(document, _ROW, "piece id")
    ids = [int(match[2]) for match in found]
    cuts.refuse_cut_id(document, ids)
    table = table_of_lines(ids, [match[1] or " " for match in found])
    return Claims(TokenClaims.of_bare_table(table, named_as_base=document.name == "tokens.txt"))


FORMAT = Format("tokens-txt", Content.ROWS, _recognize, _read)
