"""Writing the tokens of new blocks. This is most of a first ingest, so it is the one piece of SQL tuned by hand."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from itertools import chain
from typing import Any

from sqlalchemy import Connection

from catalog.vocabulary.blocks import Block
from catalog.vocabulary.tokens import KINDS, text_of

_Shape = tuple[str, bool | None, bool]
"""What most rows share: the kind, the special flag, and whether the bytes are text."""

_VALUES_A_ROW = 4
# Few sizes, so that each statement is prepared once.
_ROWS_AT_ONCE = (1024, 32, 1)


@cache
def _statement(shape: _Shape, rows: int) -> str:
    """Binding costs as much as an index, so a row binds only its place, id, piece and content."""
    kind, special, is_text = shape
    return f"""
        INSERT OR ROLLBACK INTO _block_tokens (block_id, slot, token_id, piece, text, bytes, kind, special)
        SELECT column1 >> 10, column1 & 1023, column2, column3, {"column4" if is_text else "NULL"},
               CAST(column4 AS BLOB), {KINDS.index(kind)}, {"NULL" if special is None else int(special)}
        FROM (VALUES {",".join(["(?,?,?,?)"] * rows)})"""


def _add(waiting: dict[_Shape, list[Any]], block_id: int, block: Block) -> None:
    texts = list(map(text_of, block.data))
    rows = zip(range(block_id << 10, (block_id << 10) + len(texts)), block.ids, block.pieces, texts, strict=True)
    if len(set(block.kinds)) == len(set(block.specials)) == 1 and None not in texts:
        waiting[block.kinds[0], block.specials[0], True] += chain.from_iterable(rows)
        return
    for row, data, kind, special in zip(rows, block.data, block.kinds, block.specials, strict=True):
        waiting[kind, special, row[3] is not None] += (*row[:3], data) if row[3] is None else row


def _flush(connection: Connection, waiting: dict[_Shape, list[Any]], rows: int) -> None:
    size = rows * _VALUES_A_ROW
    for shape, values in waiting.items():
        if full := [tuple(values[at : at + size]) for at in range(0, len(values) - size + 1, size)]:
            connection.exec_driver_sql(_statement(shape, rows), full)
            del values[: len(full) * size]


def write_tokens(connection: Connection, blocks: Iterable[tuple[int, Block]]) -> None:
    waiting: dict[_Shape, list[Any]] = defaultdict(list)
    for block_id, block in blocks:
        _add(waiting, block_id, block)
        _flush(connection, waiting, _ROWS_AT_ONCE[0])
    for rows in _ROWS_AT_ONCE[1:]:
        _flush(connection, waiting, rows)
