"""Giving back the space that no revision of any model uses."""

import logging

from sqlalchemy import Connection, delete, exists, select

from catalog.store import history, schema
from catalog.store.connection import driver_of, execute_when_unlocked
from catalog.store.database import Database
from catalog.store.side_files import log_size

log = logging.getLogger(__name__)


def _delete_unused(connection: Connection) -> None:
    for table in schema.SHARED_TABLES:
        unused = [~exists().where(column == table.c.id) for column in schema.users_of(table)]
        if table is schema.blocks:
            unused_ids = select(table.c.id).where(*unused)
            connection.execute(delete(schema.block_tokens).where(schema.block_tokens.c.block_id.in_(unused_ids)))
        connection.execute(delete(table).where(*unused))


def compact(database: Database, forget_before: str | None = None) -> int:
    """By how many bytes the catalog's files have shrunk."""

    def size_on_disk() -> int:
        return database.path.stat().st_size + log_size(database.path)

    with database.writing() as connection:
        before = size_on_disk()
        if forget_before:
            log.info("forgot %d revision(s)", history.forget_before(connection, forget_before))
        _delete_unused(connection)
    with database.writer() as connection:
        driver = driver_of(connection)
        # VACUUM builds a whole copy, which need not fit in memory.
        for statement in ("PRAGMA temp_store=FILE", "VACUUM", "PRAGMA temp_store=MEMORY"):
            execute_when_unlocked(driver, statement)
        is_blocked = driver.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
    if is_blocked:
        log.info(
            "another program is reading the catalog, so the file cannot shrink yet; "
            "run `catalog db compact` again when it is done"
        )
    return max(0, before - size_on_disk())
