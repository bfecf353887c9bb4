"""Recent results by their input or its digest, so that a base shared by many fine-tunes is read once."""

from collections.abc import Hashable
from typing import Any

from cachetools import LRUCache


class Memo:
    """Its capacity, and the size of each entry, are counted in tokens."""

    def __init__(self, tokens: int = 600_000) -> None:
        self._cache: LRUCache[Hashable, tuple[Any, int]] = LRUCache(tokens, getsizeof=lambda entry: entry[1])

    def get(self, key: Hashable) -> Any:
        return self._cache.get(key, (None,))[0]

    def keep(self, key: Hashable, value: object, tokens: int) -> None:
        if tokens <= self._cache.maxsize:
            self._cache[key] = (value, tokens)
