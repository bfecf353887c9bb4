"""Who has an id, and who has a token."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterable

from sqlalchemy import ColumnElement, Connection, Integer, column, func, select, table

from catalog.errors import UsageError
from catalog.records import TokenRow, Unlisted
from catalog.reports.views import among, matching
from catalog.store import schema
from catalog.store.connection import driver_of
from catalog.vocabulary.limits import MAX_ID
from catalog.vocabulary.ranges import Span, join_spans, span_label

log = logging.getLogger(__name__)

_NUMBER = r"\d{1,3}(?:,\d{3}){1,5}|\d{1,20}"
_SPAN = re.compile(rf"({_NUMBER})(?:(?:-|–|\.\.)({_NUMBER}))?", re.ASCII)
_TOKENS = table("tokens", *map(column, ("model", "token_id", "piece", "text", "kind", "reserved")))
_ROLES = table("roles", *map(column, ("model", "token_id", "piece", "role")))
_NARROW = 4096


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


def token_rows(connection: Connection, *where: ColumnElement[bool]) -> list[TokenRow]:
    found = connection.execute(
        select(_TOKENS).where(*where).order_by(column("token_id").nulls_last(), "model", "piece")
    ).all()
    claims = select(_ROLES).where(among(_ROLES.c.model, {row[0] for row in found}))
    ids = {row[1] for row in found}
    roles: dict[object, set[str]] = defaultdict(set)
    for model, token_id, piece, role in connection.execute(
        claims if None in ids else claims.where(among(_ROLES.c.token_id, ids))
    ):
        roles[model, piece if token_id is None else token_id].add(role)
    return [
        TokenRow(
            model,
            i,
            piece,
            text,
            kind,
            bool(reserved),
            tuple(sorted(roles.get((model, piece if i is None else i), ()))),
        )
        for model, i, piece, text, kind, reserved in found
    ]


def _in_models(connection: Connection, glob: str | None) -> list[ColumnElement[bool]]:
    if glob and not connection.scalar(select(schema.models.c.id).where(matching(schema.models.c.name, glob))):
        log.info("no model's name matches %r; `catalog models` lists them", glob)
    return [matching(column("model"), glob)] if glob else []


def by_id(connection: Connection, spans: list[Span], reserved: bool, glob: str | None) -> list[TokenRow]:
    where = _in_models(connection, glob) + [column("reserved") == 1] * reserved
    token_id = column("token_id", Integer)
    # For a wide span, starting from the models beats the index of ids, and adding 0 keeps SQLite off it.
    keys = [token_id + 0 if last - first > _NARROW and where else token_id for first, last in spans]
    return [
        row for key, span in zip(keys, spans, strict=True) for row in token_rows(connection, key.between(*span), *where)
    ]


def by_text(connection: Connection, text: str, regex: bool, glob: str | None) -> list[TokenRow]:
    where = _in_models(connection, glob)
    if not regex:
        return token_rows(connection, (column("piece") == text) | (column("text") == text), *where)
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
    tokens = schema.block_tokens.c
    pieces = select(tokens.piece).where(func.is_found(tokens.piece, tokens.text))
    return token_rows(connection, column("piece").in_(pieces), func.is_found(column("piece"), column("text")), *where)


def unlisted(connection: Connection, spans: list[Span], glob: str | None) -> Unlisted:
    models, ranges, holes = schema.models.c, schema.ranges.c, schema.unassigned.c
    unknown, unassigned, beyond = set[str](), set[str](), set[str]()
    for first, last in spans:
        listed, vacant = (
            select(func.total(func.min(c.last_id, last) - func.max(c.first_id, first) + 1))
            .where(owner, c.first_id <= last, c.last_id >= first)
            .scalar_subquery()
            for c, owner in (
                (ranges, ranges.vocabulary_id == models.vocabulary_id),
                (holes, holes.model_id == models.id),
            )
        )
        query = select(models.name, models.partial + models.tokens_in_code, listed, vacant)
        for name, is_open, with_token, without in connection.execute(query.where(matching(models.name, glob or "*"))):
            if without:
                unassigned.add(name)
            if with_token + without <= last - first:
                (unknown if is_open else beyond).add(name)
    return Unlisted(tuple(sorted(unknown)), tuple(sorted(unassigned)), tuple(sorted(beyond)))
