"""Reading units of work into models, skipping those that are stored as they stand."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Protocol

from catalog.assemble.assemble import assemble
from catalog.assemble.grouping import groups_in
from catalog.assemble.members import Failure, MemberReader
from catalog.assemble.model import Model
from catalog.assemble.options import Options
from catalog.checks.rendering import Renderer
from catalog.errors import CatalogError, FormatError
from catalog.formats.presets import preset_named
from catalog.sources.files import Folder
from catalog.store.identity import Identity
from catalog.sync.plan import stamp_of


@dataclass(frozen=True)
class Read:
    identity: Identity
    model: Model | None
    """None if its files, options and rules are all as stored."""


@dataclass(frozen=True)
class Untouched:
    """A stored model whose files were not even opened."""

    name: str


@dataclass(frozen=True)
class UnitDone:
    stamp: bytes | None
    """To be kept with the unit's models, if they were read and all were stored."""


Event = Failure | Read | Untouched | UnitDone


class Stored(Protocol):
    def names_stamped(self, stamp: bytes, name: str | None) -> list[str]: ...
    def is_current(self, identity: Identity) -> bool: ...


class _Reading:
    def __init__(self, options: Options, stored: Stored | None) -> None:
        self.options, self.stored = options, stored
        self.reader, self.renderer = MemberReader(options), Renderer()
        if options.preset:
            preset_named(options.preset)

    def close(self) -> None:
        self.renderer.close()

    def unit(self, unit: Folder) -> Iterator[Event]:
        stamp = stamp_of(unit, self.options)
        if stamp and self.stored and (names := self.stored.names_stamped(stamp, self.options.name)):
            yield from map(Untouched, names)
            stamp = None
        else:
            yield from self._models(unit)
        yield UnitDone(stamp)

    def _models(self, unit: Folder) -> Iterator[Event]:
        for group in groups_in(unit, self.options, self.reader):
            if isinstance(group, Failure):
                yield group
                continue
            files = sorted((m.name, m.source.path, m.source.sha256, m.source.size) for m in group.members)
            digest = self.options.digest((files, [file.origin for file in group.pointers]))
            identity = Identity(
                group.full_name, bool(self.options.name), group.origin, group.part, group.revision, digest
            )
            try:
                current = self.stored and self.stored.is_current(identity)
                yield Read(identity, None if current else assemble(group, self.options, self.renderer))
            except FormatError as error:
                yield Failure(identity.name, f"{group.origin}: {error}")
            except CatalogError as error:
                yield Failure(identity.name, str(error))


def read_units(
    sources: Sequence[list[Folder]], options: Options, stored: Stored | None = None
) -> Generator[Event, None, None]:
    with closing(_Reading(options, stored)) as reading:
        for units in sources:
            found = False
            for unit in units:
                for event in reading.unit(unit):
                    found |= not isinstance(event, UnitDone)
                    yield event
            if not found:
                top = next((unit for unit in units if unit.top), units[0])
                yield Failure(
                    top.name, f"{top.origin}: no vocabulary was found here; name a file to hear why it is not one"
                )
                yield UnitDone(None)
