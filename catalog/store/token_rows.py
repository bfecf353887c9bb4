"""Writing the tokens of new blocks. This is most of a first ingest, so it is the one piece of SQL tuned by hand.

A run of tokens travels as one JSON object of piece to text, which SQLite unpacks. That takes a third less time
than binding each value.
"""

from collections.abc import Iterable, Sequence

import msgspec
from sqlalchemy import Connection

from catalog.vocabulary.blocks import Block
from catalog.vocabulary.tokens import KINDS, text_of

# OR ROLLBACK spares SQLite the journal that would let it undo one statement.
_INTO = "INSERT OR ROLLBACK INTO _block_tokens (block_id, slot, token_id, piece, text, fragment, kind, special)"
_INSERT_TOKEN = f"{_INTO} VALUES (:block_id, :slot, :token_id, :piece, :text, :fragment, :kind, :special)"
_INSERT_RUN = f"""{_INTO}
    SELECT :block_id, :slot + t.rowid, :token_id + t.rowid, t.key, t.atom, NULL, :kind, :special
    FROM json_each(:texts) AS t WHERE t.type = 'text'"""

_Row = dict[str, object]


def _token_row(block_id: int, block: Block, slot: int) -> _Row:
    text = text_of(block.data[slot])
    return {
        "block_id": block_id,
        "slot": slot,
        "token_id": block.ids[slot],
        "piece": block.pieces[slot],
        "text": text,
        "fragment": block.data[slot] if text is None else None,
        "kind": KINDS.index(block.kinds[slot]),
        "special": block.specials[slot],
    }


def _texts_for_json(pieces: Sequence[str], data: Sequence[bytes]) -> list[str | None]:
    """None for a token that JSON cannot carry: it holds only text, and older SQLite ends its strings at NUL."""
    # Decoding all at once is quicker, and serves unless some token holds a NUL.
    texts = b"\0".join(data).decode(errors="replace").split("\0")
    if len(texts) == len(data) and "\0" not in "".join(pieces):
        return [None if "\ufffd" in text else text for text in texts]
    return [None if b"\0" in own or "\0" in piece else text_of(own) for piece, own in zip(pieces, data, strict=True)]


def _run_as_json(block: Block, slots: range) -> tuple[str | None, Sequence[int]]:
    """The run as a JSON object, if it can be one, and the slots that are to be inserted one by one."""
    part = slice(slots.start, slots.stop)
    texts = _texts_for_json(block.pieces[part], block.data[part])
    entries = dict(zip(block.pieces[part], texts, strict=True))
    if len(entries) < len(slots) or len(set(block.specials[part])) > 1:
        return None, slots
    left_out = [slot for slot, text in zip(slots, texts, strict=True) if text is None] if None in texts else []
    return msgspec.json.encode(entries).decode(), left_out


def write_tokens(connection: Connection, blocks: Iterable[tuple[int, Block]]) -> None:
    runs: list[_Row] = []
    singles: list[_Row] = []
    for block_id, block in blocks:
        start = 0
        for run in block.runs:
            slots = range(start, start + run.last_id - run.first_id + 1)
            texts, left_out = _run_as_json(block, slots)
            if texts:
                runs.append(_token_row(block_id, block, start) | {"texts": texts})
            singles += [_token_row(block_id, block, slot) for slot in left_out]
            start = slots.stop
        # Names without ids are in no run.
        singles += [_token_row(block_id, block, slot) for slot in range(start, len(block.ids))]
    for statement, rows in ((_INSERT_RUN, runs), (_INSERT_TOKEN, singles)):
        if rows:
            connection.exec_driver_sql(statement, rows)
