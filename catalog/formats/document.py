"""One file on its way to a reader, and the shape of a format."""

import io
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, BinaryIO

from cachetools import LRUCache

from catalog.formats.claims import Claims
from catalog.formats.text import encoding, strict_json
from catalog.formats.text.strict_json import Parsed
from catalog.vocabulary import limits

HEAD_BYTES = 2**16


class Memo:
    """Recent results by the digest of their input, so that a base shared by fine-tunes is read once."""

    def __init__(self, tokens: int = 600_000) -> None:
        self._cache: LRUCache[Hashable, tuple[Any, int]] = LRUCache(tokens, getsizeof=lambda entry: entry[1])

    def get(self, key: Hashable) -> Any:
        return self._cache.get(key, (None,))[0]

    def keep(self, key: Hashable, value: object, tokens: int) -> None:
        if tokens <= self._cache.maxsize:
            self._cache[key] = (value, tokens)


class Document:
    """Each view is made on first use, so a file of weights is never read past its header."""

    def __init__(self, name: str, stream: BinaryIO, memo: Memo) -> None:
        self.name = name
        self.stream = stream
        self.memo = memo
        self.header: bytes | None = None
        """Set by the reader of a file that holds weights: the part that it read."""
        self.notes: list[str] = []

    def with_text(self, text: str, parsed: Parsed | None = None) -> "Document":
        """The same file with a wrapping removed."""
        inner = Document(self.name, io.BytesIO(), self.memo)
        inner.text, inner.data, inner.head, inner.notes = text, b"", b"", self.notes
        if parsed:
            inner.parsed = parsed
        return inner

    @cached_property
    def size(self) -> int:
        return self.stream.seek(0, io.SEEK_END)

    @cached_property
    def head(self) -> bytes:
        self.stream.seek(0)
        return self.stream.read(HEAD_BYTES)

    @cached_property
    def data(self) -> bytes:
        limits.check_size(self.size)
        self.stream.seek(0)
        return self.stream.read(self.size)

    @cached_property
    def text(self) -> str:
        return encoding.decode(self.data)

    @cached_property
    def lines(self) -> list[str]:
        return encoding.split_lines(self.text)

    @cached_property
    def parsed(self) -> Parsed | None:
        """The text as JSON, if all of it is."""
        return strict_json.parse(self.text)

    @property
    def json(self) -> Any:
        return self.parsed.value if self.parsed else None

    @property
    def fields(self) -> dict[str, Any]:
        """The JSON object, or nothing."""
        return self.json if isinstance(self.json, dict) else {}


@dataclass(frozen=True)
class Format:
    name: str
    """What `--as` and `models.format` call it."""
    recognize: Callable[[Document], bool]
    read: Callable[[Document], Claims]
    positional: bool = False
    """Ids are line numbers, so a stray line would shift them."""
