"""Folders and loose files on this machine."""

import logging
import os
import stat
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from catalog.resources import data_dir
from catalog.sources import hub_cache, names, ollama
from catalog.sources.files import File, Folder, file_in_memory, local_file, printable_path
from catalog.sources.walk import walk
from catalog.vocabulary.limits import MAX_FILE_BYTES

log = logging.getLogger(__name__)


def scan(path: Path) -> Iterator[Folder]:
    """Every folder at or below `path`. A Hub cache or an Ollama store in it keeps its own names."""
    root = path.resolve()
    if hub_cache.is_in_snapshot(root):
        yield from hub_cache.snapshot_folders(root)
        return
    for visit in walk(root):
        below = visit.below
        if hub_cache.is_repository(visit.path, visit.subfolders):
            visit.subfolders.clear()
            yield from hub_cache.repository_folders(Path(visit.path))
        elif ollama.is_store(visit.subfolders):
            visit.subfolders.clear()
            yield from ollama.store_folders(Path(visit.path))
        elif visit.error and below:
            log.warning("%s: passed over: %s", printable_path(visit.path), visit.error)
        else:
            yield Folder(
                origin=printable_path(visit.path),
                name=below or printable_path(root.name) or "root",
                files=[local_file(file_path, name) for name, file_path in visit.files],
                prefix=f"{below}/" if below else "",
                top=not below,
                error=visit.error and f"{printable_path(root)}: {visit.error}; check its permissions",
            )


def loose_files(paths: Sequence[Path]) -> Iterator[Folder]:
    """Files that the user named, with those of one folder kept together."""
    by_folder: dict[Path, dict[str, None]] = {}
    for path in paths:
        # Only the folder is resolved: a link into a cache's blobs would lose its name.
        by_folder.setdefault(path.absolute().parent.resolve(), {})[path.name] = None
    for parent, given in by_folder.items():
        wanted = {names.split_set(name) for name in given if names.split_set(name) != name}
        if wanted:
            given |= {p.name: None for p in sorted(parent.glob("*.gguf")) if names.split_set(p.name) in wanted}
        folder = Folder(printable_path(parent), printable_path(parent.name) or "root")
        if hub_cache.is_in_snapshot(parent):
            folder = hub_cache.snapshot_folder(parent)
        files = [_given_file(parent / name, f"{folder.origin.rstrip('/')}/{printable_path(name)}") for name in given]
        yield replace(folder, files=files, loose=True, top=True)


def _given_file(path: Path, origin: str) -> File:
    if stat.S_ISFIFO(path.stat().st_mode):
        # A pipe, as from the shell's <(...), can be read only once.
        with path.open("rb") as pipe:
            return file_in_memory(pipe.read(MAX_FILE_BYTES + 1), path.name, origin)
    return local_file(path, path.name, origin, given=True)


def standard_input() -> Folder:
    data = sys.stdin.buffer.read(MAX_FILE_BYTES + 1)
    return Folder("-", "stdin", [file_in_memory(data, "stdin", "-")], loose=True, top=True)


def samples() -> Iterator[Folder]:
    for path in sorted(data_dir("seeds").glob("*.txt")):
        origin = f"sample:{path.stem}"
        yield Folder(origin, path.stem, [local_file(path, path.name, origin, given=True)], single=True)


def exists(source: str) -> bool:
    return os.path.exists(source)  # noqa: PTH110 - Path.exists raises on a name that is too long
