"""A TARGET is `hf://...`, else an existing path, else a stored model's name."""

import logging
import os
from collections.abc import Iterator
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
    from catalog.ingest.reading import Read

log = logging.getLogger(__name__)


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
        if not os.path.exists(target):  # noqa: PTH110 - Path.exists raises on a name that is too long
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

    def _read(self, target: str, *, one_model: bool) -> Iterator["Read"]:
        from catalog.ingest.members import Failure
        from catalog.ingest.options import Options
        from catalog.ingest.plan import plan
        from catalog.ingest.reading import Read, read_units

        for event in read_units(plan([target], Options(), one_model=one_model), Options()):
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

    def every(self, target: str) -> list[Target]:
        if not self._is_files(target):
            return self._stored(target, globs=True)
        found = [self._in_scratch(read) for read in self._read(target, one_model=False)]
        self.raise_failures()
        return found

    def one(self, target: str) -> Target:
        if not self._is_files(target):
            return self._stored(target, globs=False)[0]
        first, names = None, []
        for read in self._read(target, one_model=True):
            first = first or read
            names.append(read.identity.name)
        self.raise_failures()
        if first is None or len(names) > 1:
            raise UsageError(
                f"{target} holds {len(names)} models: {', '.join(sorted(names))}; "
                "give the path of one, or ingest them and use its name"
            )
        return self._in_scratch(first)

    def findings(self, target: str) -> dict[str, list[FindingRow]]:
        """By model. Findings come with the reading, so files need no temporary catalog."""
        if not self._is_files(target):
            return {found.name: found.findings for found in self._stored(target, globs=True)}
        return {
            read.identity.name: [FindingRow(read.identity.name, *finding) for finding in read.model.findings]
            for read in self._read(target, one_model=False)
            if read.model
        }
