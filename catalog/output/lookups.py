"""The tables of `id` and `token`."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from rich.text import Text

from catalog.output.folding import ends
from catalog.output.screen import Cell, Screen, word
from catalog.output.visible import counted, visible
from catalog.records import TokenRow, Unlisted
from catalog.vocabulary.ranges import families, join_spans, span_label

_LONG_RUN = 40
_ANSWERS_TO_AN_ID = 30
_NO_ID = "no id"


class _Answer(NamedTuple):
    """One token, or a run of them, and the models that agree on it."""

    first: TokenRow
    last: TokenRow
    models: tuple[str, ...]

    @property
    def size(self) -> int:
        return (self.last.token_id or 0) - (self.first.token_id or 0) + 1


def _agreeing(rows: Sequence[TokenRow]) -> list[_Answer]:
    alike: dict[object, list[TokenRow]] = defaultdict(list)
    for row in rows:
        alike[row.token_id, row.piece, row.text, row.kind, row.roles].append(row)
    return [_Answer(same[0], same[0], tuple(row.model for row in same)) for same in alike.values()]


def _folded(answers: list[_Answer], everything: bool) -> Iterator[_Answer]:
    """A numbered family is one line, and so is a long run of ordinary tokens."""
    threads: dict[object, dict[int, _Answer]] = defaultdict(dict)
    for answer in answers:
        if answer.first.token_id is None:
            yield answer
        else:
            threads[answer.models, answer.first.kind, answer.first.roles][answer.first.token_id] = answer
    for thread in threads.values():
        if next(iter(thread.values())).first.reserved:
            spans = [r[:2] for r in families([(i, a.first.piece, a.first.kind) for i, a in sorted(thread.items())])]
        else:
            runs = join_spans((i, i) for i in thread)
            spans = [
                s
                for a, b in runs
                for s in ([(a, b)] if b - a >= _LONG_RUN and not everything else [(i, i) for i in range(a, b + 1)])
            ]
        yield from (thread[first]._replace(last=thread[last].first) for first, last in spans)


def _label(answer: _Answer) -> str:
    first, last = answer.first.token_id, answer.last.token_id
    return _NO_ID if first is None or last is None else span_label(first, last)


def _line(screen: Screen, label: str, answer: _Answer) -> list[Cell]:
    first, text = answer.first, ""
    if answer.size == 1 and first.text != first.piece:
        text = "(not UTF-8)" if first.text is None else visible(first.text)
    piece = Text(ends(first.piece, answer.last.piece, answer.size), "bold" if first.reserved else "")
    return [label, piece, text, word(first.kind), ", ".join(first.roles), screen.names(answer.models)]


def _lines(screen: Screen, answers: Sequence[_Answer]) -> Iterator[list[Cell]]:
    for label, group in groupby(answers, _label):
        same_ids = list(group)
        shown = same_ids if screen.everything or label == _NO_ID else same_ids[:_ANSWERS_TO_AN_ID]
        yield from (_line(screen, "" if at else label, answer) for at, answer in enumerate(shown))
        if left := sum(len(answer.models) for answer in same_ids[len(shown) :]):
            yield ["", "…", "", "", "", f"{counted(left, 'more model')} (--all)"]


def token_table(screen: Screen, rows: Sequence[TokenRow], nothing: str = "No model has this token.") -> None:
    answers = sorted(
        _folded(_agreeing(rows), screen.everything),
        key=lambda a: (
            not a.first.reserved,
            a.first.token_id is None,
            a.first.token_id,
            a.size,
            -len(a.models),
            a.models,
        ),
    )
    if answers:
        screen.table(["id", "token", "text", "kind", "roles", "models"], _lines(screen, answers), right=["id"])
    else:
        screen.say(nothing)


def id_table(screen: Screen, rows: Sequence[TokenRow], unlisted: Unlisted, *, reserved: bool, several: bool) -> None:
    token_table(
        screen, rows, f"No model {'reserves' if reserved else 'lists'} {'these ids' if several else 'this id'}."
    )
    some = " for some of these ids" * several
    reasons = {
        "Unassigned{} in {}": unlisted.unassigned,
        "Past the end{} of {}": unlisted.beyond,
        "Unknown{} in {} (partial, or with tokens in code)": unlisted.unknown,
    }
    if rows and any(reasons.values()):
        screen.say()
    for reason, names in reasons.items():
        if names:
            screen.say(f"{reason.format(some, counted(len(names), 'model'))}: {screen.names(names)}", "dim")
