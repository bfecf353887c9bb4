"""Cutting a text down to the shortest stretch that still has some property."""

from collections.abc import Callable, Sequence

Test = Callable[[Sequence[str]], Sequence[bool]]
"""Says of each text whether it has the property. A batch costs little more than one text."""

_TRIED_IN_FULL = 48


def _first_passing(candidates: Sequence[str], test: Test) -> str | None:
    return next((text for text, passes in zip(candidates, test(candidates), strict=True) if passes), None)


def shortest_stretch(text: str, test: Test) -> str:
    """`text` has the property. A long one loses its ends while it can, and then every stretch of the rest is tried."""
    step = len(text) // 2
    while len(text) > _TRIED_IN_FULL and step:
        if shorter := _first_passing([text[:-step], text[step:]], test):
            text, step = shorter, min(step, len(shorter) // 2)
        else:
            step //= 2
    if len(text) > _TRIED_IN_FULL:
        return text
    stretches = (text[at : at + size] for size in range(1, len(text)) for at in range(len(text) - size + 1))
    return _first_passing(list(dict.fromkeys(stretches)), test) or text
