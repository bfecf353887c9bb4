"""Writing a file so that its name never stands for half of it."""

import os
import re
import secrets
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

_SQLITE_SIDE_FILES = ("-journal", "-wal", "-shm")


def _lock(file: BinaryIO) -> None:
    """Marks a file as being written, until it is closed or its process dies. Windows guards open files by itself."""
    if sys.platform != "win32":
        import fcntl

        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


def _remove(unfinished: Path) -> None:
    for suffix in ("", *_SQLITE_SIDE_FILES):
        Path(f"{unfinished}{suffix}").unlink(missing_ok=True)


def _clear_leftovers(destination: Path) -> None:
    """Remove what killed writers left in the folder. Release 0.1.0 named such a file DESTINATION.PID.part."""
    ours = re.compile(rf"(vocab-catalog|{re.escape(destination.name)})\.[0-9]+\.part")
    for leftover in destination.parent.glob("*.part"):
        with suppress(OSError):
            if ours.fullmatch(leftover.name) and leftover.is_file():
                with leftover.open("r+b") as file:
                    _lock(file)
                _remove(leftover)


@contextmanager
def written_whole(destination: Path) -> Iterator[Path]:
    """An empty file to fill. It takes the destination's place if the block ends well, and is removed if not."""
    if destination.exists() and not destination.is_file():
        yield destination  # A pipe or a device, such as /dev/stdout, cannot be replaced.
        return
    destination = Path(os.path.realpath(destination))
    _clear_leftovers(destination)
    unfinished = destination.with_name(f"vocab-catalog.{secrets.randbits(48)}.part")
    try:
        with unfinished.open("xb") as file:
            with suppress(OSError):  # Some network disks have no locks.
                _lock(file)
            yield unfinished
            os.fsync(file.fileno())
        with suppress(FileNotFoundError):
            shutil.copymode(destination, unfinished)
        unfinished.replace(destination)
    finally:
        _remove(unfinished)
