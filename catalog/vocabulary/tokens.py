"""The token record and its kinds."""

from typing import Final, NamedTuple

NORMAL: Final = "normal"
BYTE: Final = "byte"
ADDED: Final = "added"
SPECIAL: Final = "special"
PLACEHOLDER: Final = "placeholder"
UNASSIGNED: Final = "unassigned"

# The position of a kind is its stored code, so new kinds go last.
KINDS: Final = (NORMAL, BYTE, ADDED, SPECIAL, PLACEHOLDER)
RESERVED_KINDS: Final = frozenset({ADDED, SPECIAL, PLACEHOLDER})


class Token(NamedTuple):
    id: int | None
    piece: str
    data: bytes
    kind: str
    special: bool | None

    @property
    def reserved(self) -> bool:
        return self.kind in RESERVED_KINDS


def text_of(data: bytes) -> str | None:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return None
