"""One catalog file: bringing it up to date, and lending transactions on it to any thread."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import Connection

from catalog.errors import StoreError
from catalog.store import side_files
from catalog.store.address import Mode
from catalog.store.connection import driver_of, explained, new_engine, require_recent_sqlite
from catalog.store.recognition import format_of, is_file, require_whole
from catalog.store.schema import HEAD
from catalog.store.upgrade import upgrade


class Database:
    """Nothing is opened until it is needed, and only a write creates the file."""

    def __init__(self, path: Path, *, may_upgrade: bool = True) -> None:
        self.path, self._may_upgrade = path, may_upgrade
        self._engines = {mode: new_engine(path, mode) for mode in Mode}
        self._opening = threading.Lock()
        self._is_open = False

    def exists(self) -> bool:
        """Whether there is a catalog to read. An older one is upgraded first."""
        return self._open(create=False)

    def is_at(self, path: str | Path) -> bool:
        try:
            return self.path.samefile(path)
        except (OSError, ValueError):
            return False

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """One consistent view of the catalog, whatever is written meanwhile."""
        self._require(create=False)
        with self._snapshot() as connection:
            yield connection

    @contextmanager
    def writing(self, *, create: bool = False) -> Iterator[Connection]:
        """All or nothing."""
        with self.writer(create=create) as connection, connection.begin():
            require_whole(connection, self.path)
            yield connection

    @contextmanager
    def writer(self, *, create: bool = False) -> Iterator[Connection]:
        """A connection that may write, for the few statements that cannot run in a transaction."""
        self._require(create=create)
        with explained(self.path), self._engines[Mode.WRITE].connect() as connection:
            yield connection

    def close(self) -> None:
        with self._opening:
            # The writer closes last, so that it can fold the log into the file and remove it.
            self._engines[Mode.READ].dispose()
            self._engines[Mode.WRITE].dispose()
            if self._is_open:
                side_files.remove_unused(self.path)
            self._is_open = False

    def _require(self, *, create: bool) -> None:
        if not self._open(create=create):
            raise StoreError(f"{self.path}: there is no catalog here yet; start with `catalog ingest --known`")

    def _open(self, *, create: bool) -> bool:
        with self._opening:
            if not self._is_open:
                found = self._format()
                if found is None and not create:
                    return False
                if found != HEAD:
                    self._upgrade()
                self._is_open = True
            return True

    def _format(self) -> str | None:
        require_recent_sqlite()
        if not is_file(self.path):
            return None
        side_files.make_writable(self.path)
        side_files.roll_back_killed_writer(self.path)
        with self._snapshot() as connection:
            found = format_of(connection, self.path)
            require_whole(connection, self.path)
            return found

    def _upgrade(self) -> None:
        if not self._may_upgrade:
            raise StoreError(
                f"{self.path}: an older release wrote this catalog, and this command writes nothing; "
                "upgrade it first with any other, such as `catalog models`"
            )
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise StoreError(
                f"{self.path}: its folder cannot be made ({error.strerror}); choose another with --db"
            ) from None
        with explained(self.path), self._engines[Mode.MIGRATE].connect() as connection:
            upgrade(connection, self.path)
            # A command that only reads could not fold in the log, which may be as large as the catalog.
            driver_of(connection).execute("PRAGMA wal_checkpoint(TRUNCATE)")

    @contextmanager
    def _snapshot(self) -> Iterator[Connection]:
        mode = side_files.reading_mode(self.path)
        with self._watched(mode), explained(self.path), self._engines[mode].connect() as connection, connection.begin():
            yield connection

    @contextmanager
    def _watched(self, mode: Mode) -> Iterator[None]:
        """Without locks, a write by another user could give this read a mixture of old and new pages."""
        before = self.path.stat().st_mtime_ns if mode is Mode.READ_UNLOCKED else None
        try:
            yield
        finally:
            if before is not None and self.path.stat().st_mtime_ns != before:
                raise StoreError(f"{self.path}: another user changed the catalog while it was read; ask again")
