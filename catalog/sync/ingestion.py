"""An ingest from end to end: one thread reads files while the other writes what was read."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from itertools import chain

from sqlalchemy import Connection, func, select

from catalog.assemble.members import Failure
from catalog.assemble.options import Options
from catalog.errors import UsageError
from catalog.records import IngestRow
from catalog.sources.files import Folder
from catalog.store import writer
from catalog.store.database import Database
from catalog.store.register import Entry, Register, entries_about, entry_for
from catalog.store.schema import findings
from catalog.store.token_rows import while_sqlite_works
from catalog.sync.read_ahead import ReadAhead
from catalog.sync.reading import Event, Read, UnitDone, Untouched, read_units

Progress = Callable[[Sequence[IngestRow], int, int], None]
"""Told the rows just stored, the units of work done, and their total."""

# A commit rewrites every index page that was touched, so models share one. An interruption loses at most this much.
_TRANSACTION_SECONDS = 1.5


class Ingestion:
    def __init__(self, database: Database, options: Options, *, replace: bool = False, dry_run: bool = False) -> None:
        self._database, self._options, self._replace, self._dry_run = database, options, replace, dry_run
        self._register = Register(None)
        self._findings: Counter[tuple[int, str]] = Counter()
        self._unit: list[tuple[int, bytes]] | None = []
        """The ids and input digests of the current unit's models. None once one of them has failed."""
        self._units_done = 0
        self._taken: dict[str, str] = {}
        """The origin of each name that this run has given."""

    def run(self, sources: Sequence[list[Folder]], progress: Progress | None = None) -> list[IngestRow]:
        if self._database.exists():
            with self._database.reading() as connection:
                self._register = Register(connection)
                counts = select(findings.c.model_id, findings.c.severity, func.count()).group_by("model_id", "severity")
                self._findings.update({(model_id, severity): n for model_id, severity, n in connection.execute(counts)})
        rows: list[IngestRow] = []
        total = sum(map(len, sources))
        with closing(ReadAhead(read_units(sources, self._options, self._register))) as ahead:
            while (batch := ahead.take()) is not None:
                if not self._needs_writing(batch):
                    stored = list(self._apply(batch, None))
                else:
                    with self._database.writing(create=True) as connection, while_sqlite_works(connection, ahead.hold):
                        batches = chain([batch], ahead.at_hand(_TRANSACTION_SECONDS))
                        stored = [row for batch in batches for row in self._apply(batch, connection)]
                rows += stored
                if progress:
                    progress(stored, min(self._units_done, total), total)
        return sorted(rows, key=lambda row: row.model)

    def _needs_writing(self, batch: list[Event]) -> bool:
        """A scan of untouched files takes no lock, and a failure alone creates no catalog."""
        return not self._dry_run and any(isinstance(e, Read) or (self._unit and isinstance(e, UnitDone)) for e in batch)

    def _apply(self, batch: list[Event], connection: Connection | None) -> Iterator[IngestRow]:
        for event in batch:
            if isinstance(event, UnitDone):
                if connection and event.stamp and self._unit:
                    writer.stamp_models(connection, self._unit, event.stamp)
                self._unit = []
                self._units_done += 1
            elif isinstance(event, Untouched):
                yield self._unchanged(self._register.by_name[event.name])
            elif isinstance(event, Failure):
                yield self._failed(event.name, event.message)
            else:
                try:
                    yield self._store(event, connection)
                except UsageError as error:
                    yield self._failed(event.identity.name, str(error))

    def _failed(self, name: str, message: str) -> IngestRow:
        self._unit = None
        return IngestRow(name, "failed", message=message)

    def _unchanged(self, entry: Entry) -> IngestRow:
        errors, warnings = self._findings[entry.id, "error"], self._findings[entry.id, "warning"]
        return IngestRow(entry.name, "unchanged", entry.format, entry.token_count, errors, warnings)

    def _store(self, read: Read, connection: Connection | None) -> IngestRow:
        identity, model = read.identity, read.model
        entries = entries_about(connection, identity) if connection else self._register.about(identity)
        entry = entry_for(entries, identity, self._replace)
        name = entry.name if entry else identity.name
        # --replace takes a name from an earlier ingest, never from a model of this one.
        if (rival := self._taken.get(name, identity.origin)) != identity.origin:
            raise UsageError(
                f"{identity.origin}: {rival} has just taken the name {name!r}; ingest this one alone, with --name"
            )
        if entry and entry.input_digest == identity.input_digest and entry.origin == identity.origin:
            row, model_id = self._unchanged(entry), entry.id
            if connection:
                writer.confirm_model(connection, entry.id, identity)
        elif model is None:
            raise UsageError(f"{identity.origin}: another program changed its model during this ingest; run it again")
        else:
            model_id = writer.store_model(connection, identity, model, entry) if connection else 0
            severities = Counter(finding.severity for finding in model.findings)
            status = "updated" if entry else "added"
            row = IngestRow(
                name,
                status,
                model.format,
                model.tokenizer.vocabulary.token_count,
                severities["error"],
                severities["warning"],
            )
        self._taken[name] = identity.origin
        if self._unit is not None:
            self._unit.append((model_id, identity.input_digest))
        return row
