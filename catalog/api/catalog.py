"""The public face of the catalog: one method per command.

What is slow to import waits until it is needed: the readers of files, the encoders, Jinja2 and Unicode's tables.
"""

import dataclasses
import logging
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, date, datetime
from pathlib import Path
from types import MappingProxyType
from typing import Any, Self

from sqlalchemy import Connection

from catalog.api.places import Place, as_strings
from catalog.api.streams import Streams
from catalog.assemble.options import Options
from catalog.errors import IncompleteCheckError, UsageError
from catalog.inputs.chat import chat_variables
from catalog.inputs.dates import parse_day
from catalog.inputs.ids import parse_logged_ids
from catalog.inputs.texts import Text, TextFile, read_texts, require_unicode
from catalog.records import (
    AssignRow,
    CheckReport,
    Comparison,
    CompatRow,
    ConflictRow,
    CountRow,
    DecodeRow,
    DiffRow,
    EncodeRow,
    ExportRow,
    FindingRow,
    FixReport,
    FixRow,
    FreeRow,
    HistoryRow,
    IngestRow,
    MergeRow,
    ModelDetail,
    ModelRow,
    OverlapRow,
    RangeRow,
    Relatives,
    RemapRow,
    ScriptRow,
    SimilarRow,
    TokenRow,
    Unlisted,
    UntrainedReport,
    UntrainedRow,
)
from catalog.reports import lookup, selecting
from catalog.reports.free import free
from catalog.reports.history import history
from catalog.reports.known_match import known_family
from catalog.reports.query import run
from catalog.reports.remap import remap
from catalog.reports.resolver import Resolver
from catalog.reports.similar import similar
from catalog.reports.target import Target
from catalog.reports.untrained import untrained, with_weights
from catalog.sources.hub.address import HubQuery
from catalog.store.backup import back_up, unused_path
from catalog.store.compact import compact
from catalog.store.database import Database, catalog_path
from catalog.store.recognition import require_whole
from catalog.store.tags import add_tags, checked_tag, remove_tag
from catalog.store.writer import remove_model, rename_model
from catalog.sync.merge import merge

log = logging.getLogger(__name__)


def _checked_name(name: str) -> str:
    if not name.strip() or not name.isprintable():
        raise UsageError(f"{name!a} cannot be a model's name; use printable characters")
    return name


class Catalog:
    """A catalog file: `path`, else `CATALOG_DB`, else one in the user's data folder.

    Only `ingest` and `merge` create the file. Threads may share one.
    Failures derive from `CatalogError`, and notes go to the `catalog` logger.
    """

    def __init__(self, path: Place | None = None) -> None:
        self.path: Path = catalog_path(path)
        self._database = Database(self.path)
        self.stream = Streams(self._database)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._database.close()

    def ingest(
        self,
        *sources: Place,
        name: str | None = None,
        replace: bool = False,
        format: str | None = None,
        preset: str | None = None,
        partial: bool | None = None,
        dry_run: bool = False,
        samples: bool = False,
        hf_cache: bool = False,
        ollama: bool = False,
        known: bool = False,
        hub_author: str | None = None,
        hub_top: int | None = None,
        limit: int | None = None,
        task: str | None = None,
        weights: bool = False,
        workers: int | None = None,
        scheduler: str | None = None,
        progress: Callable[[Sequence[IngestRow], int, int], None] | None = None,
    ) -> list[IngestRow]:
        """Read and store models. One that fails gives a `failed` row, and the others go on.

        `progress` is told the rows just stored, the units of work done, and how many have been listed so far.
        """
        from catalog.sync.ingestion import Ingestion
        from catalog.sync.plan import Plan
        from catalog.sync.pool import Workers

        query = HubQuery.of_options(hub_author, hub_top, limit, task)
        if not (sources or samples or known or hf_cache or ollama or query):
            raise UsageError("nothing to ingest; give a file, a folder or hf://org/name, or try --known")
        options = Options(None if name is None else _checked_name(name), format, preset, partial, weights or None)
        plan = Plan(
            as_strings(sources),
            options,
            samples=samples,
            known=known,
            hf_cache=hf_cache,
            from_ollama=ollama,
            hub_query=query,
        )
        pool = Workers(workers, scheduler)
        return Ingestion(self._database, plan, pool, replace=replace, dry_run=dry_run, progress=progress).run()

    def refresh(
        self,
        *models: str,
        dry_run: bool = False,
        prune: bool = False,
        workers: int | None = None,
        scheduler: str | None = None,
        progress: Callable[[Sequence[IngestRow], int, int], None] | None = None,
    ) -> list[IngestRow]:
        """Read these models again, or all. `prune` removes those whose rows say `missing`."""
        from catalog.sync.pool import Workers
        from catalog.sync.refresh import Refresh

        with self._database.reading() as connection:
            names = selecting.named(connection, models)
        pool = Workers(workers, scheduler)
        return Refresh(self._database, names, pool, dry_run=dry_run, prune=prune, progress=progress).run()

    def models(self, glob: str | None = None) -> list[ModelRow]:
        with self._database.reading() as connection:
            return selecting.models(connection, glob)

    def show(self, target: Place, *, weights: bool = False) -> ModelDetail:
        """With `weights`, its untrained stretches are read if they are not stored."""
        with self._resolver(weights) as resolver:
            found = resolver.one(os.fspath(target))
            [found] = with_weights(resolver, [found]) if weights else [found]
            return dataclasses.replace(found.detail(), known_family=known_family(found))

    def id(self, *ids: int | str | range, reserved: bool = False, model: str | None = None) -> list[TokenRow]:
        """Who has a token at these ids. A string may be a span, such as "32000-32010"."""
        return list(self.stream.id(*ids, reserved=reserved, model=model))

    def unlisted(self, *ids: int | str | range, model: str | None = None) -> Unlisted:
        """The other side of `id`: the models that have no token there, by the reason."""
        spans = lookup.parse_ids(ids, quietly=True)
        with self._database.reading() as connection:
            return lookup.unlisted(connection, spans, model)

    def token(self, text: str, *, regex: bool = False, model: str | None = None) -> list[TokenRow]:
        """Who has this token, by its piece or by its text."""
        return list(self.stream.token(text, regex=regex, model=model))

    def ranges(self, *models: Place, reserved: bool = False) -> list[RangeRow]:
        return list(self.stream.ranges(*models, reserved=reserved))

    def sql(self, query: str, parameters: Mapping[str, Any] | None = None) -> list[Mapping[str, Any]]:
        """The rows of a read-only query, as read-only mappings. `parameters` fill each `:name`."""
        with self.stream_sql(query, parameters) as (columns, rows):
            return [MappingProxyType(dict(zip(columns, row, strict=True))) for row in rows]

    @contextmanager
    def stream_sql(
        self, query: str, parameters: Mapping[str, Any] | None = None
    ) -> Iterator[tuple[list[str], Iterator[tuple[Any, ...]]]]:
        """The column names and the rows one by one, for results too large to hold."""
        with self._database.reading() as connection, run(connection, query, parameters or {}) as result:
            yield result

    def conflicts(self, *models: Place) -> list[ConflictRow]:
        return list(self.stream.conflicts(*models))

    def free(self, *targets: Place, count: int | None = None, weights: bool = False) -> list[FreeRow]:
        """Ids that are free in every target. With `count`, that many, or as many as there are.

        With `weights`, also the reserved tokens that were never learnt and that nothing uses.
        """
        with self._resolver(weights) as resolver:
            found = resolver.every(as_strings(targets))
            return free(with_weights(resolver, found) if weights else found, count, weights=weights)

    def untrained(self, target: Place) -> list[UntrainedRow]:
        """The rows of `untrained_report`. How far they can be trusted goes to the log."""
        report = self.untrained_report(target)
        log.info("%s", report.scope)
        return list(report.rows)

    def untrained_report(self, target: Place) -> UntrainedReport:
        """The tokens that the model has never learnt, in id order, and what that estimate rests on."""
        with self._resolver(weights=True) as resolver:
            return untrained(resolver, os.fspath(target))

    def diff(self, a: Place, b: Place, *, file: Place | None = None, ignore: Sequence[str] = ()) -> list[DiffRow]:
        """The rows of `compare`. How far it looked goes to the log."""
        found = self.compare(a, b, file=file, ignore=ignore)
        log.info("%s", found.scope)
        return list(found.rows)

    def compare(self, a: Place, b: Place, *, file: Place | None = None, ignore: Sequence[str] = ()) -> Comparison:
        """What changed from `a` to `b`, and what was compared. They also encode the texts in `file`."""
        from catalog.reports.diff.compare import compare

        texts = [] if file is None else [text for _, text in read_texts(os.fspath(file))]
        with self._pair(a, b) as pair:
            return compare(*pair, texts, ignore)

    def encode(
        self,
        *targets: Place,
        text: str | None = None,
        file: Place | None = None,
        chat: Place | Sequence[Mapping[str, Any]] | None = None,
        add_special: bool = False,
        generation_prompt: bool = False,
    ) -> list[EncodeRow]:
        """How each model splits a text, the texts in a file, or a chat: a list of messages, or a JSON file of one."""
        from catalog.reports.encode import encode, encode_chat

        if sum(given is not None for given in (text, file, chat)) != 1:
            raise UsageError("give one of --text, --file and --chat")
        if generation_prompt and chat is None:
            raise UsageError("--generation-prompt is for a conversation; give one with --chat")
        with Resolver(self._database) as resolver:
            if chat is not None:
                variables = chat_variables(chat) | {"add_generation_prompt": generation_prompt}
                return encode_chat(resolver.tokenizers(as_strings(targets)), variables, add_special)
            texts = [Text(1, require_unicode(text or "", "the text"))] if file is None else read_texts(os.fspath(file))
            return encode(resolver.tokenizers(as_strings(targets)), texts, add_special)

    def decode(
        self,
        *ids: int | str | Iterable[int],
        models: Place | Sequence[Place] = (),
        progress: Callable[[int, int], None] | None = None,
    ) -> list[DecodeRow]:
        """What the ids say in these models, or in every stored one, likeliest first. A string may hold several."""
        from catalog.reports.decode import decode

        parsed = parse_logged_ids(ids)
        with Resolver(self._database) as resolver:
            return decode(resolver.tokenizers(as_strings(models)), parsed, progress)

    def count(
        self, *files: Place, models: Place | Sequence[Place] = (), progress: Callable[[int, int], None] | None = None
    ) -> list[CountRow]:
        """What each file costs in these models, or in every stored one. `progress` is told bytes done, of a total."""
        from catalog.reports.count import count

        with Resolver(self._database) as resolver:
            opened = [resolver.enter_context(TextFile(name)) for name in dict.fromkeys(as_strings(files))]
            return count(resolver.tokenizers(as_strings(models)), opened, progress)

    def remap(self, a: Place, b: Place) -> list[RemapRow]:
        with self._pair(a, b) as pair:
            return remap(*pair)

    def compat(self, a: Place, b: Place) -> list[CompatRow]:
        from catalog.reports.adapters import take_base_sizes
        from catalog.reports.compat import compat

        with Resolver(self._database) as resolver:
            pair = [resolver.one(place) for place in as_strings([a, b])]
            for target, place in zip(pair, as_strings([a, b]), strict=True):
                take_base_sizes(resolver, target, may_use_network=place.startswith("hf://"))
            return compat(*pair)

    def similar(self, model: Place) -> list[SimilarRow]:
        """The stored models that share a token with this one, nearest first."""
        with Resolver(self._database) as resolver:
            return similar(resolver.one(os.fspath(model), stored_first=True), resolver.catalog)

    def overlap(self, *models: Place) -> list[OverlapRow]:
        """What every two of these models, or of all, share."""
        from catalog.reports.overlap import overlap

        with self._together(models) as (connection, names):
            return overlap(connection, names)

    def relatives(self, target: Place) -> Relatives:
        """The rows of `similar`, and the well-known model that it matches."""
        with Resolver(self._database) as resolver:
            found = resolver.one(os.fspath(target), stored_first=True)
            return Relatives(tuple(similar(found, resolver.catalog)), known_family(found))

    def known(
        self,
        target: Place,
        *,
        output: Place,
        title: str | None = None,
        family: str | None = None,
        origin: str | None = None,
        revision: str | None = None,
        makers_own: bool | None = None,
        preset: str | None = None,
        code: Mapping[str, Place] | None = None,
    ) -> Path:
        """Write a well-known model's entry, or renew the one at `output`. `code` has local files by public place."""
        from catalog.reports.known_entry import write_entry

        with Resolver(self._database, Options(preset=preset)) as resolver:
            return write_entry(
                resolver.one(os.fspath(target)),
                Path(output),
                title=title,
                family=family,
                origin=origin,
                revision=revision,
                makers_own=makers_own,
                code={place: Path(path) for place, path in (code or {}).items()},
            )

    def check(
        self, *targets: Place, ignore: Sequence[str] = (), base: Place | None = None, weights: bool = False
    ) -> list[FindingRow]:
        """The findings of `check_report`. If some files cannot be read, the error's `findings` has the rest."""
        report = self.check_report(*targets, ignore=ignore, base=base, weights=weights)
        for gap in report.not_checked:
            log.info("not checked: %s", gap)
        if report.failures:
            raise IncompleteCheckError("\n".join(report.failures), list(report.findings))
        return list(report.findings)

    def check_report(
        self, *targets: Place, ignore: Sequence[str] = (), base: Place | None = None, weights: bool = False
    ) -> CheckReport:
        """The findings with their files and lines, and what was not checked. `base` is an adapter's base model."""
        from catalog.reports.check import check

        with Resolver(self._database) as resolver:
            return check(
                resolver, as_strings(targets), ignore, None if base is None else os.fspath(base), weights=weights
            )

    def assign(
        self,
        target: Place,
        *names: str,
        output: Place,
        ids: Sequence[int] = (),
        roles: Mapping[str, str] | None = None,
        special: bool = True,
        weights: bool = False,
        progress: Callable[[int, int], None] | None = None,
    ) -> list[AssignRow]:
        """Write the model to `output` with these tokens. `ids` go to the first names, and `roles` has names by role."""
        from catalog.repair.assign import Request, assign

        request = Request(names, ids, roles or {}, special, weights)
        with self._resolver(weights) as resolver:
            return assign(resolver, os.fspath(target), request, Path(output), progress)

    def fix(
        self,
        target: Place,
        *,
        output: Place | None = None,
        in_place: bool = False,
        only: Sequence[str] = (),
        dry_run: bool = False,
    ) -> list[FixRow]:
        """The rows of `fix_report`."""
        return list(self.fix_report(target, output=output, in_place=in_place, only=only, dry_run=dry_run).rows)

    def fix_report(
        self,
        target: Place,
        *,
        output: Place | None = None,
        in_place: bool = False,
        only: Sequence[str] = (),
        dry_run: bool = False,
        progress: Callable[[int, int], None] | None = None,
    ) -> FixReport:
        """Mend the findings that have one right answer, into `output` or in place. A dry run gives a diff instead."""
        from catalog.repair.fix import Request, fix

        request = Request(None if output is None else Path(output), in_place, only, dry_run)
        with Resolver(self._database) as resolver:
            return fix(resolver, os.fspath(target), request, progress)

    def export(self, target: Place, *, output: Place, preset: str | None = None) -> list[ExportRow]:
        """Write Hugging Face tokenizer files. Where they encode otherwise than the source goes to the log."""
        from catalog.repair.export import export

        with Resolver(self._database, Options(preset=preset)) as resolver:
            return export(resolver, os.fspath(target), Path(output))

    def scripts(self, *models: Place) -> list[ScriptRow]:
        return list(self.stream.scripts(*models))

    def report(self, *models: Place, output: Place) -> Path:
        """Write the one-page report, of these models or of all."""
        from catalog.output.pages.report import write_report
        from catalog.reports.overview import overview

        if self._database.is_at(path := Path(output)):
            raise UsageError(f"{path}: this is the catalog itself; write the report to another file")
        with self._together(models) as (connection, names):
            return write_report(overview(connection, names), path, self.path)

    def serve(self, host: str = "127.0.0.1", port: int = 8000, *, ready: Callable[[str], None] | None = None) -> None:
        """Serve the catalog to browsers, read-only, until the process is interrupted. `ready` is told the address."""
        from catalog.web.server import Server

        server = Server(self.path, host, port)
        if ready:
            ready(server.address)
        server.run()

    def history(self, model: str) -> list[HistoryRow]:
        with self._database.reading() as connection:
            return history(connection, model)

    def tag(self, tag: str, *models: str) -> list[str]:
        """Label these models, and return their names."""
        with self._database.writing() as connection:
            names = selecting.named(connection, models)
            add_tags(connection, [(name, checked_tag(tag)) for name in names])
            return names

    def untag(self, tag: str, *models: str) -> list[str]:
        """The names of those that had the tag."""
        with self._database.writing() as connection:
            return remove_tag(connection, checked_tag(tag), selecting.named(connection, models))

    def rename(self, old: str, new: str) -> None:
        with self._database.writing() as connection:
            rename_model(connection, selecting.named(connection, [old], globs=False)[0], _checked_name(new))

    def remove(self, *models: str) -> None:
        """All of them, or none if a name is unknown."""
        with self._database.writing() as connection:
            for name in selecting.named(connection, models, globs=False):
                remove_model(connection, name)

    def verify(
        self, *, workers: int | None = None, progress: Callable[[str, int, int], None] | None = None
    ) -> list[str]:
        """What is wrong with the stored rows. Empty for a sound catalog.

        `progress` is told what is being checked, how many of those are done, and their total.
        """
        from catalog.store.verify import problems
        from catalog.sync.pool import Workers

        spread = Workers(workers).map
        with self._database.reading() as connection:
            return list(problems(connection, spread, progress))

    def backup(self, destination: Place | None = None) -> Path:
        """Make a consistent copy: by default beside the catalog, named by the time."""
        default = unused_path(self.path, f"backup-{datetime.now(UTC):%Y%m%dT%H%M%SZ}")
        with self._database.reading() as connection:
            require_whole(connection, self.path)
            return back_up(connection, default if destination is None else Path(destination))

    def compact(self, *, forget_before: str | date | None = None) -> int:
        """Free what no revision uses, and return by how many bytes the catalog has shrunk on disk.

        `forget_before` first drops the revisions that a later one had replaced before that day.
        """
        return compact(self._database, None if forget_before is None else parse_day(forget_before).isoformat())

    def merge(
        self, other: Place, *, prefix: str = "", progress: Callable[[int, int], None] | None = None
    ) -> list[MergeRow]:
        """Copy another catalog's models, history and tags into this one. The other file is only read."""
        return merge(self._database, Path(other), prefix and _checked_name(prefix), progress)

    @contextmanager
    def _together(self, targets: Sequence[Place]) -> Iterator[tuple[Connection, list[str]]]:
        with Resolver(self._database) as resolver:
            yield resolver.together(as_strings(targets))

    def _resolver(self, weights: bool) -> Resolver:
        return Resolver(self._database, Options(weights=weights or None))

    @contextmanager
    def _pair(self, a: Place, b: Place) -> Iterator[tuple[Target, Target]]:
        with Resolver(self._database) as targets:
            yield targets.one(os.fspath(a)), targets.one(os.fspath(b))
