"""An ingest from end to end: list the units, skip the untouched ones, and store what the workers read."""

import json
import logging
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass

from sqlalchemy import Connection

from catalog.assemble.members import Failure
from catalog.assemble.options import Options
from catalog.errors import UsageError
from catalog.records import IngestRow
from catalog.sources.files import Folder
from catalog.store.database import Database
from catalog.store.packing import Packer
from catalog.store.register import Entry, Stamps, entry_to_update
from catalog.store.shared import NotStoredError
from catalog.store.writer import Writer, digest_as_revision
from catalog.sync.cache_guard import why_cache_is_behind
from catalog.sync.plan import Plan, Unit
from catalog.sync.reading import Packed, UnitReader
from catalog.sync.stamps import stamp_of
from catalog.sync.workers import Results, read_in_order

log = logging.getLogger(__name__)

Progress = Callable[[Sequence[IngestRow], int, int], None]
"""Told the rows just stored, the units of work done, and how many have been listed so far."""

# A commit rewrites every index page that it touched, so small models share one. An interruption loses at most this.
_BATCH_SECONDS = 0.25
_BATCH_TOKENS = 20_000


@dataclass
class _Job:
    """A unit that has to be read."""

    unit: Unit
    stamp: bytes | None
    """None once it is clear that the unit may not be skipped next time."""
    stored_models: int = 0


_Step = tuple[_Job, Packed | Failure | None]
"""One result of a job, or None for its end."""


def _batches(results: Iterable[tuple[_Job, Results]]) -> Iterator[list[_Step]]:
    """What to store in each transaction. It is gathered first, so that no lock is held while files are read."""
    batch: list[_Step] = []
    tokens, due = 0, time.monotonic() + _BATCH_SECONDS
    for job, own in results:
        for result in own:
            # Checked before a result and after a job, so that a lone model shares a transaction with its stamp.
            if tokens > _BATCH_TOKENS:
                yield batch
                batch, tokens, due = [], 0, time.monotonic() + _BATCH_SECONDS
            batch.append((job, result))
            tokens += result.model.vocabulary.tokens_sent if isinstance(result, Packed) else 0
        batch.append((job, None))
        if tokens > _BATCH_TOKENS or time.monotonic() > due:
            yield batch
            batch, tokens, due = [], 0, time.monotonic() + _BATCH_SECONDS
    if batch:
        yield batch


def _unchanged(entry: Entry) -> IngestRow:
    return IngestRow(entry.name, "unchanged", entry.format, entry.token_count, entry.errors, entry.warnings)


class Ingestion:
    def __init__(
        self,
        database: Database,
        options: Options,
        *,
        replace: bool = False,
        dry_run: bool = False,
        progress: Progress | None = None,
    ) -> None:
        self._database, self._options, self._progress = database, options, progress
        self._replace, self._dry_run = replace, dry_run
        self._rows: list[IngestRow] = []
        self._origins: dict[str, str] = {}
        """The origin of each name that this ingest has met."""
        self._sources_with_result: set[int] = set()
        self._units_done = 0

    def run(self, plan: Plan) -> list[IngestRow]:
        with self._reading() as connection:
            stamps = Stamps(connection)
        jobs = self._jobs(plan, stamps)
        with closing(read_in_order(jobs, self._options, uses_network=plan.uses_network)) as results:
            for batch in _batches(results):
                self._report(plan, self._store_batch(batch))
        empty = plan.without_result(self._sources_with_result)
        self._report(plan, [IngestRow(name, "failed", message=message) for name, message in empty])
        return sorted(self._rows, key=lambda row: row.model)

    def _reading(self) -> AbstractContextManager[Connection | None]:
        return self._database.reading() if self._database.exists() else nullcontext()

    def _report(self, plan: Plan, rows: list[IngestRow]) -> None:
        self._rows += rows
        if self._progress:
            self._progress(rows, self._units_done, plan.listed)

    def _jobs(self, plan: Plan, stamps: Stamps) -> Iterator[tuple[_Job, Folder]]:
        for unit in plan:
            stamp = stamp_of(unit.folder, self._options)
            entries = stamps.untouched(stamp, self._options.name)
            if entries and all(self._origins.setdefault(entry.name, entry.origin) == entry.origin for entry in entries):
                self._sources_with_result.add(unit.source)
                self._units_done += 1
                self._report(plan, list(map(_unchanged, entries)))
            else:
                yield _Job(unit, stamp), unit.folder

    def _store_batch(self, batch: list[_Step]) -> list[IngestRow]:
        # Failures alone take no lock, and create no catalog.
        has_work = any(isinstance(result, Packed) or job.stored_models for job, result in batch)
        if self._dry_run or not has_work:
            with self._reading() as connection:
                return list(self._apply(batch, connection, None))
        with self._database.writing(create=True) as connection:
            return list(self._apply(batch, connection, Writer(connection)))

    def _apply(self, batch: list[_Step], connection: Connection | None, writer: Writer | None) -> Iterator[IngestRow]:
        for job, result in batch:
            if result is None:
                self._units_done += 1
                if writer and job.stamp and job.stored_models:
                    writer.confirm_stamp(job.stamp, job.stored_models)
                continue
            self._sources_with_result.add(job.unit.source)
            if isinstance(result, Failure):
                row = IngestRow(result.name, "failed", message=result.message)
            else:
                try:
                    row = self._store(job, result, connection, writer)
                except UsageError as error:
                    row = IngestRow(result.identity.name, "failed", message=str(error))
            if row.status == "failed":
                job.stamp = None
            yield row

    def _store(self, job: _Job, packed: Packed, connection: Connection | None, writer: Writer | None) -> IngestRow:
        identity, model = packed
        entry = entry_to_update(connection, identity, replace=self._replace) if connection else None
        name = entry.name if entry else identity.name
        # --replace takes a name from an earlier ingest, never from a model of this one.
        if (rival := self._origins.setdefault(name, identity.origin)) != identity.origin:
            raise UsageError(
                f"{identity.origin}: {rival} has just taken the name {name!r}; ingest this one alone, with --name"
            )
        if connection and entry and (reason := why_cache_is_behind(connection, entry, packed)):
            log.info("%s: left as it is, since %s; `catalog ingest %s` asks the Hub", name, reason, entry.origin)
            job.stamp = None
            return _unchanged(entry)
        if entry and identity.cached_at is not None and entry.places == json.dumps([identity.origin]):
            # It was read from the Hub, which stays the place to read it again.
            identity = identity._replace(places=entry.places)
        if writer:
            try:
                writer.store(identity, model, entry, job.stamp)
            except NotStoredError:
                return self._store(job, self._read_again(job, packed), connection, writer)
            job.stored_models += 1
        if entry and entry.revision_digest == digest_as_revision(identity, model):
            return _unchanged(entry)
        status = "updated" if entry else "added"
        return IngestRow(name, status, model.format, model.vocabulary.token_count, model.errors, model.warnings)

    def _read_again(self, job: _Job, packed: Packed) -> Packed:
        """In full, since the model with which its base was sent has not been stored."""
        with closing(UnitReader(self._options)) as reader:
            for result in reader.read_packed(job.unit.folder, Packer()):
                if isinstance(result, Packed) and result.identity == packed.identity:
                    return result
        raise UsageError(f"{packed.identity.origin}: its files changed during this ingest; run it again")
