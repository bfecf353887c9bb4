"""A kind of fault: its stable code, and what it means."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import TypeVar

from catalog.vocabulary.model import Finding

ERROR, WARNING, INFO = SEVERITIES = ("error", "warning", "info")

MANY_RUNS = 20
"""More runs than this have one cause, such as another model's file."""

T = TypeVar("T")


@dataclass(frozen=True)
class Check:
    code: str
    severity: str
    fault: str
    consequence: str
    remedy: str
    example: str
    sound: str = ""
    """Look-alikes that raise no alarm."""

    def finding(
        self, fact: str, source: str | None, first: int | None = None, last: int | None = None, severity: str = ""
    ) -> Finding:
        message = f"{fact}. {self.consequence} {self.remedy}"
        return Finding(self.code, severity or self.severity, first, None if last == first else last, source, message)

    def explanation(self) -> str:
        """Markdown that also reads well in a terminal."""
        parts = {
            "Consequence": self.consequence,
            "Example": self.example,
            "Remedy": self.remedy,
            "Not reported": self.sound,
        }
        items = "".join(f"- {title}: {text}\n" for title, text in parts.items() if text)
        return f"## {self.code} ({self.severity})\n\n{self.fault}\n\n{items}"


def runs(items: Iterable[T], id_of: Callable[[T], int], kin: Callable[[T], object]) -> Iterator[list[T]]:
    """Items of one kin on consecutive ids, so that a run is one finding. So is a scatter of many runs."""
    for _, group in groupby(sorted(items, key=lambda item: (str(kin(item)), id_of(item))), kin):
        found: list[list[T]] = []
        for item in group:
            if not found or id_of(item) > id_of(found[-1][-1]) + 1:
                found.append([])
            found[-1].append(item)
        yield from found if len(found) <= MANY_RUNS else [[item for run in found for item in run]]


def quoted(piece: str) -> str:
    return f'"{piece[:80]}{"…" * (len(piece) > 80)}"'


def ids_label(first: int, last: int) -> str:
    return f"id {first}" if first == last else f"ids {first}-{last}"
