"""The usual names of the columns of a table of tokens, best first."""

import re
from collections.abc import Iterable
from typing import NamedTuple

_ID = (
    "tokenid",
    "tokenids",
    "id",
    "ids",
    "inputid",
    "inputids",
    "vocabid",
    "tokenindex",
    "rank",
    "index",
    "idx",
    "number",
    "no",
)
_PIECE = (
    *("piece", "token", "tokens", "content", "tokenstr", "tokenstring", "tokentext", "tokenname", "specialtoken"),
    *("addedtoken", "subword", "symbol", "word", "text", "string", "name", "value"),
)


class Columns(NamedTuple):
    id: int
    piece: int
    special: int | None


def find_columns(header: Iterable[str]) -> Columns | None:
    names = [re.sub(r"[^a-z]", "", name.lower()) for name in header]
    id_at, piece_at, special_at = (
        next((names.index(name) for name in known if name in names), None)
        for known in (_ID, _PIECE, ("special", "isspecial"))
    )
    return None if id_at is None or piece_at is None else Columns(id_at, piece_at, special_at)
