"""Repositories on the Hugging Face Hub."""

import warnings
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import BinaryIO

import huggingface_hub as hf
from huggingface_hub.utils import (  # type: ignore[attr-defined]
    are_progress_bars_disabled,
    disable_progress_bars,
    enable_progress_bars,
)

from catalog.errors import SourceError
from catalog.sources import names
from catalog.sources.files import File, Folder
from catalog.sources.hub.address import HubAddress
from catalog.sources.hub.cache import cache_root
from catalog.sources.hub.failures import explained
from catalog.sources.hub.ranges import TIMEOUT_SECONDS, open_by_ranges
from catalog.vocabulary import limits


@contextmanager
def _without_progress_bars() -> Iterator[None]:
    """The client's own bars would tear the ingest's."""
    shown = not are_progress_bars_disabled()
    with warnings.catch_warnings(action="ignore"):  # It warns if the user has asked for bars.
        disable_progress_bars()
    try:
        yield
    finally:
        if shown:
            enable_progress_bars()


def _open(address: HubAddress, commit: str, repository_id: str, size: int) -> BinaryIO:
    name = address.path.rpartition("/")[2]
    if names.is_gguf(name) or (names.is_never_vocabulary(name) and not name.endswith((".json", ".jinja"))):
        return open_by_ranges(address, commit, repository_id)
    limits.check_size(size)
    # By commit, so that the cache's own refs, which other programs load from, stay as they are.
    with explained(address), _without_progress_bars():
        path = hf.hf_hub_download(address.repository, address.path, revision=commit, cache_dir=cache_root())
    return Path(path).open("rb")


def hub_folders(text: str) -> list[Folder]:
    """The folders at and below an address, or the one file that it names."""
    address = HubAddress.parse(text)
    with explained(address):
        info = hf.model_info(
            address.repository, revision=address.revision, files_metadata=True, timeout=TIMEOUT_SECONDS
        )
    commit, root = str(info.sha), replace(address, path="")
    sizes = {sibling.rfilename: sibling.size or 0 for sibling in info.siblings or ()}
    loose = address.path in sizes
    if loose:
        paths = [path for path in sizes if names.split_set(path) == names.split_set(address.path)]
    else:
        paths = [path for path in sizes if path.startswith(f"{address.path}/".lstrip("/"))]
    if not paths:
        raise SourceError(f"{address}: the repository has no such file or folder; check the path")
    by_folder: dict[str, list[File]] = defaultdict(list)
    for path in sorted(paths):
        parent, _, name = path.rpartition("/")
        if parent.rpartition("/")[2] == names.TEMPLATE_FOLDER:
            parent, name = parent.rpartition("/")[0], f"{names.TEMPLATE_FOLDER}/{name}"
        opener = partial(_open, root.child(path), commit, info.id, sizes[path])
        by_folder[parent].append(File(name, str(root.child(path)), opener, sizes[path], commit, loose, remote=True))
    folders = []
    for parent, files in sorted(by_folder.items()):
        place, top = (address, True) if loose else (root.child(parent), parent == address.path)
        folder = root.child(parent).folder(commit)
        folders.append(replace(folder, files=files, places=(str(place),), loose=loose, top=top))
    return folders
