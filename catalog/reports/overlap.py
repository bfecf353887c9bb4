"""What every two of some models share. Each distinct block is read once, and each distinct pair compared once."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from itertools import combinations, count
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, func, select

from catalog.errors import UsageError
from catalog.records import OverlapRow
from catalog.reports.blocks import layout_of
from catalog.reports.selecting import among, named, partial_models
from catalog.store import schema
from catalog.store.connection import plain_rows
from catalog.vocabulary.limits import MAX_ID

MAX_MODELS = 500

_Numbers = NDArray[np.int64]


class _Sets(NamedTuple):
    """A vocabulary as bits, so that what two of them share is an AND."""

    strings: int
    """One for each distinct string of bytes."""
    placed: int
    """One for each string of bytes at each id."""


def _numbered_blocks(connection: Connection, block_ids: set[int]) -> tuple[dict[int, _Numbers], dict[int, _Numbers]]:
    """By block: a number for each token's bytes, and one for each token's bytes at its id."""
    tokens = schema.block_tokens.c
    # Two JSON arrays for each block come out of SQLite far quicker than a row for each token.
    columns = (func.coalesce(tokens.token_id, -1), func.hex(schema.token_bytes))
    query = select(tokens.block_id, *map(func.json_group_array, columns)).where(among(tokens.block_id, block_ids))
    number_of = defaultdict[str, int](count().__next__)
    strings, placed = {}, {}
    for block_id, listed, data in plain_rows(connection, query.group_by(tokens.block_id)):
        ids = np.array(msgspec.json.decode(listed), np.int64)
        strings[block_id] = np.fromiter(map(number_of.__getitem__, msgspec.json.decode(data)), np.int64, len(ids))
        placed[block_id] = (strings[block_id] * (MAX_ID + 1) + ids)[ids >= 0]
    if placed:
        _, dense = np.unique(np.concatenate(list(placed.values())), return_inverse=True)
        placed = dict(zip(placed, np.split(dense, np.cumsum([len(own) for own in placed.values()])[:-1]), strict=True))
    return strings, placed


def _bits(parts: list[_Numbers]) -> int:
    numbers = np.concatenate([np.empty(0, np.int64), *parts])
    is_set = np.zeros(numbers.max(initial=0) + 1, bool)
    is_set[numbers] = True
    return int.from_bytes(np.packbits(is_set, bitorder="little").tobytes(), "little")


def overlap(connection: Connection, names: Sequence[str]) -> list[OverlapRow]:
    """The nearest pair first, and those with a partial model last."""
    names = named(connection, names)
    total = len(names) or connection.execute(select(func.count()).select_from(schema.models)).scalar_one()
    if not 2 <= total <= MAX_MODELS:
        raise UsageError(
            f"`overlap` compares 2 to {MAX_MODELS} models, not {total:,}; name them, or give a glob or a tag. "
            "`catalog similar` compares one with all"
        )
    layout = layout_of(connection, names)
    numbered = _numbered_blocks(connection, layout.block_ids())

    @cache
    def sets_of(layers: tuple[int, ...]) -> _Sets:
        block_ids = [block_id for layer in layers for block_id in layout.blocks[layer]]
        return _Sets(*(_bits([blocks[block_id] for block_id in block_ids]) for blocks in numbered))

    @cache
    def compared(one: tuple[int, ...], other: tuple[int, ...]) -> tuple[int, int, float]:
        a, b = sets_of(one), sets_of(other)
        shared, either = (a.strings & b.strings).bit_count(), (a.strings | b.strings).bit_count()
        return (a.placed & b.placed).bit_count(), shared, shared / max(either, 1)

    partial = partial_models(connection)
    models = [(name, tuple(layers)) for name, layers in layout.layers.items()]
    rows = [
        OverlapRow(a, b, *compared(one, other), a in partial or b in partial)
        for (a, one), (b, other) in combinations(models, 2)
    ]
    return sorted(rows, key=lambda row: (row.partial, -row.jaccard, -row.same_id))
