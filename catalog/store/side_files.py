"""The files that SQLite keeps beside a catalog: the write-ahead log, its index, and the rollback journal."""

import os
import sqlite3
import stat
from contextlib import closing, suppress
from pathlib import Path

from catalog.store.address import Mode, sqlite_uri


def _side_file(path: Path, suffix: str) -> Path:
    # SQLite follows links before it names them.
    return Path(f"{os.path.realpath(path)}-{suffix}")


def log_size(path: Path) -> int:
    try:
        return _side_file(path, "wal").stat().st_size
    except FileNotFoundError:
        return 0


def has_logged_writes(path: Path) -> bool:
    return log_size(path) > 0


def is_in_use(path: Path) -> bool:
    """Some program has the catalog open, or was killed while it had."""
    log, index, journal = (_side_file(path, suffix) for suffix in ("wal", "shm", "journal"))
    return has_logged_writes(path) or journal.exists() or (log.exists() and index.exists())


def reading_mode(path: Path) -> Mode:
    """A user who may not write makes no side files: they would stay behind, read-only, and shut the writer out."""
    may_write = os.access(path, os.W_OK) and os.access(_side_file(path, "wal").parent, os.W_OK)
    return Mode.READ if may_write or is_in_use(path) else Mode.READ_UNLOCKED


def make_writable(path: Path) -> None:
    """Another client that read the catalog while it was read-only has left side files with those permissions."""
    for side_file in (_side_file(path, "wal"), _side_file(path, "shm")):
        with suppress(OSError):
            if os.access(path, os.W_OK) and not os.access(side_file, os.W_OK):
                side_file.chmod(stat.S_IMODE(path.stat().st_mode))


def _open_as_writer(path: Path) -> None:
    with suppress(sqlite3.Error), closing(sqlite3.connect(sqlite_uri(path, Mode.WRITE), 1, uri=True)) as driver:
        driver.execute("PRAGMA application_id")


def roll_back_killed_writer(path: Path) -> None:
    """A read-only connection cannot undo what is in a journal, and refuses to read past it."""
    if _side_file(path, "journal").exists():
        _open_as_writer(path)


def remove_unused(path: Path) -> None:
    """A read-only connection makes an empty log and its index, but only a writer removes them as it closes."""
    with suppress(OSError):
        if os.access(path, os.W_OK) and _side_file(path, "wal").stat().st_size == 0:
            _open_as_writer(path)
