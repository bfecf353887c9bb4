"""Which model an ingest is about, and how it was read."""

from typing import NamedTuple


class Identity(NamedTuple):
    name: str
    named: bool
    """The user chose the name."""
    origin: str
    part: str
    """`source`, `target` or a language, where one origin holds several models. Otherwise empty."""
    commit: str | None
    places: str
    """A JSON array of what to give `ingest` to read the model again."""
    options: str
    """A JSON object of the options to give it."""
    cached_at: float | None = None
    """For a snapshot in the Hub's cache: when its branch was last seen at this commit, or 0 if never."""
