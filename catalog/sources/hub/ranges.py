"""Reading a part of a large file on the Hub, without downloading the rest."""

from typing import Any, BinaryIO, cast

from huggingface_hub import HfFileSystem, HfFileSystemFile, hf_hub_url
from huggingface_hub.utils import (  # type: ignore[attr-defined]
    build_hf_headers,
    hf_raise_for_status,
    http_stream_backoff,
)

from catalog.errors import SourceError
from catalog.sources.hub.address import HubAddress
from catalog.sources.hub.failures import explained

TIMEOUT_SECONDS = 30


class _RemoteFile(HfFileSystemFile):
    def __init__(self, address: HubAddress, commit: str, repository_id: str) -> None:
        self._address = address
        self._url = hf_hub_url(repository_id, address.path, revision=commit)
        size = _size_if_ranges_work(address, self._url)
        super().__init__(HfFileSystem(), f"{repository_id}@{commit}/{address.path}", size=size, cache_type="none")

    def url(self) -> str:
        """The client would list the folder first, at the cost of a request."""
        return self._url

    def _fetch_range(self, start: int, end: int) -> bytes:
        with explained(self._address):
            return super()._fetch_range(start, end)


def _size_if_ranges_work(address: HubAddress, url: str) -> int:
    """The client's file system takes whatever a server sends, even all the weights, so one byte is asked for first."""
    headers = {**build_hf_headers(), "Range": "bytes=0-0"}
    options: dict[str, Any] = {"headers": headers, "timeout": TIMEOUT_SECONDS, "follow_redirects": True}
    with http_stream_backoff("GET", url, **options) as response:
        hf_raise_for_status(response)
        if response.status_code != 206:
            raise SourceError(
                f"{address}: the server ignores range requests and would send all the weights; "
                "download the file and ingest its path"
            )
        return int(response.headers["Content-Range"].rpartition("/")[2])


def open_by_ranges(address: HubAddress, commit: str, repository_id: str) -> BinaryIO:
    """A file that fetches just the bytes that are read. `repository_id` is the Hub's own name for the repository."""
    with explained(address):
        return cast(BinaryIO, _RemoteFile(address, commit, repository_id))
