"""A TARGET is `hf://...`, else an existing path, else a stored model's name."""

import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING

from sqlalchemy import select

from catalog.errors import SourceError, StoreError, UsageError
from catalog.records import FindingRow
from catalog.reports import views
from catalog.reports.target import Target
from catalog.store.database import Database
from catalog.store.schema import models

if TYPE_CHECKING:
    from catalog.sync.reading import Read

log = logging.getLogger(__name__)


def _exists(path: str) -> bool:
    return os.path.exists(path)  # noqa: PTH110 - Path.exists raises on a name that is too long


def _choice(target: str) -> tuple[str, str | None]:
    """`PLACE#NAME` is one of the models in a place."""
    place, _, chosen = target.rpartition("#")
    return (place, chosen) if place and chosen and not _exists(target) else (target, None)


class Targets(ExitStack):
    """Resolves targets for one question. Files go through the same ingest, into a temporary catalog."""

    def __init__(self, database: Database) -> None:
        super().__init__()
        self._database = database
        self._scratch = self.enter_context(closing(Database(None)))
        self.failures: list[str] = []
        """Why some of the files that `findings` was given could not be read."""

    def _is_files(self, target: str) -> bool:
        if target.startswith("hf://"):
            return True
        if not _exists(_choice(target)[0]):
            return False
        try:
            with self._database.reading() as connection:
                if connection.scalar(select(models.c.id).where(models.c.name == target)):
                    log.info("%s is both a path and a stored model; reading the path", target)
        except StoreError:
            pass  # Files need no catalog.
        return True

    def _stored(self, target: str, *, globs: bool) -> list[Target]:
        if not self._database.exists():
            raise UsageError(
                f"{target}: no such file or folder, and no catalog at {self._database.path} to look the name up in"
            )
        connection = self.enter_context(self._database.reading())
        return [Target(connection, name) for name in views.named(connection, [target], globs=globs)]

    def _read(self, targets: Sequence[str], *, one_model: bool = False) -> Iterator["Read"]:
        places: dict[str | None, list[str]] = {}
        for place, chosen in map(_choice, targets):
            places.setdefault(chosen, []).append(place)
        for chosen, sources in places.items():
            names = []
            for read in self._read_all(sources, one_model and chosen is None):
                names.append(read.identity.name)
                if chosen in (None, read.identity.name):
                    yield read
            if chosen and chosen not in names:
                self.failures.append(f"{sources[0]} holds no model {chosen!r}; choose from {', '.join(sorted(names))}")

    def _read_all(self, sources: Sequence[str], one_model: bool) -> Iterator["Read"]:
        from catalog.assemble.members import Failure
        from catalog.assemble.options import Options
        from catalog.sync.plan import plan
        from catalog.sync.reading import Read, read_units

        for event in read_units(plan(sources, Options(), one_model=one_model), Options()):
            if isinstance(event, Failure):
                self.failures.append(event.message)
            elif isinstance(event, Read):
                yield event

    def _in_scratch(self, read: "Read") -> Target:
        from catalog.store.writer import store_model

        connection = self._scratch.writer(create=True)
        name = read.identity.name
        # Two targets can have one name, such as old/model and new/model.
        if connection.scalar(select(models.c.id).where(models.c.name == name)):
            name = f"{read.identity.origin}{':' * bool(read.identity.part)}{read.identity.part}"
        if read.model and not connection.scalar(select(models.c.id).where(models.c.name == name)):
            store_model(connection, read.identity._replace(name=name), read.model, None)
        return Target(connection, name)

    def raise_failures(self) -> None:
        if self.failures:
            raise SourceError("\n".join(self.failures))

    def _split(self, targets: Sequence[str]) -> tuple[list[Target], list[str]]:
        """The stored models, and the targets that are files. Those are read together, as `ingest` reads them."""
        files = [target for target in targets if self._is_files(target)]
        return [model for target in targets if target not in files for model in self._stored(target, globs=True)], files

    def every(self, targets: Sequence[str]) -> list[Target]:
        stored, files = self._split(targets)
        found = stored + [self._in_scratch(read) for read in self._read(files)]
        self.raise_failures()
        return found

    def one(self, target: str) -> Target:
        if not self._is_files(target):
            return self._stored(target, globs=False)[0]
        first, names = None, []
        for read in self._read([target], one_model=True):
            first = first or read
            names.append(read.identity.name)
        self.raise_failures()
        if first is None or len(names) > 1:
            raise UsageError(
                f"{target} holds {len(names)} models: {', '.join(sorted(names))}; "
                f"choose one, as in '{target}#{names[0]}'"
            )
        return self._in_scratch(first)

    def findings(self, targets: Sequence[str]) -> list[list[FindingRow]]:
        """Of each model. Findings come with the reading, so files need no temporary catalog."""
        stored, files = self._split(targets)
        read = [(read.identity.name, read.model.findings) for read in self._read(files) if read.model]
        read.sort(key=lambda entry: entry[0])
        return [model.findings for model in stored] + [
            [FindingRow(name, *f[:6]) for f in found] for name, found in read
        ]
