"""One catalog file: recognizing it, bringing it up to date, and lending transactions on it."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sqlalchemy import Connection
from sqlalchemy.exc import DBAPIError

from catalog.errors import StoreError
from catalog.store.connection import connect, driver_of, error_code, explained, patiently
from catalog.store.schema import APPLICATION_ID, HEAD, VERSION_TABLE


def default_path() -> Path:
    if configured := os.environ.get("CATALOG_DB"):
        return Path(configured)
    from platformdirs import user_data_path

    return user_data_path("vocab-catalog", appauthor=False) / "catalog.db"


def revision_of(connection: Connection, path: Path | None) -> str | None:
    """None for an empty database. Somebody else's is refused."""
    ask = connection.exec_driver_sql
    application = ask("PRAGMA application_id").scalar()
    if application == APPLICATION_ID:
        return str(ask(f"SELECT version_num FROM {VERSION_TABLE}").scalar())
    if application or ask("SELECT count(*) FROM sqlite_master").scalar():
        raise StoreError(
            f"{path}: this is another program's database, and it was left untouched; choose another file with --db"
        )
    return None


class Database:
    """Nothing is opened until it is needed, and only a write creates the file. Without a path it is temporary."""

    def __init__(self, path: Path | None) -> None:
        self.path = path
        self._reader: Connection | None = None
        self._writer: Connection | None = None

    def exists(self) -> bool:
        """Whether there is a catalog to read. An older one is upgraded first."""
        if self._reader or self.path is None:
            return bool(self._reader or self._writer)
        if not os.path.exists(self.path):  # noqa: PTH110 - Path.exists raises in a folder that cannot be read
            return False
        with explained(self.path):
            reader, revision = self._identify(self.path)
            if revision == HEAD:
                self._reader = reader
                return True
            reader.close()
            if revision is not None:
                from catalog.store.upgrade import require_known

                require_known(revision, self.path)
                self._upgrade()
        return revision is not None and self.exists()

    def open_reader(self) -> Connection:
        """A read-only connection of the caller's own."""
        if self.path is None or not self.exists():
            raise self._missing()
        with explained(self.path):
            return self._identify(self.path)[0]

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """One consistent view of the catalog, whatever is written meanwhile."""
        connection = (self._reader or self._writer) if self.exists() else None
        if connection is None:
            raise self._missing()
        with explained(self.path):
            if connection.in_transaction():
                yield connection
            else:
                with connection.begin():
                    yield connection

    @contextmanager
    def writing(self, *, create: bool = False) -> Iterator[Connection]:
        """All or nothing."""
        with explained(self.path):
            writer = self.writer(create=create)
            with writer.begin():
                yield writer

    def writer(self, *, create: bool = False) -> Connection:
        if self._writer is None and not self.exists():
            if not create:
                raise self._missing()
            self._upgrade()
        if self._writer is None:
            self._writer = connect(self.path, "rw")
            # Readers go on reading while a writer works.
            patiently(driver_of(self._writer), "PRAGMA journal_mode=WAL")
        return self._writer

    def close(self) -> None:
        ours = self._reader is not None
        for connection in (self._reader, self._writer):
            if connection is not None:
                connection.close()
        self._reader = self._writer = None
        # A read-only connection cannot remove the -wal and -shm files that it made.
        with suppress(sqlite3.Error, OSError):
            if ours and self.path and Path(f"{self.path}-wal").stat().st_size == 0:
                _touch(self.path)

    def _missing(self) -> StoreError:
        return StoreError(f"{self.path}: there is no catalog here yet; start with `catalog ingest --samples`")

    def _upgrade(self) -> None:
        from catalog.store.upgrade import upgrade

        if self.path is None:
            self._writer = connect(None, "rwc", foreign_keys=False)
            upgrade(self._writer, None)
            return
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise StoreError(
                f"{self.path}: its folder cannot be made ({error.strerror}); choose another with --db"
            ) from None
        # With foreign keys on, rebuilding a table would cascade into its children.
        with connect(self.path, "rwc", foreign_keys=False) as connection:
            upgrade(connection, self.path)

    def _identify(self, path: Path) -> tuple[Connection, str | None]:
        if path.is_dir():
            raise StoreError(f"{path}: this is a folder; give --db the path of a file")
        try:
            return _opened(path, "ro")
        except (DBAPIError, sqlite3.Error) as error:
            if error_code(error) not in (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN):
                raise
            if Path(f"{path}-journal").exists():
                # A writer was killed, and only a writer may roll its work back.
                _touch(path)
                return _opened(path, "ro")
            if Path(f"{path}-wal").exists() and Path(f"{path}-wal").stat().st_size:
                raise
            # A read-only folder has no room for the files that coordinate readers with writers.
            return _opened(path, "ro&immutable=1")


def _opened(path: Path, mode: str) -> tuple[Connection, str | None]:
    connection = connect(path, mode)
    try:
        with connection.begin():
            return connection, revision_of(connection, path)
    except BaseException:
        connection.close()
        raise


def _touch(path: Path) -> None:
    """Open and close as a writer, which makes SQLite tidy its side files."""
    driver = sqlite3.connect(f"{path.absolute().as_uri()}?mode=rw", 1, uri=True)
    try:
        driver.execute("PRAGMA application_id")
    finally:
        driver.close()
