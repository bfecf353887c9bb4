"""Whether a text is simply one token a line, with no title, fence or second column that would shift or spoil them."""

import re

from catalog.errors import FormatError
from catalog.formats.claims import Claims
from catalog.formats.document import Document
from catalog.formats.lists import ctranslate2, espnet, vocab_txt
from catalog.formats.pasted.wrappings import FENCE
from catalog.formats.text import rows

_TWO_COLUMNS = re.compile(
    r"""
      \S[ \t]++\S                       # split by white space
    | ^\d++[,;:=|].*[^\d,]              # a number first
    | ^[\d,]*+[^\d,].*[,;:=|]\d++$      # a number last
    | ^\s*+["'].*["'],$                 # an item of an array
    """,
    re.VERBOSE,
)
_NOT_TEXT = re.compile("[\x00-\x08\x0e-\x1f\udc80-\udcff]")


def is_plain_list(document: Document) -> bool:
    return is_named_or_marked(document) and _has_one_column(document)


def is_named_or_marked(document: Document) -> bool:
    """Its name or its special tokens say that its lines are tokens."""
    return vocab_txt.FORMAT.recognize(document) or espnet.FORMAT.recognize(document)


def may_be_plain_list(document: Document) -> bool:
    """True if `--as vocab-txt` would make a sound token of each line, so that it can be suggested."""
    start = "".join(rows.sample(document))
    return _has_one_column(document) and len(_NOT_TEXT.findall(start)) * 20 <= len(start)


def _has_one_column(document: Document) -> bool:
    if document.text.lstrip().startswith(('{"', "{'", '["', "['")):
        return False
    lines = rows.sample(document)
    # In a very short text the first and last lines overlap, and one fence must not be counted twice.
    last_lines = document.lines[-4:] if len(lines) >= 5 else document.lines[-4:][1:]
    fences = sum(FENCE.fullmatch(line) is not None for line in (*lines[:4], *last_lines))
    return fences < 2 and sum(_TWO_COLUMNS.search(line) is not None for line in lines) * 3 < len(lines)


def read(document: Document) -> Claims:
    if ctranslate2.NAME.fullmatch(document.name):
        return ctranslate2.FORMAT.claims_of(document)
    if not is_plain_list(document):
        raise FormatError(
            "its lines are neither single tokens nor rows of a known format; write its rows as `id: token`"
        )
    first = document.lines[0]
    if first == document.name or re.search(r"\w \w", first):
        raise FormatError(
            f"line 1, {first[:60]!r}, looks like a title, and would shift every id; "
            "remove it and the blank lines after it, or pass --as vocab-txt if it is a token"
        )
    return (vocab_txt.FORMAT if vocab_txt.FORMAT.recognize(document) else espnet.FORMAT).claims_of(document)
