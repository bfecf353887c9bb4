"""The tables of the questions across models."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby, islice

from rich.text import Text

from catalog.output.folding import ends, summary
from catalog.output.screen import Cell, Screen, number, word
from catalog.output.visible import DIGEST_SHOWN, counted, visible
from catalog.records import CompatRow, ConflictRow, DiffRow, FreeRow, RemapRow, SimilarRow
from catalog.vocabulary.ranges import span_label

_SIDES_OF_A_CONFLICT = 12
_SPELLED_OUT = 8
_LINES_OF_A_CHANGE = 15


def _conflict_runs(rows: Sequence[ConflictRow]) -> Iterator[list[list[ConflictRow]]]:
    """Consecutive ids that the same models reserve, each id as its rows."""
    run: list[list[ConflictRow]] = []
    parties: list[str] = []
    for token_id, group in groupby(rows, lambda row: row.token_id):
        at_id = list(group)
        models = [row.model for row in at_id]
        if run and (token_id != run[-1][0].token_id + 1 or models != parties):
            yield run
            run = []
        run.append(at_id)
        parties = models
    if run:
        yield run


def conflicts_table(screen: Screen, rows: Sequence[ConflictRow]) -> None:
    def lines() -> Iterator[list[Cell]]:
        for run in _conflict_runs(rows):
            alike: dict[tuple[str, ...], list[Sequence[ConflictRow]]] = defaultdict(list)
            for own in zip(*run, strict=True):
                alike[tuple(row.piece for row in own)].append(own)
            sides = sorted(alike.values(), key=len, reverse=True)
            shown = sides if screen.everything else sides[:_SIDES_OF_A_CONFLICT]
            for at, side in enumerate(shown):
                ids = "" if at else span_label(run[0][0].token_id, run[-1][0].token_id)
                tokens = summary([(row.token_id, row.piece, row.kind) for row in side[0]], 4)
                yield [ids, screen.names([own[0].model for own in side]), Text(tokens, "bold")]
            if len(shown) < len(sides):
                yield ["", f"{counted(sum(map(len, sides[len(shown) :])), 'more model')} (--all)", ""]

    if rows:
        screen.table(["ids", "models", "reserved for"], lines(), right=["ids"])
    ids = len({row.token_id for row in rows})
    screen.say(
        f"{counted(ids, 'id')} in conflict." if ids else "No id is reserved for different tokens.", "dim" * bool(ids)
    )


def free_table(screen: Screen, rows: Sequence[FreeRow]) -> None:
    if not rows:
        screen.say("No id is known to be free.")
        return
    lines = ([span_label(r.first_id, r.last_id), number(r.size), "needed" * r.needs_resize, r.why] for r in rows)
    screen.table(["ids", "size", "resize", "why"], lines, right=["ids", "size"])
    screen.say(f"{counted(sum(row.size for row in rows), 'free id')}.", "dim")


def _follows(before: DiffRow, row: DiffRow) -> bool:
    steps = [
        None if old is None or new is None else new - old
        for old, new in ((before.id_a, row.id_a), (before.id_b, row.id_b))
    ]
    same_shape = (before.id_a is None, before.id_b is None) == (row.id_a is None, row.id_b is None)
    return (
        same_shape and set(steps) <= {None, 1} and (row.change != "retyped" or (before.a, before.b) == (row.a, row.b))
    )


def _diff_runs(rows: Sequence[DiffRow]) -> Iterator[list[DiffRow]]:
    run: list[DiffRow] = []
    for row in rows:
        if run and not _follows(run[-1], row):
            yield run
            run = []
        run.append(row)
    yield run


def _id_span(run: Sequence[DiffRow], side: str) -> str:
    ids = [i for row in run if (i := getattr(row, side)) is not None]
    return span_label(min(ids), max(ids)) if ids else ""


def _pieces(run: Sequence[DiffRow], side: str) -> str:
    pieces = [getattr(row, side) for row in run]
    return ", ".join(map(visible, pieces)) if len(run) <= _SPELLED_OUT else ends(pieces[0], pieces[-1], len(run))


def _token_change(label: str, run: Sequence[DiffRow]) -> list[Cell]:
    first = run[0]
    if first.change == "retyped":
        what = f"from {first.a} to {first.b}: {_pieces(run, 'subject')}"
    elif first.change == "renamed":
        what = f"from {_pieces(run, 'a')} to {_pieces(run, 'b')}"
    else:
        what = _pieces(run, "b" if first.a is None else "a")
    count = f"{counted(len(run), 'padding token' if first.padding else 'token')} {first.change}"
    return [
        word(label),
        _id_span(run, "id_a"),
        _id_span(run, "id_b"),
        f"{count}{' ' if what.startswith('from ') and first.change in ('retyped', 'renamed') else ': '}{what}",
    ]


def _setting_change(row: DiffRow) -> list[Cell]:
    def value(text: str | None, token_id: int | None) -> str:
        if text is None:
            return "none" if token_id is None else f"id {token_id}"
        return text[:DIGEST_SHOWN] if (row.subject or "").endswith("_digest") else visible(text)

    what = f"{(row.subject or '').removesuffix('_digest')}: from {value(row.a, row.id_a)} to {value(row.b, row.id_b)}"
    return [row.change, _id_span([row], "id_a"), _id_span([row], "id_b"), what]


def _change_lines(screen: Screen, label: str, rows: list[DiffRow]) -> Iterator[list[Cell]]:
    if label in ("role", "property"):
        yield from map(_setting_change, rows)
        return
    runs = list(islice(_diff_runs(rows), None if screen.everything else _LINES_OF_A_CHANGE + 1))
    # A few stray tokens do not break up a block that shifted.
    if label == "moved" and not screen.everything and 1 < len(runs) <= _LINES_OF_A_CHANGE < len(rows) / len(runs):
        shifts = {(run[0].id_b or 0) - (run[0].id_a or 0) for run in runs}
        if max(shifts) - min(shifts) < len(runs) * 2:
            by = " to ".join(dict.fromkeys(f"{shift:+,}" for shift in (min(shifts), max(shifts))))
            yield [
                label,
                _id_span(rows, "id_a"),
                _id_span(rows, "id_b"),
                f"{counted(len(rows), 'token')} moved, by {by}: {_pieces(rows, 'a')}",
            ]
            return
    shown = runs if screen.everything else runs[:_LINES_OF_A_CHANGE]
    yield from (_token_change(label, run) for run in shown)
    if left := len(rows) - sum(map(len, shown)):
        yield [word(label), "", "", Text(f"… and {left:,} more (--all)", "dim")]


def diff_table(screen: Screen, rows: Sequence[DiffRow]) -> None:
    by_label: dict[str, list[DiffRow]] = defaultdict(list)
    for row in rows:
        by_label["padding" if row.padding else row.change].append(row)
    if rows:
        lines = (line for label, own in by_label.items() for line in _change_lines(screen, label, own))
        screen.table(["change", "id in A", "id in B", "what"], lines, right=["id in A", "id in B"])
    if by_label.keys() - {"padding"}:
        screen.say(f"In all: {', '.join(f'{len(own):,} {label}' for label, own in by_label.items())}.", "dim")
    else:
        screen.say("No difference but a converter's padding." if rows else "No difference.")


def remap_table(screen: Screen, rows: Sequence[RemapRow]) -> None:
    def lines() -> Iterator[list[Cell]]:
        for _, group in groupby(
            enumerate(rows), lambda e: (e[1].id_a - e[0], None if e[1].id_b is None else e[1].id_b - e[0])
        ):
            first, *rest = (row for _, row in group)
            last = rest[-1] if rest else first
            to = "none" if first.id_b is None else span_label(first.id_b, last.id_b or 0)
            yield [span_label(first.id_a, last.id_a), to, Text(ends(first.piece, last.piece, len(rest) + 1), "bold")]

    screen.table(["id in A", "id in B", "token"], lines(), right=["id in A", "id in B"], sparse=False)


def compat_table(screen: Screen, rows: Sequence[CompatRow]) -> None:
    screen.table(["use", "verdict", "reason"], ([row.use, word(row.verdict), row.reason] for row in rows))


def similar_table(screen: Screen, rows: Sequence[SimilarRow], model: str) -> None:
    alike: dict[tuple[str, int, int], list[str]] = defaultdict(list)
    for row in rows:
        alike[row.relation, row.same_id, row.shared].append(row.model)
    lines = (
        [relation, screen.names(names), number(same), number(shared)]
        for (relation, same, shared), names in alike.items()
    )
    if rows:
        screen.table([model, "models", "same id", "shared"], lines, right=["same id", "shared"])
    else:
        screen.say("No other model shares a token with it.")
