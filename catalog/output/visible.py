"""Tokens are hostile text. These make them safe to print, and their white space visible."""

import re
from collections import Counter
from collections.abc import Iterable

DIGEST_SHOWN = 12
_NAMED = {"\n": "\\n", "\r": "\\r", "\t": "\\t"}
_OUTER_SPACES = re.compile(r"^ +| +$|  +")


def _escaped(character: str) -> str:
    if character.isprintable():
        return character
    return _NAMED.get(character) or character.encode("unicode_escape").decode()


def safe(text: str) -> str:
    """With control characters, direction marks and odd spaces as escapes."""
    return text if text.isprintable() else "".join(map(_escaped, text))


def visible(token: str) -> str:
    return _OUTER_SPACES.sub(lambda spaces: "␣" * len(spaces[0]), safe(token)) or "∅"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def tally_of(statuses: Iterable[str]) -> str:
    """Such as "3 models: 2 added, 1 failed."."""
    counts = Counter(statuses)
    each = ", ".join(f"{count:,} {status}" for status, count in sorted(counts.items()))
    return f"{counted(counts.total(), 'model')}: {each}." if counts else "0 models."
