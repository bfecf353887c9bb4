"""Moving the write-ahead log into the file on another thread, so that the writer does not wait for the disk."""

import sqlite3
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from catalog.store.address import Mode, sqlite_uri


def _checkpoint(path: Path) -> None:
    # What was committed stays in the log if this fails, and the writer's own checkpoint then reports the cause.
    with suppress(sqlite3.Error), closing(sqlite3.connect(sqlite_uri(path, Mode.WRITE), uri=True)) as driver:
        driver.execute("PRAGMA wal_checkpoint(PASSIVE)")


@contextmanager
def background_checkpoints(path: Path) -> Iterator[Callable[[], None]]:
    """Gives a function that starts one, unless one is still running."""
    running: Future[None] | None = None
    with ThreadPoolExecutor(1, "catalog-checkpoint") as thread:

        def start() -> None:
            nonlocal running
            if running is None or running.done():
                running = thread.submit(_checkpoint, path)

        yield start
