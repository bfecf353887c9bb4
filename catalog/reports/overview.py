"""Everything that the offline report shows, with each distinct set of tokens held once."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection

from catalog.reports import selecting
from catalog.reports.blocks import read_blocks
from catalog.reports.conflicts import reserved_blocks
from catalog.reports.profiles import Profile, profiles
from catalog.reports.roster import Roster
from catalog.reports.scripts import scripts_of_block
from catalog.reports.survey import Survey
from catalog.vocabulary.tokens import Token


class Overview(NamedTuple):
    survey: Survey
    profiles: list[Profile]
    reserved: dict[int, list[Token]]
    """By block."""
    scripts: dict[int, Counter[str]]
    """By layer of ordinary tokens."""


def _scripts(connection: Connection, roster: Roster) -> dict[int, Counter[str]]:
    found: dict[int, Counter[str]] = {}
    for block_id, tokens in read_blocks(connection, roster.layout.block_ids(reserved=False)):
        counts = scripts_of_block(tokens)
        for layer in roster.layers_with[block_id]:
            found.setdefault(layer, Counter()).update(counts)
    return found


def overview(connection: Connection, names: Sequence[str]) -> Overview:
    roster = Roster(connection, selecting.named(connection, names))
    return Overview(
        Survey(connection, roster),
        profiles(connection, roster, list(roster.members)),
        reserved_blocks(connection, roster.layout),
        _scripts(connection, roster),
    )
