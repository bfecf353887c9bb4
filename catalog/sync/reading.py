"""Reading the files of one unit into models. It touches no database, so it can run in any worker."""

import json
from collections.abc import Iterator
from typing import NamedTuple

from catalog.assemble.assemble import assemble
from catalog.assemble.grouping import groups_in
from catalog.assemble.members import Failure, Group, MemberReader
from catalog.assemble.model import Model
from catalog.assemble.options import Options
from catalog.checks.rendering import Renderer
from catalog.errors import CatalogError, FormatError
from catalog.formats.presets import preset_named
from catalog.sources.files import Folder
from catalog.store.identity import Identity
from catalog.store.packing import PackedModel, Packer


class Read(NamedTuple):
    identity: Identity
    model: Model


class Packed(NamedTuple):
    identity: Identity
    model: PackedModel


class UnitReader:
    """Remembers the bases and templates that it has met, for the fine-tunes that follow."""

    def __init__(self, options: Options) -> None:
        if options.preset:
            preset_named(options.preset)
        self._options = options
        self._members, self._renderer = MemberReader(options), Renderer()

    def close(self) -> None:
        self._renderer.close()

    def read(self, folder: Folder) -> Iterator[Read | Failure]:
        for group in groups_in(folder, self._options, self._members):
            if isinstance(group, Failure):
                yield group
                continue
            identity = Identity(
                name=group.full_name,
                named=bool(self._options.name),
                origin=group.origin,
                part=group.part,
                commit=group.revision,
                places=json.dumps(_places(folder, group)),
                options=self._options.as_json(),
                cached_at=folder.cached_at,
            )
            try:
                yield Read(identity, assemble(group, self._options, self._renderer))
            except FormatError as error:
                yield Failure(identity.name, f"{group.origin}: {error}")
            except CatalogError as error:
                yield Failure(identity.name, str(error))

    def read_packed(self, folder: Folder, packer: Packer) -> Iterator[Packed | Failure]:
        for found in self.read(folder):
            if isinstance(found, Failure):
                yield found
            else:
                yield Packed(found.identity, packer.pack(found.model, found.identity.origin))


def _places(folder: Folder, group: Group) -> list[str]:
    """Of many loose files that were given together, each model keeps only its own."""
    own = {member.source.path for member in group.members} | {file.origin for file in group.pointers}
    others = {file.origin for file in folder.files if file.given} - own
    return [place for place in folder.places if place not in others]
