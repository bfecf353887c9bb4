"""A long list, a page at a time."""

from collections.abc import Sequence
from typing import TypeVar

from catalog.errors import UsageError
from catalog.output.pages.addresses import Address

T = TypeVar("T")


class Pager:
    """The page that the address names, of `total` items."""

    def __init__(self, here: Address, total: int, size: int) -> None:
        self._here, self.total = here, total
        self.number, self.count = here.number("page") or 1, max(1, -(-total // size))
        if self.number > self.count:
            raise UsageError(f"there is no page {self.number:,}; the last one is {self.count:,}")
        self.start = (self.number - 1) * size
        self.stop = min(total, self.start + size)

    def of(self, items: Sequence[T]) -> Sequence[T]:
        return items[self.start : self.stop]

    def address(self, number: int) -> Address:
        return self._here.but(page=number if number > 1 else None)

    @property
    def next(self) -> Address | None:
        return self.address(self.number + 1) if self.number < self.count else None

    @property
    def numbers(self) -> list[int]:
        """Those to link to: both ends, and the neighbours."""
        near = {1, *range(self.number - 2, self.number + 3), self.count}
        return sorted(number for number in near if 1 <= number <= self.count)
