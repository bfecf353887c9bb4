"""Giving back the space that no model uses."""

from sqlalchemy import delete, exists, select

from catalog.store.connection import driver_of, explained, patiently
from catalog.store.database import Database
from catalog.store.schema import block_tokens, blocks, layer_blocks


def compact(database: Database) -> int:
    """The bytes that were freed."""

    def size() -> int:
        with database.reading() as connection:
            return int(
                connection.exec_driver_sql(
                    "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
                ).scalar_one()
            )

    before = size()
    with database.writing() as connection:
        unused = ~exists().where(layer_blocks.c.block_id == blocks.c.id)
        connection.execute(delete(block_tokens).where(block_tokens.c.block_id.in_(select(blocks.c.id).where(unused))))
        connection.execute(delete(blocks).where(unused))
    with explained(database.path):
        # VACUUM builds a whole copy, which need not fit in memory.
        for statement in ("PRAGMA temp_store=FILE", "VACUUM", "PRAGMA wal_checkpoint(TRUNCATE)"):
            patiently(driver_of(database.writer()), statement)
    return max(0, before - size())
