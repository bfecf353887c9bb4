"""Who has an id, and who has a token."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterable

from sqlalchemy import ColumnElement, Connection, Table, func, select

from catalog.errors import UsageError
from catalog.records import TokenRow, Unlisted
from catalog.reports.selecting import among, matching, storable
from catalog.store import schema, views
from catalog.store.connection import driver_of
from catalog.vocabulary.limits import MAX_ID
from catalog.vocabulary.ranges import Span, join_spans, span_label

log = logging.getLogger(__name__)

_NUMBER = r"\d{1,3}(?:,\d{3}){1,5}|\d{1,20}"
_SPAN = re.compile(rf"({_NUMBER})(?:(?:-|–|\.\.)({_NUMBER}))?", re.ASCII)
_NARROW_SPAN = 4096


def _span(wanted: int | str | range, quietly: bool) -> Span:
    if isinstance(wanted, range):
        if wanted.step != 1 or not wanted:
            raise UsageError(f"{wanted} is not a span of ids; give a range that counts up by one")
        wanted = f"{wanted[0]}-{wanted[-1]}"
    found = _SPAN.fullmatch(str(wanted).strip())
    if found is None:
        raise UsageError(f"{wanted!r} is not an id; write 32000, 128,000 or 32000-32010, with a space between several")
    first, last = (int(number.replace(",", "")) for number in (found[1], found[2] or found[1]))
    if not first <= last <= MAX_ID:
        raise UsageError(f"{wanted!r} is not a span of ids; they run upwards, from 0 to {MAX_ID:,}")
    if "," in found[0] and not quietly:
        log.info(
            "read %s as %s: a comma groups thousands, and a space separates ids", found[0], span_label(first, last)
        )
    return first, last


def parse_ids(ids: Iterable[int | str | range], *, quietly: bool = False) -> list[Span]:
    return join_spans(_span(wanted, quietly) for wanted in ids)


def _roles_of(connection: Connection, models: set[str], ids: set[int | None]) -> dict[object, set[str]]:
    """By model and id or, for a name without an id, by model and piece."""
    claims = views.roles.c
    query = select(claims.model, claims.token_id, claims.piece, claims.role).where(among(claims.model, models))
    if None not in ids:
        query = query.where(among(claims.token_id, ids))
    roles: dict[object, set[str]] = defaultdict(set)
    for model, token_id, piece, role in connection.execute(query):
        roles[model, piece if token_id is None else token_id].add(role)
    return roles


def token_rows(connection: Connection, *where: ColumnElement[bool]) -> list[TokenRow]:
    tokens = views.tokens.c
    query = select(*tokens["model", "token_id", "piece", "text", "kind", "reserved"]).where(*where)
    found = connection.execute(query.order_by(tokens.token_id.nulls_last(), tokens.model, tokens.piece)).all()
    roles = _roles_of(connection, {row.model for row in found}, {row.token_id for row in found})
    rows = []
    for model, token_id, piece, text, kind, reserved in found:
        own_roles = roles.get((model, piece if token_id is None else token_id), ())
        rows.append(TokenRow(model, token_id, piece, text, kind, reserved, tuple(sorted(own_roles))))
    return rows


def _in_models(connection: Connection, glob: str | None) -> list[ColumnElement[bool]]:
    if not glob:
        return []
    if not connection.scalar(select(schema.models.c.id).where(matching(schema.models.c.name, glob))):
        log.info("no model's name matches %r; `catalog models` lists them", glob)
    return [matching(views.tokens.c.model, glob)]


def by_id(connection: Connection, spans: list[Span], reserved: bool, glob: str | None) -> list[TokenRow]:
    tokens, where = views.tokens.c, _in_models(connection, glob)
    if reserved:
        where.append(tokens.reserved)
    rows = []
    for first, last in spans:
        # For a wide span, starting from the models beats the index of ids, and adding 0 keeps SQLite off it.
        token_id = tokens.token_id + 0 if last - first > _NARROW_SPAN and where else tokens.token_id
        rows += token_rows(connection, token_id.between(first, last), *where)
    return rows


def by_text(connection: Connection, text: str, regex: bool, glob: str | None) -> list[TokenRow]:
    tokens, where = views.tokens.c, _in_models(connection, glob)
    if storable(text) != text:
        raise UsageError(
            f"{storable(text)} is not UTF-8; find a token by its bytes with `catalog sql`, as in WHERE bytes = x'ff'"
        )
    if not regex:
        return token_rows(connection, (tokens.piece == text) | (tokens.text == text), *where)
    try:
        search = re.compile(text).search
    except re.error as error:
        raise UsageError(f"{text!r} is not a regular expression ({error}); correct it, or drop --regex") from None
    driver_of(connection).create_function(
        "is_found",
        2,
        lambda piece, text: bool(search(piece) or (text is not None and search(text))),
        deterministic=True,
    )
    # Each distinct token is tested once, however many models share it.
    stored = schema.block_tokens.c
    pieces = select(stored.piece).where(func.is_found(stored.piece, stored.text))
    return token_rows(connection, tokens.piece.in_(pieces), func.is_found(tokens.piece, tokens.text), *where)


def _covered(table: Table, owner: ColumnElement[bool], span: Span) -> ColumnElement[float]:
    """How many ids of the span lie in the owner's runs."""
    runs, (first, last) = table.c, span
    size = func.total(func.min(runs.last_id, last) - func.max(runs.first_id, first) + 1)
    return select(size).where(owner, runs.first_id <= last, runs.last_id >= first).scalar_subquery()


def unlisted(connection: Connection, spans: list[Span], glob: str | None) -> Unlisted:
    models, states = schema.models.c, schema.states.c
    unknown, unassigned, beyond = set[str](), set[str](), set[str]()
    for first, last in spans:
        query = select(
            models.name,
            states.partial + states.tokens_in_code,
            _covered(schema.ranges, schema.ranges.c.vocabulary_id == models.vocabulary_id, (first, last)),
            _covered(schema.unassigned, schema.unassigned.c.list_id == states.unassigned_id, (first, last)),
        ).select_from(schema.current)
        for name, is_open, with_token, without in connection.execute(query.where(matching(models.name, glob or "*"))):
            if without:
                unassigned.add(name)
            if with_token + without <= last - first:
                (unknown if is_open else beyond).add(name)
    return Unlisted(tuple(sorted(unknown)), tuple(sorted(unassigned)), tuple(sorted(beyond)))
