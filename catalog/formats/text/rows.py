"""Formats of one row a line: finding the rows among titles and chatter, and losing none."""

import re
from collections.abc import Sequence
from itertools import islice

from catalog.errors import FormatError
from catalog.formats.document import Document
from catalog.vocabulary.kinds import MARKER

_SAMPLE = 400
_ELISION = re.compile(r"\s*[\[(]?(\.\.\.+|…|⋮)[\])]?,?(\s.*)?")
_REMARK = re.compile(r"\s*(#+|//|-{3,}|={3,})(\s.*)?|\D+ \D+:")
_OPENS_OBJECT = re.compile(r"""\s*\{\s*(["']|\d+:)""")
_STUB = re.compile(r"\s*(\d+\W*|[<\[]\S*\s*[:=]?)\s*")


def is_blank(line: str) -> bool:
    return not line.strip(" \t")


def sample(document: Document) -> list[str]:
    return list(islice((line for line in document.lines if not is_blank(line)), _SAMPLE))


def matches(document: Document, row: re.Pattern[str]) -> list[re.Match[str]]:
    """The rows among the first lines, unless they lie inside a bracket, where they are a literal's entries."""
    lines = sample(document)
    found = [(at, match) for at, line in enumerate(lines) if (match := row.fullmatch(line))]
    if not found or _OPENS_OBJECT.match(lines[found[0][0]]):
        return []
    before = "\n".join(lines[: found[0][0]])
    return [] if before.count("{") > before.count("}") else [match for _, match in found]


def covers(document: Document, row: re.Pattern[str]) -> bool:
    return len(matches(document, row)) * 2 > len(sample(document))


def mostly_markers(pieces: Sequence[str]) -> bool:
    return sum(MARKER.fullmatch(piece) is not None for piece in pieces) * 2 >= len(pieces)


def bad_row(number: int, line: str, shape: str) -> FormatError:
    if _ELISION.fullmatch(line):
        return FormatError(
            f"line {number} stands for rows that were left out, so the list is cut short; copy all of it"
        )
    return FormatError(f"line {number} is not `{shape}`: {line[:60]!r}; correct or remove it")


def pass_over(document: Document, lines: Sequence[str]) -> None:
    """Text around the data is mentioned if it could be more data."""
    if suspects := [line.strip() for line in lines if MARKER.search(line) and re.search(r"\d", line)]:
        document.notes.append(f"passed over {len(suspects)} line(s) outside the data, such as {suspects[0][:60]!r}")


def read_rows(document: Document, row: re.Pattern[str], shape: str, *, positional: bool = False) -> list[re.Match[str]]:
    lines = document.lines
    found = list(map(row.fullmatch, lines))
    first = next((at for at, match in enumerate(found) if match), None)
    if first is None:
        raise FormatError(f"no line is `{shape}`; check the format")
    last = next(at for at in range(len(found) - 1, -1, -1) if found[at])
    for at in [at for at in range(first, last) if found[at] is None]:
        if positional or not (is_blank(lines[at]) or _REMARK.fullmatch(lines[at])):
            raise bad_row(at + 1, lines[at], shape)
    for at in (first - 1, last + 1):
        if not 0 <= at < len(lines) or is_blank(lines[at]):
            continue
        if _ELISION.fullmatch(lines[at]) or (positional and at < first):
            raise bad_row(at + 1, lines[at], shape)
        ends_midline = at == len(lines) - 1 and not document.text.endswith("\n") and len(lines[at].split()) == 1
        if at > last and (_STUB.fullmatch(lines[at]) or (ends_midline and lines[at][-1] not in ".!?")):
            raise FormatError(f"line {at + 1} is only part of a row, so the list is cut short; copy all of it")
        if MARKER.search(lines[at]) and re.search(r"\d", lines[at]):
            raise bad_row(at + 1, lines[at], shape)
    pass_over(document, lines[:first] + lines[last + 1 :])
    return [match for match in found if match]


def refuse_cut_id(document: Document, ids: Sequence[int]) -> None:
    """A file that stops inside its last id would give that token a wrong one."""
    if len(ids) < 3 or document.text.endswith("\n") or ids[-3] + 1 != ids[-2]:
        return
    due, last = str(ids[-2] + 1), str(ids[-1])
    if due != last and due.startswith(last):
        raise FormatError(f"the last id is {last} where {due} is due, so the file is cut short; copy all of it")
