from typing import NamedTuple


class Identity(NamedTuple):
    name: str
    named: bool
    """The user chose the name."""
    origin: str
    part: str
    revision: str | None
    input_digest: bytes
    """Of its files, the ingest options and the version of the rules."""
