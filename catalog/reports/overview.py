"""Everything that the offline report shows, with each distinct set of tokens held once."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection, select

from catalog.reports import selecting
from catalog.reports.conflicts import reserved_blocks
from catalog.reports.profiles import Profile, profiles
from catalog.reports.roster import Roster
from catalog.reports.scripts import scripts_of_layers
from catalog.reports.selecting import among
from catalog.reports.survey import Survey
from catalog.store import schema
from catalog.vocabulary.tokens import Token

RolesByToken = dict[int | str | None, tuple[str, ...]]
"""By id or, for a name without an id, by piece."""


class Overview(NamedTuple):
    survey: Survey
    profiles: list[Profile]
    roles: dict[int | None, RolesByToken]
    """By list of roles."""
    reserved: dict[int, list[Token]]
    """By block."""
    scripts: dict[int, Counter[str]]
    """By layer of ordinary tokens."""


def _roles(connection: Connection, list_ids: set[int | None]) -> dict[int | None, RolesByToken]:
    claims = schema.roles.c
    query = select(*claims["list_id", "token_id", "piece", "role"]).where(among(claims.list_id, list_ids))
    found: dict[int | None, RolesByToken] = {list_id: {} for list_id in list_ids}
    for list_id, token_id, piece, role in connection.execute(query.distinct().order_by(claims.role)):
        own, token = found[list_id], piece if token_id is None else token_id
        if role not in own.get(token, ()):
            own[token] = (*own.get(token, ()), role)
    return found


def overview(connection: Connection, names: Sequence[str]) -> Overview:
    roster = Roster(connection, selecting.named(connection, names))
    return Overview(
        Survey(connection, roster),
        profiles(connection, roster, list(roster.members)),
        _roles(connection, {member.roles_id for member in roster.members.values()}),
        reserved_blocks(connection, roster.layout),
        scripts_of_layers(connection, roster.layout.blocks.keys() - roster.layout.reserved),
    )
