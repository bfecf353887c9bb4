"""Connections to the SQLite file, and its failures in plain words."""

import logging
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import Connection, NullPool, create_engine, event
from sqlalchemy.exc import DBAPIError

from catalog.errors import StoreError

log = logging.getLogger(__name__)

_BUSY_SECONDS = 2.0
_READER_BUSY_SECONDS = 30.0
_WAITS_BEFORE_A_NOTE = 5
_WRITER_SETTINGS = (
    "page_size=16384",  # Keeps the token indexes shallow.
    "cache_size=-49152",
    "temp_store=MEMORY",
    "wal_autocheckpoint=4096",
    "synchronous=NORMAL",  # With a write-ahead log, a power cut can lose the last commits but never half of one.
    "secure_delete=OFF",
)

_REMEDIES = {
    sqlite3.SQLITE_NOTADB: "this is not a SQLite database, and it was left untouched; choose another file with --db",
    sqlite3.SQLITE_CORRUPT: (
        "the database is corrupt, and it was left untouched; restore a backup, or ingest into a new file"
    ),
    sqlite3.SQLITE_FULL: "the disk is full; free some space and run this again: every stored model is whole",
    sqlite3.SQLITE_IOERR: "the disk failed or is full; check it and run this again: every stored model is whole",
    sqlite3.SQLITE_READONLY: (
        "the catalog is read-only; check its permissions and its folder's, or use another with --db"
    ),
    sqlite3.SQLITE_CANTOPEN: "the catalog cannot be opened; check its permissions and its folder's",
    sqlite3.SQLITE_BUSY: "another program keeps the catalog locked; close it and try again",
}


def error_code(error: BaseException) -> int:
    """SQLite's primary result code."""
    return int(getattr(getattr(error, "orig", error), "sqlite_errorcode", 0)) & 0xFF


@contextmanager
def explained(path: Path | None) -> Iterator[None]:
    try:
        yield
    except (DBAPIError, sqlite3.Error) as error:
        cause = _REMEDIES.get(error_code(error)) or f"{getattr(error, 'orig', error)}; run `catalog db verify`"
        raise StoreError(f"{path or 'the temporary catalog'}: {cause}") from error


def driver_of(connection: Connection) -> sqlite3.Connection:
    driver = connection.connection.driver_connection
    if not isinstance(driver, sqlite3.Connection):
        raise StoreError("the catalog is closed; open it again")
    return driver


def patiently(driver: sqlite3.Connection, statement: str) -> None:
    """Wait for other writers as long as it takes, in short steps, so that Ctrl-C is heard."""
    waits = 0
    while True:
        try:
            driver.execute(statement).fetchall()
        except sqlite3.OperationalError as error:
            if error_code(error) != sqlite3.SQLITE_BUSY:
                raise
            waits += 1
            if waits == _WAITS_BEFORE_A_NOTE:
                log.info("waiting for another program that is writing to the catalog")
        else:
            return


def connect(path: Path | None, mode: str, *, foreign_keys: bool = True) -> Connection:
    """`mode` is `ro`, `rw`, `rwc` or `ro&immutable=1`. Without a path, the database is temporary."""
    reads = mode.startswith("ro")
    address = f"{path.absolute().as_uri()}?mode={mode}" if path else ""

    def open_driver() -> sqlite3.Connection:
        timeout = _READER_BUSY_SECONDS if reads else _BUSY_SECONDS
        # The driver's own transactions leave DDL out, so they are off and BEGIN is ours.
        driver = sqlite3.connect(address, timeout, isolation_level=None, check_same_thread=False, uri=True)
        try:
            for setting in () if reads else (*_WRITER_SETTINGS, f"foreign_keys={int(foreign_keys)}"):
                patiently(driver, f"PRAGMA {setting}")
        except sqlite3.Error:
            driver.close()
            raise
        return driver

    engine = create_engine("sqlite://", creator=open_driver, poolclass=NullPool)

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        patiently(driver_of(connection), "BEGIN" if reads else "BEGIN IMMEDIATE")

    return engine.connect()
