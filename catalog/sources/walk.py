"""A walk over a folder tree that follows links and survives loops."""

import os
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from catalog.sources.files import printable_path
from catalog.sources.names import TEMPLATE_FOLDER

_SKIPPED = frozenset(
    {".git", ".hg", ".locks", ".no_exist", ".venv", ".ipynb_checkpoints", "__pycache__", "node_modules"}
)


@dataclass
class Visit:
    path: str
    below: str
    """The path below the root, with forward slashes."""
    files: list[tuple[str, str]] = field(default_factory=list)
    """Name and path."""
    subfolders: dict[str, os.DirEntry[str]] = field(default_factory=dict)
    """Clear it to keep the walk out of them."""
    error: str | None = None


def _list(visit: Visit) -> None:
    with os.scandir(visit.path) as listing:
        entries = sorted(listing, key=lambda entry: entry.name)
    for entry in entries:
        try:
            if not entry.is_dir():
                # A broken link is listed, so that a model is not stored without one of its files.
                if entry.is_file() or (entry.is_symlink() and not Path(entry.path).exists()):
                    visit.files.append((entry.name, entry.path))
            elif entry.name == TEMPLATE_FOLDER:
                templates = sorted(Path(entry.path).glob("*.jinja"))
                visit.files += [(f"{TEMPLATE_FOLDER}/{path.name}", str(path)) for path in templates]
            elif entry.name not in _SKIPPED:
                visit.subfolders[entry.name] = entry
        except OSError:
            continue  # A link that points to itself.


def walk(root: Path) -> Iterator[Visit]:
    """Each folder once. Links are followed last, so a folder is known by its real name if it has one."""
    seen = set()
    waiting = deque([Visit(str(root), "")])
    while waiting:
        visit = waiting.popleft()
        try:
            status = os.stat(visit.path)  # noqa: PTH116
            if (status.st_dev, status.st_ino) in seen:
                continue
            seen.add((status.st_dev, status.st_ino))
            _list(visit)
        except OSError as error:
            visit.error = f"the folder cannot be read ({error.strerror})"
        yield visit
        for name, entry in reversed(visit.subfolders.items()):
            child = Visit(entry.path, f"{visit.below}/{printable_path(name)}".lstrip("/"))
            (waiting.append if entry.is_symlink() else waiting.appendleft)(child)
