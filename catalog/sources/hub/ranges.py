"""Reading a part of a large file on the Hub, without downloading the rest."""

from functools import partial
from typing import Any, BinaryIO, cast

from huggingface_hub import HfFileSystem, HfFileSystemFile, hf_hub_url

from catalog.errors import SourceError
from catalog.sources.hub import requests
from catalog.sources.hub.address import HubAddress


class _ListedFileSystem(HfFileSystem):
    def _repo_and_revision_exist(self, *_: Any, **__: Any) -> tuple[bool, None]:
        """The file comes from a listing, so asking the Hub again would only spend a request."""
        return True, None


class RemoteFile(HfFileSystemFile):
    """It fetches just the bytes that are read. A size of 0 means that no listing gave one."""

    def __init__(self, address: HubAddress, commit: str, size: int) -> None:
        self._address = address
        self._url = hf_hub_url(address.repository, address.path, revision=commit)
        size = size or self._ranged(0, 1)[1]
        # The file system only parses this path, and refuses an old name such as gpt2 that has no owner.
        super().__init__(_ListedFileSystem(), f"any/name@{commit}/{address.path}", size=size, cache_type="none")

    def _fetch_range(self, start: int, end: int) -> bytes:
        return self._ranged(start, min(end, self.size))[0]

    def _ranged(self, start: int, end: int) -> tuple[bytes, int]:
        """These bytes, and the size of the whole file."""
        headers = {"Range": f"bytes={start}-{end - 1}", "Accept-Encoding": "identity"}
        return requests.get(self._address, self._url, partial(self._receive, end - start), headers)

    def _receive(self, wanted: int, response: Any) -> tuple[bytes, int]:
        # The client would take whatever a server sends, even all the weights.
        if response.status_code != 206:
            raise SourceError(
                f"{self._address}: the server ignores range requests and would send all the weights; "
                "download the file and ingest its path"
            )
        if len(data := response.read()) != wanted:
            raise SourceError(f"{self._address}: the server sent {len(data):,} of {wanted:,} bytes; try again later")
        return data, int(response.headers["Content-Range"].rpartition("/")[2])


def open_by_ranges(address: HubAddress, commit: str, size: int) -> BinaryIO:
    return cast(BinaryIO, RemoteFile(address, commit, size))
