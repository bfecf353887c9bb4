"""The cells of one row of a Markdown table. Unlike a renderer, this keeps the bars of a bare `<|marker|>`."""

import re
from bisect import bisect_right
from collections import defaultdict

# A bar inside a code span, an escape or a <|marker|> does not end a cell.
_MARK = re.compile(r"`+|<\|[^\s|<>]*\|>|\\\||\|")
_BACKTICKS_BEFORE_BAR = re.compile(r"(?<!`)`++(?=\s*+\|)")
_CODE_SPAN = re.compile(r"(`++)(.+?)(?<!`)\1")


def is_closed(line: str) -> bool:
    """True if the row ends with a bar of the table's own."""
    line = line.rstrip(" \t")
    return line.endswith("|") and not line.endswith("\\|")


def cells(line: str) -> list[str]:
    line = line.strip(" \t").removeprefix("|")
    return [_content(cell) for cell in _split(line if is_closed(line) else f"{line}|")]


def _split(line: str) -> list[str]:
    # Where a code span can end, by its number of backticks. Searching anew for each span would take quadratic time.
    span_ends = defaultdict(list)
    for backticks in _BACKTICKS_BEFORE_BAR.finditer(line):
        span_ends[len(backticks[0])].append(backticks.end())
    found, start, at = [], 0, 0
    while mark := _MARK.search(line, at):
        at = mark.end()
        if mark[0] == "|":
            found.append(line[start : mark.start()])
            start = at
        elif mark[0].startswith("`"):
            ends = span_ends[len(mark[0])]
            if (following := bisect_right(ends, at)) < len(ends):
                at = ends[following]
    return found


def _content(cell: str) -> str:
    cell = cell.strip(" \t")
    if span := _CODE_SPAN.fullmatch(cell):
        cell = span[2]
        # One space on each side only sets the content apart from the backticks.
        if cell.startswith(" ") and cell.endswith(" ") and cell.strip(" "):
            cell = cell[1:-1]
    return cell.replace("\\|", "|")
