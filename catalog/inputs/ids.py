"""Ids as logs and debuggers print them: `[1, 4093]`, `tensor([[1, 4093]], device='cuda:0')`, or just numbers."""

import logging
import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

from catalog.errors import UsageError
from catalog.inputs.texts import TextFile
from catalog.vocabulary.limits import MAX_ID

log = logging.getLogger(__name__)

LABEL_MASK = -100

_INPUT_IDS = re.compile(r"""\binput_ids["']?\s*+[:=][^\[]{0,200}+(?=\[)""")
_WRAPPING = re.compile(
    r"""
      (?<![\w.]) (?:dtype|device|shape|size|requires_grad) = (?: \([^()]*+\) | '[^']*+' | [\w.:]++ )
    | (?<![\w.]) [A-Za-z_][\w.]*+ (?: \( | ["']?[ ]?[:=] )  # A call such as tensor(, or a label such as ids:
    """,
    re.VERBOSE,
)
_ITEM = re.compile(r"""[^\s,;\[\](){}<>"'`]+""")
_NEXT_ROW = re.compile(r"\]\s*+,?\s*+\[")
_NUMBER = re.compile(r"(-?[0-9]{1,20})(?:\.0?)?")


def _blank(text: str) -> str:
    """As long as the text, and with its line ends, so that an error can give its place."""
    return re.sub(r"[^\n]", " ", text)


def _only_input_ids(text: str) -> str:
    """A printed batch also holds an attention mask, whose ones are no ids."""
    label = _INPUT_IDS.search(text)
    if label is None:
        return text
    depth = 0
    for bracket in re.finditer(r"[\[\]]", text[label.end() :]):
        depth += 1 if bracket[0] == "[" else -1
        if depth == 0:
            end = label.end() + bracket.end()
            if "[" in text[: label.start()] + text[end:]:
                log.info("read only the first list of input_ids")
            return _blank(text[: label.end()]) + text[label.end() : end]
    return text


def _ids_in(text: str, where: str) -> Iterator[int]:
    bare = _WRAPPING.sub(lambda found: _blank(found[0]), _only_input_ids(text))
    if _NEXT_ROW.search(bare):
        log.info("read several rows of ids as one")
    for count, item in enumerate(_ITEM.finditer(bare), 1):
        number = _NUMBER.fullmatch(item[0])
        if number and (0 <= int(number[1]) <= MAX_ID or int(number[1]) == LABEL_MASK):
            yield int(number[1])
            continue
        line = bare.count("\n", 0, item.start()) + 1
        place = f"{where}: item {count}" + (f", on line {line}" if "\n" in bare.strip() else "")
        if item[0] in ("...", "…"):
            raise UsageError(f"{place} stands for ids that were left out; print them all, as with .tolist()")
        raise UsageError(f"{place}, {item[0][:40]!a}, is not an id; an id is a whole number from 0 to {MAX_ID:,}")


def _as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if hasattr(value, "tolist"):
        value = value.tolist()
    return " ".join(map(_as_text, value)) if isinstance(value, Iterable) else str(value)


def parse_logged_ids(given: Iterable[Any]) -> list[int]:
    """In order, with repeats. Each item is an id, a text that holds some, `-` for stdin, or an array."""
    ids: list[int] = []
    for is_stdin, group in groupby(map(_as_text, given), "-".__eq__):
        if is_stdin:
            with TextFile("-") as file:
                ids += _ids_in(file.whole(), "standard input")
        else:
            # A shell splits an unquoted tensor into several arguments.
            ids += _ids_in(" ".join(group), "the ids")
    if masked := ids.count(LABEL_MASK):
        log.info("passed over %d masked label(s) (%d)", masked, LABEL_MASK)
    if len(ids) == masked:
        raise UsageError("there are no ids to decode; give some, as in `catalog decode 15496 995`")
    return [token_id for token_id in ids if token_id != LABEL_MASK]
