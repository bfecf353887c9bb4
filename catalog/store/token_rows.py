"""Writing the tokens of new blocks. This is most of a first ingest, so it is the one piece of SQL tuned by hand.

A run of tokens travels as one JSON object of piece to text, which SQLite unpacks. That spares binding each
value, and one long statement leaves the interpreter to the thread that reads the next model.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from itertools import chain, islice
from typing import Any

import msgspec
from sqlalchemy import Connection

from catalog.vocabulary.blocks import Block
from catalog.vocabulary.tokens import KINDS, text_of

_INTO = "INSERT OR ROLLBACK INTO _block_tokens (block_id, slot, token_id, piece, text, bytes, kind, special)"
_HOLD = "hold"
_RUNS_AT_ONCE = 64
_SINGLES_AT_ONCE = 100

_Row = tuple[Any, ...]


@cache
def _runs_statement(runs: int) -> str:
    return f"""{_INTO}
        SELECT run.column1, run.column2 + t.rowid, run.column3 + t.rowid, t.key, t.atom, CAST(t.atom AS BLOB),
               run.column4, run.column5
        FROM (VALUES {",".join(["(?, ?, ?, ?, ?, ?)"] * runs)}) AS run CROSS JOIN json_each(run.column6) AS t
        WHERE t.type = 'text'"""


@cache
def _singles_statement(rows: int) -> str:
    return f"{_INTO} VALUES {','.join(['(?, ?, ?, ?, ?, ?, ?, ?)'] * rows)}"


def _single(block_id: int, block: Block, slot: int) -> _Row:
    data, kind = block.data[slot], KINDS.index(block.kinds[slot])
    return block_id, slot, block.ids[slot], block.pieces[slot], text_of(data), data, kind, block.specials[slot]


def _packed(block: Block, start: int, end: int) -> tuple[str, list[int]] | None:
    """The run as JSON, and the slots that JSON cannot carry. None if that is all of them."""
    data, pieces = block.data[start:end], block.pieces[start:end]
    joined = b"\0".join(data).decode(errors="replace")
    texts: list[str | None] = [*joined.split("\0")]
    odd = []
    # JSON holds only text, and older versions of SQLite end its strings at NUL.
    if len(texts) > len(data) or "\0" in "".join(pieces):
        texts = [None if b"\0" in d or "\0" in piece else text_of(d) for d, piece in zip(data, pieces, strict=True)]
        odd = [at for at, text in enumerate(texts) if text is None]
    elif "\ufffd" in joined:
        odd = [at for at, text in enumerate(texts) if text and "\ufffd" in text]
    for at in odd:
        texts[at] = None
    entries = dict(zip(pieces, texts, strict=True))
    if len(entries) < len(texts) or len(set(block.specials[start:end])) > 1:
        return None
    return msgspec.json.encode(entries).decode(), [start + at for at in odd]


def _rows(block_id: int, block: Block, singles: list[_Row]) -> Iterator[_Row]:
    """Yields the block's runs, and adds its other tokens to `singles`."""
    start = 0
    for run in block.runs:
        end = start + run.last_id - run.first_id + 1
        text, odd = _packed(block, start, end) or (None, range(start, end))
        singles += [_single(block_id, block, slot) for slot in odd]
        if text:
            yield block_id, start, run.first_id, KINDS.index(run.kind), block.specials[start], text
        start = end
    singles += [_single(block_id, block, slot) for slot in range(start, len(block.ids))]


@contextmanager
def while_sqlite_works(connection: Connection, hold: Callable[[bool], None]) -> Iterator[None]:
    """`hold` is told False before each long statement, which needs no interpreter, and True after it."""
    connection.info[_HOLD] = hold
    try:
        yield
    finally:
        del connection.info[_HOLD]


def write_tokens(connection: Connection, blocks: Iterable[tuple[int, Block]]) -> None:
    singles: list[_Row] = []
    runs = chain.from_iterable(_rows(block_id, block, singles) for block_id, block in blocks)
    while batch := list(islice(runs, _RUNS_AT_ONCE)):
        hold = connection.info.get(_HOLD, lambda held: None)
        hold(False)
        connection.exec_driver_sql(_runs_statement(len(batch)), tuple(chain.from_iterable(batch)))
        hold(True)
    while batch := singles[-_SINGLES_AT_ONCE:]:
        connection.exec_driver_sql(_singles_statement(len(batch)), tuple(chain.from_iterable(batch)))
        del singles[-_SINGLES_AT_ONCE:]
