"""Writing the tokens of new blocks. This is most of a first ingest, so it is the one piece of SQL tuned by hand.

A run of tokens travels as one JSON object of piece to text, which SQLite unpacks. That spares binding each
value, and one long statement leaves the interpreter to the thread that reads the next model.
"""

from collections.abc import Iterable, Iterator
from functools import cache
from itertools import chain, islice
from typing import Any

import msgspec
from sqlalchemy import Connection

from catalog.vocabulary.blocks import Block
from catalog.vocabulary.tokens import KINDS, text_of

_INTO = "INSERT OR ROLLBACK INTO _block_tokens (block_id, slot, token_id, piece, text, bytes, kind, special)"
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
    texts = list(map(text_of, block.data[start:end]))
    pieces, odd = block.pieces[start:end], []
    # Older versions of SQLite end a JSON string at NUL.
    if None in texts or b"\0" in b"".join(block.data[start:end]) or "\0" in "".join(pieces):
        odd = [at for at, text in enumerate(texts) if text is None or "\0" in text or "\0" in pieces[at]]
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


def write_tokens(connection: Connection, blocks: Iterable[tuple[int, Block]]) -> None:
    singles: list[_Row] = []
    runs = chain.from_iterable(_rows(block_id, block, singles) for block_id, block in blocks)
    while batch := list(islice(runs, _RUNS_AT_ONCE)):
        connection.exec_driver_sql(_runs_statement(len(batch)), tuple(chain.from_iterable(batch)))
    while batch := singles[-_SINGLES_AT_ONCE:]:
        connection.exec_driver_sql(_singles_statement(len(batch)), tuple(chain.from_iterable(batch)))
        del singles[-_SINGLES_AT_ONCE:]
