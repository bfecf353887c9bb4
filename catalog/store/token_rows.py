"""Writing the tokens of new blocks. This is most of a first ingest, so it goes straight to the driver."""

from collections.abc import Iterable, Iterator
from functools import cache
from itertools import chain, islice, repeat
from typing import Any

from sqlalchemy import Connection

from catalog.vocabulary.blocks import Block
from catalog.vocabulary.tokens import KINDS, text_of

_COLUMNS = ("block_id", "slot", "token_id", "piece", "text", "bytes", "kind", "special")
_KIND_CODES = {kind: code for code, kind in enumerate(KINDS)}
# Many rows in one statement take less time than a statement for each.
_ROWS_AT_ONCE = 256


@cache
def _statement(row_count: int) -> str:
    row = f"({', '.join('?' * len(_COLUMNS))})"
    # OR ROLLBACK spares SQLite the journal that would let it undo this one statement.
    return f"INSERT OR ROLLBACK INTO _block_tokens ({', '.join(_COLUMNS)}) VALUES {', '.join([row] * row_count)}"


def _rows(block_id: int, block: Block) -> Iterator[tuple[Any, ...]]:
    return zip(
        repeat(block_id),
        range(len(block.ids)),
        block.ids,
        block.pieces,
        map(text_of, block.data),
        # The driver binds a bytearray directly, but looks for an adapter for each `bytes`.
        map(bytearray, block.data),
        map(_KIND_CODES.get, block.kinds),
        block.specials,
    )


def write_tokens(connection: Connection, blocks: Iterable[tuple[int, Block]]) -> None:
    rows = chain.from_iterable(_rows(block_id, block) for block_id, block in blocks)
    while batch := list(islice(rows, _ROWS_AT_ONCE)):
        connection.exec_driver_sql(_statement(len(batch)), tuple(chain.from_iterable(batch)))
