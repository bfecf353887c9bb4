"""vocab.txt: one piece a line, and the id is the line's number from 0."""

import re

from catalog.errors import FormatError
from catalog.formats import ctranslate2
from catalog.formats.claims import Claims
from catalog.formats.document import Document, Format
from catalog.formats.text import rows
from catalog.formats.text.encoding import table_of_lines
from catalog.formats.text.wrappings import FENCE

_NAME = re.compile(r".*vocab[^/]*\.txt|(.*\.)?vocab", re.IGNORECASE)
_HAS_COLUMNS = re.compile(r"""\S[ \t]+\S|^\d+[,;:=|].*[^\d,]|[^\d,].*[,;:=|]\d+$|^\s*["'].*["'],$""")
_WORDPIECE_NAMES = {"[UNK]", "[CLS]", "[SEP]"}


def is_named(document: Document) -> bool:
    """Any text is a list of lines, so the name, or BERT's special tokens, must say that this one is a vocabulary."""
    return _NAME.fullmatch(document.name) is not None or set(rows.sample(document)) >= _WORDPIECE_NAMES


def is_plain_list(document: Document) -> bool:
    if not is_named(document) or document.text.lstrip().startswith(('{"', "{'", '["', "['")):
        return False
    lines = rows.sample(document)
    fenced = sum(FENCE.fullmatch(line) is not None for line in (*lines[:4], *document.lines[-4:][len(lines) < 5 :]))
    return fenced < 2 and sum(_HAS_COLUMNS.search(line) is not None for line in lines) * 3 < len(lines)


def format_for(document: Document) -> Format:
    """The reader of a list of lines, once it is clear that no line of it is a title or prose."""
    lines = document.lines
    if ctranslate2.NAME.fullmatch(document.name):
        return ctranslate2.FORMAT
    if not is_plain_list(document):
        raise FormatError(
            "its lines are neither single tokens nor rows of a known format; if they are tokens, pass --as vocab-txt"
        )
    if lines[0] == document.name or re.search(r"\w \w", lines[0]):
        raise FormatError(
            f"line 1, {lines[0][:60]!r}, looks like a title, and would shift every id; "
            "remove it and the blank lines after it, or pass --as vocab-txt if it is a token"
        )
    return FORMAT


def _read(document: Document) -> Claims:
    # Blank and repeated lines take ids, and nothing is trimmed.
    if document.lines and rows.is_blank(document.lines[-1]):
        document.notes.append("it ends with a blank line, which takes an id as it does in the loaders")
    if document.lines and all(line.endswith((" ", "\t")) for line in document.lines):
        document.notes.append("every line ends with white space, which was kept as part of its token")
    return Claims(table=table_of_lines(range(len(document.lines)), list(document.lines)))


FORMAT = Format("vocab-txt", is_plain_list, _read, positional=True)
