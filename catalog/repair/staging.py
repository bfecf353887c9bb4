"""A hidden folder in which files are written and checked before they take their names."""

import os
import secrets
import shutil
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from catalog.errors import CatalogError, UsageError
from catalog.sources import ollama
from catalog.sources.files import File, local_file
from catalog.sources.hub import cache
from catalog.sources.local.walk import UNFINISHED_FOLDER

Progress = Callable[[int, int], None]
"""Is told the bytes written, of a total, by the thread that writes them."""

_CHUNK = 8 * 2**20
_FLUSHED_AT_ONCE = 64 * 2**20


def store_holding(path: Path) -> str | None:
    """The Hub's cache or Ollama's store, if the path leads into one. Their files are named by their content."""
    real = Path(os.path.realpath(path))
    if real.is_relative_to(os.path.realpath(cache.cache_root())):
        return "the Hub's cache"
    for folder in (real, *real.parents):
        subfolders = [name for name in ("snapshots", "manifests", "blobs") if os.path.isdir(folder / name)]  # noqa: PTH112
        if cache.is_repository(str(folder), subfolders):
            return "the Hub's cache"
        if ollama.is_store(subfolders):
            return "Ollama's store"
    return None


def refuse_stores(path: Path) -> None:
    if store := store_holding(path):
        raise UsageError(f"{path} is in {store}, which must not be changed; write to a folder of your own with -o DIR")


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Marks a folder as in use, until the block ends or its process dies. Raises OSError if it already is."""
    if sys.platform == "win32":
        raise OSError("folders cannot be locked on Windows")
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)


def clear_leftovers(parent: Path) -> None:
    """Remove what killed runs left there."""
    for leftover in parent.glob(".vocab-catalog.*"):
        if UNFINISHED_FOLDER.fullmatch(leftover.name):
            with suppress(OSError), _locked(leftover):
                shutil.rmtree(leftover)


def sync_folder(folder: Path) -> None:
    """Make its names outlast a power cut, where the system can."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def staging_folder(parent: Path, shown: Path) -> Iterator[Path]:
    """Whatever is still in it is removed at the end. `shown` is the place that errors name."""
    folder = parent / f".vocab-catalog.{secrets.randbits(48)}.part"
    try:
        with ExitStack() as stack:
            clear_leftovers(parent)
            folder.mkdir()
            stack.callback(shutil.rmtree, folder, ignore_errors=True)
            with suppress(OSError):  # Some network disks have no locks.
                stack.enter_context(_locked(folder))
            yield folder
    except OSError as error:
        raise CatalogError(
            f"{shown}: cannot be written ({error.strerror or error}), so nothing was changed; "
            "check the free space and the permissions"
        ) from None


def _copy(file: File, path: Path, advance: Callable[[int], None]) -> None:
    buffer, flushed = memoryview(bytearray(min(file.size or _CHUNK, _CHUNK))), 0
    with file.open() as source, path.open("xb") as copy:
        while count := source.readinto(buffer):  # type: ignore[attr-defined]
            copy.write(buffer[:count])
            advance(count)
            if copy.tell() - flushed >= _FLUSHED_AT_ONCE and hasattr(os, "posix_fadvise"):
                # This starts the disk's work now, so the final fsync has little left to wait for.
                os.posix_fadvise(copy.fileno(), flushed, 0, os.POSIX_FADV_DONTNEED)
                flushed = copy.tell()
        copy.flush()
        os.fsync(copy.fileno())
        if file.size and not file.remote and copy.tell() != file.size:
            raise CatalogError(f"{file.origin}: it changed while it was read, so nothing was written; try again")


def write_files(files: Mapping[str, File], folder: Path, progress: Progress | None) -> dict[str, File]:
    """Returns the files as they now lie on the disk."""
    total, done = sum(file.size for file in files.values()), 0
    if total > (free := shutil.disk_usage(folder).free):
        raise CatalogError(
            f"{folder.parent}: {total / 1e6:,.1f} MB are needed and {free / 1e6:,.1f} MB are free, "
            "so nothing was written; free some space, or write to another disk with -o DIR"
        )

    def advance(count: int) -> None:
        nonlocal done
        done += count
        if progress:
            progress(done, total)

    written = {}
    for name, file in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        _copy(file, folder / name, advance)
        written[name] = replace(local_file(folder / name, name, file.origin), given=file.given)
    return written


@contextmanager
def writing_meanwhile(files: Mapping[str, File], folder: Path, progress: Progress | None) -> Iterator[None]:
    """Another thread writes the files while the block runs, and is stopped if that raises."""
    stopped = threading.Event()

    def advance(done: int, total: int) -> None:
        if stopped.is_set():
            raise CancelledError
        if progress:
            progress(done, total)

    with ThreadPoolExecutor(1) as pool:
        try:
            writing = pool.submit(write_files, files, folder, advance)
            yield
            writing.result()
        finally:
            stopped.set()
