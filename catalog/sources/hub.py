"""Repositories on the Hugging Face Hub. The only module that touches the network."""

import io
import warnings
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import huggingface_hub as hf
from huggingface_hub import errors
from huggingface_hub.utils import (  # type: ignore[attr-defined]
    are_progress_bars_disabled,
    build_hf_headers,
    disable_progress_bars,
    enable_progress_bars,
    hf_raise_for_status,
    http_stream_backoff,
)

from catalog.errors import CatalogError, SourceError
from catalog.sources import names
from catalog.sources.files import File, Folder
from catalog.sources.hub_address import HubAddress
from catalog.sources.hub_cache import cache_root
from catalog.vocabulary import limits

_TIMEOUT_SECONDS = 30


def _cause(error: BaseException) -> str:
    # A mirror can omit the header that picks the error's class, so the status decides too.
    status = getattr(getattr(error, "response", None), "status_code", None)
    if isinstance(error, errors.GatedRepoError):
        return "the repository is gated; accept its terms on its Hub page, then run `hf auth login`"
    if isinstance(error, errors.RevisionNotFoundError):
        return "the repository has no such revision; check the branch, tag or commit after the @"
    if status == 429:
        return "the Hub is rate-limiting this address; wait some minutes, or run `hf auth login` for a higher limit"
    if status in (401, 403, 404):
        return f"not found on the Hub, or private (HTTP {status}); check the name, or run `hf auth login`"
    if status is not None:
        return f"the Hub answered HTTP {status}; try again later"
    if isinstance(error, errors.OfflineModeIsEnabled):
        return "offline mode is on; unset HF_HUB_OFFLINE, or read what is downloaded with --hf-cache"
    if isinstance(error, errors.HFValidationError):
        return "not a valid repository name; write hf://org/name"
    if isinstance(error, errors.LocalEntryNotFoundError) and error.__cause__:
        return _cause(error.__cause__)
    if isinstance(error, OSError) and error.filename:
        return f"cannot write {error.filename} ({error.strerror}); check the Hugging Face cache"
    return (
        f"the Hub cannot be reached, so you may be offline ({type(error).__name__}); "
        "check the network, or read what is downloaded with --hf-cache"
    )


@contextmanager
def _explained(address: HubAddress) -> Iterator[None]:
    try:
        yield
    except CatalogError:
        raise
    # The HTTP library, and so its exceptions, differs between versions of the client.
    except Exception as error:
        raise SourceError(f"{address}: {_cause(error)}") from error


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


class _RangeReader(io.RawIOBase):
    """A remote file that fetches only the bytes that are read."""

    def __init__(self, address: HubAddress, commit: str) -> None:
        self._address = address
        self._url = hf.hf_hub_url(address.repository, address.path, revision=commit)
        self._position = 0
        self._size = self._fetch(0, 1)[1]

    def _fetch(self, start: int, count: int) -> tuple[bytes, int]:
        headers = {**build_hf_headers(), "Range": f"bytes={start}-{start + count - 1}"}
        options: dict[str, Any] = {"headers": headers, "timeout": _TIMEOUT_SECONDS, "follow_redirects": True}
        with _explained(self._address), http_stream_backoff("GET", self._url, **options) as response:
            hf_raise_for_status(response)
            if response.status_code != 206:
                raise SourceError(
                    f"{self._address}: the server ignores range requests and would send all the weights; "
                    "download the file and ingest its path"
                )
            return response.read(), int(response.headers["Content-Range"].rpartition("/")[2])

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        count = min(len(buffer), self._size - self._position)
        data = self._fetch(self._position, count)[0] if count > 0 else b""
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)


def _open(address: HubAddress, commit: str, size: int) -> BinaryIO:
    name = address.path.rpartition("/")[2]
    if names.is_gguf(name) or (names.is_never_vocabulary(name) and not name.endswith((".json", ".jinja"))):
        return io.BufferedReader(_RangeReader(address, commit))
    limits.check_size(size)
    # By commit, so that the cache's own refs, which other programs load from, stay as they are.
    with _explained(address), _without_progress_bars():
        path = hf.hf_hub_download(address.repository, address.path, revision=commit, cache_dir=cache_root())
    return Path(path).open("rb")


def hub_folders(text: str) -> list[Folder]:
    """The folders at and below an address, or the one file that it names."""
    address = HubAddress.parse(text)
    with _explained(address):
        info = hf.model_info(
            address.repository, revision=address.revision, files_metadata=True, timeout=_TIMEOUT_SECONDS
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
        opener = partial(_open, root.child(path), commit, sizes[path])
        by_folder[parent].append(File(name, str(root.child(path)), opener, sizes[path], commit, loose, remote=True))
    return [
        replace(root.child(parent).folder(commit), files=files, loose=loose, top=loose or parent == address.path)
        for parent, files in sorted(by_folder.items())
    ]
