"""Whether a text is simply one token a line, with no title, fence or second column that would shift or spoil them."""

import re

from catalog.errors import FormatError
from catalog.formats.claims import Claims
from catalog.formats.document import Document
from catalog.formats.lists import ctranslate2, vocab_txt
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


def is_plain_list(document: Document) -> bool:
    if not vocab_txt.FORMAT.recognize(document) or document.text.lstrip().startswith(('{"', "{'", '["', "['")):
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
            "its lines are neither single tokens nor rows of a known format; if they are tokens, pass --as vocab-txt"
        )
    first = document.lines[0]
    if first == document.name or re.search(r"\w \w", first):
        raise FormatError(
            f"line 1, {first[:60]!r}, looks like a title, and would shift every id; "
            "remove it and the blank lines after it, or pass --as vocab-txt if it is a token"
        )
    return vocab_txt.FORMAT.claims_of(document)
