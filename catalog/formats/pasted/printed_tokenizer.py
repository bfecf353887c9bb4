"""What `print(tokenizer)` shows: `32000: AddedToken("<pad>", ..., special=True),`."""

import re

from catalog.errors import FormatError
from catalog.formats.claims import Claims, TokenClaims
from catalog.formats.document import Document
from catalog.formats.format import Content, Format
from catalog.formats.huggingface.added_tokens import added_entries
from catalog.formats.huggingface.tokenizer_config import read_special_tokens
from catalog.formats.pasted import literal
from catalog.formats.text.encoding import require_unicode

_START = re.compile(r'\d: ?AddedToken\("')
# The content is printed raw: quotes and newlines in it are not escaped.
_ENTRY = re.compile(
    r'(?<!\d)(\d{1,30}): ?AddedToken\("((?:(?!AddedToken\().)*?)"((?:,\s*\w+=(?:True|False))*)\)', re.DOTALL
)
_ROLES = re.compile(r"\bspecial_tokens=(?=\{)")
_ELISION = re.compile(r"\),?\s*(\.\.\.|…)")


def _special_tokens(text: str) -> Claims:
    if found := _ROLES.search(text):
        return read_special_tokens(literal.parse_at(text, found.end())[0].value)
    return Claims()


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
    special = _special_tokens(around)
    return Claims(TokenClaims(added=added_entries(tokens), names=special.tokens.names), special.roles)


FORMAT = Format("printed-tokenizer", Content.ROWS, lambda document: _START.search(document.text) is not None, _read)
