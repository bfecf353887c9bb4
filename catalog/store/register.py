"""Which stored model an ingest is about: the rules of names and origins."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, or_, select

from catalog.errors import UsageError
from catalog.store.identity import Identity
from catalog.store.schema import models, vocabularies


class Entry(NamedTuple):
    id: int
    name: str
    origin: str
    part: str
    vocabulary_id: int
    format: str
    input_digest: bytes
    stamp: bytes | None
    stamp_count: int | None
    token_count: int


_ENTRIES = select(*(models.c[name] for name in Entry._fields[:-1]), vocabularies.c.token_count).join_from(
    models, vocabularies
)
_CONCERNED = _ENTRIES.where(or_(models.c.origin == bindparam("origin"), models.c.name == bindparam("name")))


def entries_about(connection: Connection, identity: Identity) -> list[Entry]:
    return [
        Entry._make(row) for row in connection.execute(_CONCERNED, {"origin": identity.origin, "name": identity.name})
    ]


def _own_entry(entries: Iterable[Entry], identity: Identity) -> Entry | None:
    """The same origin keeps its model, even a renamed one, unless --name asks for another."""
    own = sorted(entry for entry in entries if (entry.origin, entry.part) == (identity.origin, identity.part))
    return next((entry for entry in own if entry.name == identity.name), None if identity.named or not own else own[0])


def entry_for(entries: Sequence[Entry], identity: Identity, replace: bool) -> Entry | None:
    """The stored model that this one updates, if any."""
    if own := _own_entry(entries, identity):
        return own
    namesake = next((entry for entry in entries if entry.name == identity.name), None)
    if namesake and not replace:
        raise UsageError(
            f"{identity.origin}: the name {identity.name!r} belongs to the model from {namesake.origin}; "
            "choose another with --name, or take it over with --replace"
        )
    return namesake


class Register:
    """The stored models as they were when an ingest began."""

    def __init__(self, connection: Connection | None) -> None:
        self.by_name = {row.name: Entry._make(row) for row in (connection.execute(_ENTRIES) if connection else ())}
        self._by_origin: dict[str, list[Entry]] = defaultdict(list)
        self._by_stamp: dict[bytes | None, list[Entry]] = defaultdict(list)
        for entry in self.by_name.values():
            self._by_origin[entry.origin].append(entry)
            self._by_stamp[entry.stamp].append(entry)

    def about(self, identity: Identity) -> list[Entry]:
        return [*self._by_origin.get(identity.origin, ()), *filter(None, [self.by_name.get(identity.name)])]

    def names_stamped(self, stamp: bytes, name: str | None) -> list[str]:
        """The models of a unit whose files are untouched, if all of them are still here."""
        entries = self._by_stamp.get(stamp, [])
        as_asked = name is None or all(
            entry.name == (f"{name}:{entry.part}" if entry.part else name) for entry in entries
        )
        return (
            [entry.name for entry in entries] if entries and entries[0].stamp_count == len(entries) and as_asked else []
        )

    def is_current(self, identity: Identity) -> bool:
        entry = _own_entry(self.about(identity), identity)
        return entry is not None and entry.input_digest == identity.input_digest
