"""What the user asked of an ingest, and the version of the rules that carry it out."""

import hashlib
from dataclasses import dataclass
from functools import cache

from catalog.resources import PACKAGE

_RULE_PACKAGES = ("vocabulary", "tokenizer", "sources", "formats", "checks", "assemble")


@cache
def rules_version() -> str:
    """A digest of the code that reads and checks, so that any mended rule reaches old models."""
    digest = hashlib.sha256()
    for package in _RULE_PACKAGES:
        for path in sorted((PACKAGE / package).rglob("*.py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()


@dataclass(frozen=True)
class Options:
    name: str | None = None
    format: str | None = None
    preset: str | None = None
    partial: bool | None = None
    """True for --partial, False for --complete."""

    def digest(self, inputs: object) -> bytes:
        """Equal only if the same inputs would be read in the same way."""
        key = (inputs, self.format, self.preset, self.partial, rules_version())
        return hashlib.sha256(ascii(key).encode()).digest()[:16]
