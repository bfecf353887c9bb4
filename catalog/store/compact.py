"""Giving back the space that no model uses."""

from sqlalchemy import delete, exists

from catalog.store.connection import driver_of, explained, patiently
from catalog.store.database import Database
from catalog.store.schema import blocks, layer_blocks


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
        connection.execute(delete(blocks).where(~exists().where(layer_blocks.c.block_id == blocks.c.id)))
    with explained(database.path):
        for statement in ("VACUUM", "PRAGMA wal_checkpoint(TRUNCATE)"):
            patiently(driver_of(database.writer()), statement)
    return max(0, before - size())
