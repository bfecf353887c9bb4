"""The rows of `id` and `token`, with the models that agree joined. The work follows the distinct tokens."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from sqlalchemy import Connection, select

from catalog.records import TokenRow
from catalog.reports.blocks import read_blocks
from catalog.reports.roster import Roster
from catalog.reports.selecting import among
from catalog.store import schema
from catalog.vocabulary.ranges import Span, join_spans
from catalog.vocabulary.tokens import KINDS, RESERVED_KINDS, text_of


class Answer(NamedTuple):
    """One token at one id, and the models that have it there with just these roles."""

    token_id: int | None
    piece: str
    text: str | None
    kind: str
    roles: tuple[str, ...]
    models: list[str]

    @property
    def reserved(self) -> bool:
        return self.kind in RESERVED_KINDS

    def rows(self) -> Iterator[TokenRow]:
        for model in self.models:
            yield TokenRow(model, self.token_id, self.piece, self.text, self.kind, self.reserved, self.roles)


class Among(NamedTuple):
    """Which tokens a question is about."""

    roster: Roster
    models: frozenset[str] | None = None
    """None means the whole roster."""
    reserved: bool = False

    def block_ids(self) -> set[int]:
        layout = self.roster.layout
        layers = set(layout.blocks) if self.models is None else {n for name in self.models for n in layout.layers[name]}
        if self.reserved:
            layers &= layout.reserved
        return {block_id for layer in layers for block_id in layout.blocks[layer]}


def _answers(scope: Among, tokens: Iterable[tuple[int, int | None, str, str | None, str]]) -> list[Answer]:
    """From (block, id, piece, text, kind)."""
    roster = scope.roster
    agreeing: dict[tuple[int | None, str, str | None, str, tuple[str, ...]], list[str]] = defaultdict(list)
    for block_id, token_id, piece, text, kind in tokens:
        if scope.reserved and kind not in RESERVED_KINDS:
            continue
        for layer in roster.layers_with.get(block_id, ()):
            for roles_id, holders in roster.holders[layer].items():
                if names := holders if scope.models is None else scope.models.intersection(holders):
                    roles = roster.roles[roles_id].get(piece if token_id is None else token_id, ())
                    agreeing[token_id, piece, text, kind, roles] += names
    return [Answer(*token, sorted(names)) for token, names in agreeing.items()]


def at_ids(connection: Connection, scope: Among, ids: Collection[int]) -> list[Answer]:
    """By id, and then the reserved tokens and the commonest first."""
    blocks = read_blocks(connection, scope.block_ids(), ids)
    found = _answers(scope, ((block, t.id, t.piece, text_of(t.data), t.kind) for block, own in blocks for t in own))
    return sorted(found, key=lambda a: (a.token_id, not a.reserved, -len(a.models), a.models[0]))


def with_text(connection: Connection, scope: Among, texts: Sequence[str]) -> list[Answer]:
    """The tokens that have one of these as their piece or their text, in the order of the texts."""
    tokens = schema.block_tokens.c
    query = select(*tokens["block_id", "token_id", "piece", "text", "kind"])
    rows = connection.execute(query.where(tokens.piece.in_(texts)).union(query.where(tokens.text.in_(texts))))
    found = _answers(
        scope, ((block, token_id, piece, text, KINDS[kind]) for block, token_id, piece, text, kind in rows)
    )

    def place(answer: Answer) -> int:
        return texts.index(answer.text if answer.text in texts else answer.piece)

    return sorted(found, key=lambda a: (place(a), a.token_id is None, -len(a.models), a.token_id, a.models[0]))


def listed_spans(connection: Connection, scope: Among, spans: Sequence[Span]) -> list[Span]:
    """The parts of the spans in which some model has a token."""
    members, runs = scope.roster.members, schema.ranges.c
    vocabularies = {members[name].vocabulary_id for name in (members if scope.models is None else scope.models)}
    query = select(runs.first_id, runs.last_id).distinct().where(among(runs.vocabulary_id, vocabularies))
    if scope.reserved:
        query = query.where(runs.kind.in_(RESERVED_KINDS))
    listed = join_spans((first, last) for first, last in connection.execute(query))
    overlaps = ((max(first, start), min(last, end)) for first, last in spans for start, end in listed)
    return [(first, last) for first, last in overlaps if first <= last]
