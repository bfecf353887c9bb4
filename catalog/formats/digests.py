"""The values of the `*_digest` properties. Catalogs store them, so their input must never change."""

import hashlib
import json
from collections.abc import Iterable


def text_digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()


def setting_digest(setting: object) -> str:
    return text_digest(json.dumps(setting, sort_keys=True, default=repr))


def merges_digest(merges: Iterable[str]) -> str:
    """The same for the same merges in any format. Each merge is its two pieces with a space between."""
    return text_digest("\n".join(merges))
