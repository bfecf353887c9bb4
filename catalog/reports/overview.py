"""Everything that the offline report shows, with each distinct set of tokens held once."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection

from catalog.reports import selecting
from catalog.reports.conflicts import reserved_blocks
from catalog.reports.profiles import Profile, profiles
from catalog.reports.roster import Roster
from catalog.reports.scripts import scripts_of_layers
from catalog.reports.survey import Survey
from catalog.vocabulary.tokens import Token


class Overview(NamedTuple):
    survey: Survey
    profiles: list[Profile]
    reserved: dict[int, list[Token]]
    """By block."""
    scripts: dict[int, Counter[str]]
    """By layer of ordinary tokens."""


def overview(connection: Connection, names: Sequence[str]) -> Overview:
    roster = Roster(connection, selecting.named(connection, names))
    return Overview(
        Survey(connection, roster),
        profiles(connection, roster, list(roster.members)),
        reserved_blocks(connection, roster.layout),
        scripts_of_layers(connection, roster.layout.blocks.keys() - roster.layout.reserved),
    )
