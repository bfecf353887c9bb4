"""Consistent copies, through SQLite's backup API."""

import os
import sqlite3
from contextlib import closing
from itertools import count
from pathlib import Path

from sqlalchemy import Connection

from catalog.atomic import written_whole
from catalog.errors import StoreError, UsageError
from catalog.store.connection import driver_of, explained


def unused_path(path: Path, label: str) -> Path:
    """A name beside the catalog, such as catalog.LABEL.db or catalog.LABEL-2.db."""
    labels = (label if number == 1 else f"{label}-{number}" for number in count(1))
    candidates = (path.with_name(f"{path.stem}.{numbered}{path.suffix}") for numbered in labels)
    return next(candidate for candidate in candidates if not os.path.lexists(candidate))


def back_up(connection: Connection, destination: Path) -> Path:
    if os.path.lexists(destination):
        raise UsageError(f"{destination}: this already exists, and a backup overwrites nothing; choose another name")
    try:
        if not destination.parent.is_dir():
            raise UsageError(f"{destination.parent}: no such folder; make it first")
        with (
            written_whole(destination) as unfinished,
            explained(destination),
            closing(sqlite3.connect(unfinished)) as copy,
        ):
            driver_of(connection).backup(copy)
            # One file with no side files, so that any client can read it in a read-only folder.
            copy.execute("PRAGMA journal_mode=DELETE")
    except OSError as error:
        raise StoreError(f"{destination}: cannot be written ({error.strerror}); choose another place") from None
    return destination
