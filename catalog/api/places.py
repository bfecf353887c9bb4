"""What a caller may give for a file, a folder or a model."""

import os
from collections.abc import Sequence

Place = str | os.PathLike[str]
"""A path, an `hf://` address or, for a target, a stored model's name."""


def as_strings(given: Place | Sequence[Place]) -> list[str]:
    return [os.fspath(given)] if isinstance(given, str | os.PathLike) else [os.fspath(place) for place in given]
