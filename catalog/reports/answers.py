"""The rows of `id` and `token`, with the models that agree joined. The work follows the distinct tokens."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, select

from catalog.records import TokenRow
from catalog.reports.roster import Roster
from catalog.reports.selecting import among
from catalog.store import schema
from catalog.vocabulary.ranges import Span, join_spans
from catalog.vocabulary.tokens import KINDS, RESERVED_KINDS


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


def _answers(connection: Connection, scope: Among, condition: ColumnElement[bool]) -> list[Answer]:
    roster, tokens = scope.roster, schema.block_tokens.c
    query = select(*tokens["block_id", "token_id", "piece", "text", "kind"]).where(condition)
    agreeing: dict[tuple[int | None, str, str | None, str, tuple[str, ...]], list[str]] = defaultdict(list)
    for block_id, token_id, piece, text, kind in connection.execute(query):
        if scope.reserved and KINDS[kind] not in RESERVED_KINDS:
            continue
        for layer in roster.layers_with.get(block_id, ()):
            for roles_id, holders in roster.holders[layer].items():
                if names := holders if scope.models is None else scope.models.intersection(holders):
                    roles = roster.roles[roles_id].get(piece if token_id is None else token_id, ())
                    agreeing[token_id, piece, text, KINDS[kind], roles] += names
    return [Answer(*token, sorted(names)) for token, names in agreeing.items()]


def at_ids(connection: Connection, scope: Among, ids: Collection[int]) -> list[Answer]:
    """By id, and then the reserved tokens and the commonest first."""
    found = _answers(connection, scope, among(schema.block_tokens.c.token_id, ids))
    return sorted(found, key=lambda a: (a.token_id, not a.reserved, -len(a.models), a.models[0]))


def with_text(connection: Connection, scope: Among, texts: Sequence[str]) -> list[Answer]:
    """The tokens that have one of these as their piece or their text, in the order of the texts."""
    tokens = schema.block_tokens.c
    found = _answers(connection, scope, tokens.piece.in_(texts) | tokens.text.in_(texts))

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
