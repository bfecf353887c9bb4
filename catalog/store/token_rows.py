"""Writing the tokens of new blocks. This is most of a first ingest, so it is the one piece of SQL tuned by hand."""

from collections.abc import Sequence

from sqlalchemy import Connection

from catalog.store.packed_blocks import PackedBlock

# OR ROLLBACK spares SQLite the journal that would let it undo one statement.
_INTO = "INSERT OR ROLLBACK INTO _block_tokens (block_id, slot, token_id, kind, special, piece, text, fragment)"
_INSERT_SINGLE = f"{_INTO} VALUES (?, ?, ?, ?, ?, ?, ?, ?)"
_INSERT_RUN = f"""{_INTO}
    SELECT ?, ? + t.rowid, ? + t.rowid, ?, ?, t.key, t.atom, NULL FROM json_each(?) AS t WHERE t.type = 'text'"""


def write_tokens(connection: Connection, blocks: Sequence[tuple[int, PackedBlock]]) -> None:
    runs = [(block_id, *run) for block_id, block in blocks for run in block.runs]
    singles = [(block_id, *single) for block_id, block in blocks for single in block.singles]
    for statement, rows in ((_INSERT_RUN, runs), (_INSERT_SINGLE, singles)):
        if rows:
            connection.exec_driver_sql(statement, rows)
