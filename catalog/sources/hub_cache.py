"""Models already downloaded into the Hugging Face cache."""

import os
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path

from catalog.errors import SourceError
from catalog.sources.files import Folder, local_file
from catalog.sources.hub_address import HubAddress
from catalog.sources.walk import walk

_PREFIX = "models--"


def cache_root() -> Path:
    variable = os.environ.get
    home = variable("HF_HOME") or Path(variable("XDG_CACHE_HOME") or "~/.cache", "huggingface")
    return Path(variable("HF_HUB_CACHE") or variable("HUGGINGFACE_HUB_CACHE") or Path(home, "hub")).expanduser()


def cache_folders() -> Iterator[Folder]:
    root = cache_root()
    if not root.is_dir():
        raise SourceError(f"{root}: there is no Hugging Face cache here; set HF_HUB_CACHE to where it is")
    for repository in sorted(root.glob(f"{_PREFIX}*")):
        yield from repository_folders(repository)


def is_repository(path: str, subfolders: Collection[str]) -> bool:
    return "snapshots" in subfolders and Path(path).name.startswith(_PREFIX)


def repository_folders(repository: Path) -> Iterator[Folder]:
    for commit in _revisions(repository):
        for folder in snapshot_folders(repository / "snapshots" / commit):
            yield replace(folder, top=False)


def _snapshot_of(path: Path) -> Path | None:
    for candidate in (path, *path.parents):
        if candidate.parent.name == "snapshots" and candidate.parent.parent.name.startswith(_PREFIX):
            return candidate
    return None


def is_in_snapshot(path: Path) -> bool:
    return _snapshot_of(path) is not None


def snapshot_folder(path: Path) -> Folder:
    """A folder in a snapshot under its Hub name, without its files."""
    snapshot = _snapshot_of(path) or path
    repository = snapshot.parent.parent
    name = repository.name.removeprefix(_PREFIX).replace("--", "/", 1)
    revision = _revisions(repository).get(snapshot.name, snapshot.name)
    return HubAddress(name, revision, "/".join(path.relative_to(snapshot).parts)).folder(snapshot.name)


def snapshot_folders(path: Path) -> Iterator[Folder]:
    for visit in walk(path):
        folder = snapshot_folder(Path(visit.path))
        files = [local_file(file_path, name, f"{folder.origin}/{name}") for name, file_path in visit.files]
        yield replace(folder, files=files, top=not visit.below)


def _revisions(repository: Path) -> dict[str, str | None]:
    """Each snapshot's commit, and the revision in its name: none for main."""
    snapshots = sorted(path for path in repository.glob("snapshots/*") if path.is_dir())
    refs = repository / "refs"
    branches = {
        ref.relative_to(refs).as_posix(): ref.read_text(errors="replace").strip()
        for ref in sorted(refs.rglob("*"))
        if ref.is_file()
    }
    revisions: dict[str, str | None] = {path.name: path.name for path in snapshots}
    revisions |= {commit: branch for branch, commit in branches.items() if commit in revisions}
    unnamed = [path for path in snapshots if revisions[path.name] == path.name]
    if branches.get("main") in revisions:
        revisions[branches["main"]] = None
    elif unnamed:
        # A download by commit, as `catalog ingest hf://...` makes, writes no ref.
        revisions[max(unnamed, key=lambda path: path.stat().st_mtime_ns).name] = None
    return revisions
