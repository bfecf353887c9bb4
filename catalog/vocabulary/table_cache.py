"""Work done on a base vocabulary, kept for the next fine-tune that shares it."""

from collections.abc import Callable, Hashable
from typing import Generic, TypeVar
from weakref import WeakKeyDictionary

from catalog.vocabulary.table import PieceTable

Key = TypeVar("Key", bound=Hashable)
Result = TypeVar("Result")


class TableCache(Generic[Key, Result]):
    """A result lives as long as its table does. It must not refer to that table, or neither is ever freed."""

    def __init__(self) -> None:
        self._by_table: WeakKeyDictionary[PieceTable, dict[Key, Result]] = WeakKeyDictionary()

    def get(self, table: PieceTable, key: Key, compute: Callable[[], Result]) -> Result:
        results = self._by_table.setdefault(table, {})
        if key not in results:
            results[key] = compute()
        return results[key]
