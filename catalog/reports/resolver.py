"""From a TARGET to models. A TARGET is `hf://...`, else an existing path, else a stored model's name."""

import errno
import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from functools import cached_property
from typing import TYPE_CHECKING

from sqlalchemy import Connection, select

from catalog.assemble.options import Options
from catalog.errors import SourceError, StoreError, UsageError
from catalog.records import FindingRow
from catalog.reports.selecting import named, storable
from catalog.reports.target import Target
from catalog.reports.tokenizers import StoredTokenizer, TokenizerTables
from catalog.store.database import Database
from catalog.store.packing import Packer
from catalog.store.schema import models
from catalog.store.temporary import temporary_catalog
from catalog.store.writer import Writer

if TYPE_CHECKING:
    from catalog.sync.reading import Read

log = logging.getLogger(__name__)


def _exists(path: str) -> bool:
    return os.path.exists(path)  # noqa: PTH110 - Path.exists raises on a name that is too long


def _is_out_of_reach(path: str) -> bool:
    """It lies in a folder that cannot be read, or is a link that loops."""
    try:
        os.stat(path)  # noqa: PTH116
    except (OSError, ValueError) as error:
        return getattr(error, "errno", None) in (errno.EACCES, errno.ELOOP)
    return False


def _place_and_choice(target: str) -> tuple[str, str | None]:
    """`PLACE#NAME` is one of the models in a place."""
    place, _, chosen = target.rpartition("#")
    return (place, storable(chosen)) if place and chosen and not _exists(target) else (target, None)


def _has_model(connection: Connection, name: str) -> bool:
    return connection.scalar(select(models.c.id).where(models.c.name == storable(name))) is not None


class Resolver(ExitStack):
    """For one question. Files are read as `ingest` reads them, into a temporary catalog."""

    def __init__(self, database: Database) -> None:
        super().__init__()
        self._database = database
        self.failures: list[str] = []
        """Why some of the files that `findings` was given could not be read."""

    def one(self, target: str) -> Target:
        if not self._is_files(target):
            return self._stored(target, globs=False)[0]
        first, names = None, []
        for read in self._read([target], one_model=True):
            first = first or read
            names.append(read.identity.name)
        self._raise_failures()
        if first is None or len(names) > 1:
            raise UsageError(
                f"{target} holds {len(names)} models: {', '.join(sorted(names))}; "
                f"choose one, as in '{target}#{names[0]}'"
            )
        return self._stored_temporarily(first)

    def every(self, targets: Sequence[str]) -> list[Target]:
        stored, files = self._split(targets)
        found = stored + [self._stored_temporarily(read) for read in self._read(files)]
        self._raise_failures()
        return found

    def tokenizers(self, targets: Sequence[str]) -> list[StoredTokenizer]:
        """In the order of the targets. No targets means every stored model."""
        if not targets:
            tables = TokenizerTables(self._catalog)
            return [StoredTokenizer(tables, row, required=False) for row in tables.rows]
        chosen: dict[tuple[Connection, str], bool] = {}
        for target in targets:
            if self._is_files(target):
                names = [self._stored_temporarily(read).name for read in self._read([target], one_model=True)]
                connection, is_one_model = self._temporary, len(names) == 1
            else:
                names = self._stored_names(target, globs=True)
                connection, is_one_model = self._catalog, names == [storable(target)]
            chosen |= {(connection, name): is_one_model or chosen.get((connection, name), False) for name in names}
        self._raise_failures()
        found: dict[tuple[Connection, str], StoredTokenizer] = {}
        for connection in {connection for connection, _ in chosen}:
            tables = TokenizerTables(connection, [name for own, name in chosen if own is connection])
            found |= {
                (connection, row.name): StoredTokenizer(tables, row, chosen[connection, row.name])
                for row in tables.rows
            }
        return [found[key] for key in chosen]

    def findings(self, targets: Sequence[str]) -> list[list[FindingRow]]:
        """Of each model. Findings come with the reading, so files need no temporary catalog."""
        stored, files = self._split(targets)
        read = [(identity.name, model.findings) for identity, model in self._read(files)]
        return [model.findings for model in stored] + [
            [FindingRow(name, f.code, f.severity, f.token_id, f.last_id, f.source, f.message) for f in findings]
            for name, findings in sorted(read, key=lambda entry: entry[0])
        ]

    @cached_property
    def _catalog(self) -> Connection:
        return self.enter_context(self._database.reading())

    @cached_property
    def _temporary(self) -> Connection:
        return self.enter_context(temporary_catalog())

    def _is_stored(self, name: str) -> bool:
        # Files need no catalog.
        with suppress(StoreError), self._database.reading() as connection:
            return _has_model(connection, name)
        return False

    def _is_files(self, target: str) -> bool:
        if target.startswith("hf://"):
            return True
        place = _place_and_choice(target)[0]
        if not _exists(place):
            return _is_out_of_reach(place) and not self._is_stored(target)
        if self._is_stored(target):
            log.info("%s is both a path and a stored model; reading the path", storable(target))
        return True

    def _split(self, targets: Sequence[str]) -> tuple[list[Target], list[str]]:
        """The stored models, and the targets that are files."""
        files = [target for target in targets if self._is_files(target)]
        return [model for target in targets if target not in files for model in self._stored(target, globs=True)], files

    def _stored(self, target: str, *, globs: bool) -> list[Target]:
        return [Target(self._catalog, name) for name in self._stored_names(target, globs=globs)]

    def _stored_names(self, target: str, *, globs: bool) -> list[str]:
        if not self._database.exists():
            raise UsageError(
                f"{storable(target)}: no such file or folder, "
                f"and no catalog at {self._database.path} to look the name up in"
            )
        return named(self._catalog, [target], globs=globs)

    def _read(self, targets: Sequence[str], *, one_model: bool = False) -> Iterator["Read"]:
        places_by_choice: dict[str | None, list[str]] = {}
        for place, chosen in map(_place_and_choice, targets):
            places_by_choice.setdefault(chosen, []).append(place)
        for chosen, places in places_by_choice.items():
            names = []
            for read in self._read_places(places, one_model and chosen is None):
                names.append(read.identity.name)
                if chosen in (None, read.identity.name):
                    yield read
            if chosen and chosen not in names:
                self.failures.append(f"{places[0]} holds no model {chosen!r}; choose from {', '.join(sorted(names))}")

    def _read_places(self, places: Sequence[str], one_model: bool) -> Iterator["Read"]:
        # The readers of all formats take a tenth of a second to import, which a question about stored models is spared.
        from catalog.sync.plan import Plan
        from catalog.sync.reading import Read, UnitReader

        plan, with_result = Plan(places, Options(), one_model=one_model), set()
        with closing(UnitReader(Options())) as reader:
            for unit in plan:
                for result in reader.read(unit.folder):
                    with_result.add(unit.source)
                    if isinstance(result, Read):
                        yield result
                    else:
                        self.failures.append(result.message)
        self.failures += [message for _, message in plan.without_result(with_result)]

    def _stored_temporarily(self, read: "Read") -> Target:
        identity, name = read.identity, read.identity.name
        # Two targets can have one name, such as old/model and new/model.
        if _has_model(self._temporary, name):
            name = f"{identity.origin}:{identity.part}" if identity.part else identity.origin
        if not _has_model(self._temporary, name):
            packed = Packer().pack(read.model, identity.origin)
            Writer(self._temporary).store(identity._replace(name=name), packed, None)
        return Target(self._temporary, name)

    def _raise_failures(self) -> None:
        if self.failures:
            raise SourceError("\n".join(self.failures))
