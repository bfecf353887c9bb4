"""Consistent copies, through SQLite's backup API."""

import os
import sqlite3
from contextlib import closing
from itertools import count
from pathlib import Path

from sqlalchemy import Connection

from catalog.errors import StoreError, UsageError
from catalog.store.connection import driver_of, explained


def unused_path(path: Path, label: str) -> Path:
    candidates = (path.with_name(f"{path.stem}.{label}{f'-{n}' if n > 1 else ''}{path.suffix}") for n in count(1))
    return next(candidate for candidate in candidates if not candidate.exists())


def back_up(connection: Connection, destination: Path) -> Path:
    """The copy gets its name only once it is whole."""
    if os.path.lexists(destination):
        raise UsageError(f"{destination}: this already exists, and a backup overwrites nothing; choose another name")
    if not destination.parent.is_dir():
        raise UsageError(f"{destination.parent}: no such folder; make it first")
    unfinished = destination.with_name(f"{destination.name}.{os.getpid()}.part")
    try:
        with explained(destination), closing(sqlite3.connect(unfinished)) as copy:
            driver_of(connection).backup(copy)
            # One file with no side files, so that any client can read it in a read-only folder.
            copy.execute("PRAGMA journal_mode=DELETE")
        unfinished.rename(destination)
    except OSError as error:
        raise StoreError(f"{destination}: cannot be written ({error.strerror}); choose another place") from None
    finally:
        unfinished.unlink(missing_ok=True)
    return destination
