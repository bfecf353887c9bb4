"""What `print(tokenizer)` shows: `32000: AddedToken("<pad>", ..., special=True),`."""

import re

from catalog.errors import FormatError
from catalog.formats.added_tokens import added_entries
from catalog.formats.claims import Claims, RoleClaim
from catalog.formats.document import Document, Format
from catalog.formats.text import literal
from catalog.formats.text.encoding import require_unicode
from catalog.formats.tokenizer_config import read_roles

_START = re.compile(r'\d: ?AddedToken\("')
# The content is printed raw: quotes and newlines in it are not escaped.
_ENTRY = re.compile(r'(\d{1,30}): ?AddedToken\("((?:(?!AddedToken\().)*?)"((?:,\s*\w+=(?:True|False))*)\)', re.DOTALL)
_ROLES = re.compile(r"\bspecial_tokens=(?=\{)")
_ELISION = re.compile(r"\),?\s*(\.\.\.|…)")


def _roles(text: str) -> tuple[list[RoleClaim], dict[str, bool | None]]:
    if found := _ROLES.search(text):
        claims = read_roles(literal.parse_at(text, found.end())[0].value)
        return claims.roles, claims.names
    return [], {}


def _read(document: Document) -> Claims:
    text = "\n".join(document.lines)
    require_unicode(text)
    entries = _ENTRY.findall(text)
    around = _ENTRY.sub(")", text)
    if not entries or "AddedToken" in _ROLES.split(around)[0] or _START.search(around) or _ELISION.search(around):
        raise FormatError("an AddedToken(...) line is incomplete or left out, so the text is cut short; copy all of it")
    if around.count("{") > around.count("}"):
        raise FormatError("the text ends before its brackets close, so it is cut short; copy all of it")
    tokens = (
        (token_id, {"content": piece, "special": "special=True" in flags if "special=" in flags else None})
        for token_id, piece, flags in entries
    )
    roles, names = _roles(around)
    return Claims(added=added_entries(tokens), roles=roles, names=names)


FORMAT = Format("printed-tokenizer", lambda document: _START.search(document.text) is not None, _read)
