"""The public face of the catalog: one method per command.

Each method imports its report when it is called, so that a lookup does not pay for the others.
"""

import logging
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from types import MappingProxyType
from typing import Any, Self

from catalog.errors import IncompleteCheckError, UsageError
from catalog.records import (
    CompatRow,
    ConflictRow,
    DiffRow,
    FindingRow,
    FreeRow,
    IngestRow,
    ModelDetail,
    ModelRow,
    RangeRow,
    RemapRow,
    ScriptRow,
    SimilarRow,
    TokenRow,
    Unlisted,
)
from catalog.reports import lookup, views
from catalog.reports.resolver import Targets
from catalog.reports.target import Target
from catalog.store.connection import explained
from catalog.store.database import Database, default_path

log = logging.getLogger(__name__)

Place = str | os.PathLike[str]
"""A path, an `hf://` address or, for a target, a stored model's name."""


def _checked_name(name: str) -> str:
    if not name.strip() or not name.isprintable():
        raise UsageError(f"{name!a} cannot be a model's name; use printable characters")
    return name


class Catalog:
    """A catalog file: `path`, else `CATALOG_DB`, else one in the user's data folder.

    Only `ingest` creates the file. Failures derive from `CatalogError`, and notes go to the `catalog` logger.
    """

    def __init__(self, path: Place | None = None) -> None:
        self.path: Path = Path(default_path() if path is None else path).expanduser().absolute()
        self._database = Database(self.path)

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
        progress: Callable[[Sequence[IngestRow], int, int], None] | None = None,
    ) -> list[IngestRow]:
        """Read and store models. One that fails gives a `failed` row, and the others go on.

        `progress` is told the rows just stored, the units of work done, and their total.
        """
        from catalog.assemble.options import Options
        from catalog.sync.ingestion import Ingestion
        from catalog.sync.plan import plan

        if not (sources or samples or hf_cache or ollama):
            raise UsageError("nothing to ingest; give a file, a folder or hf://org/name, or try --samples")
        options = Options(None if name is None else _checked_name(name), format, preset, partial)
        units = plan(
            [os.fspath(source) for source in sources], options, samples=samples, hf_cache=hf_cache, from_ollama=ollama
        )
        return Ingestion(self._database, options, replace=replace, dry_run=dry_run).run(units, progress)

    def models(self, glob: str | None = None) -> list[ModelRow]:
        with self._database.reading() as connection:
            return views.models(connection, glob)

    def show(self, target: Place) -> ModelDetail:
        with Targets(self._database) as targets:
            return targets.one(os.fspath(target)).detail()

    def id(self, *ids: int | str | range, reserved: bool = False, model: str | None = None) -> list[TokenRow]:
        """Who has a token at these ids. A string may be a span, such as "32000-32010"."""
        spans = lookup.parse_ids(ids)
        with self._database.reading() as connection:
            return lookup.by_id(connection, spans, reserved, model)

    def unlisted(self, *ids: int | str | range, model: str | None = None) -> Unlisted:
        """The other side of `id`: the models that have no token there, by the reason."""
        spans = lookup.parse_ids(ids, quietly=True)
        with self._database.reading() as connection:
            return lookup.unlisted(connection, spans, model)

    def token(self, text: str, *, regex: bool = False, model: str | None = None) -> list[TokenRow]:
        """Who has this token, by its piece or by its text."""
        with self._database.reading() as connection:
            return lookup.by_text(connection, text, regex, model)

    def ranges(self, *models: str, reserved: bool = False) -> list[RangeRow]:
        with self._database.reading() as connection:
            return views.ranges(connection, models, reserved)

    def sql(self, query: str, parameters: Mapping[str, Any] | None = None) -> list[Mapping[str, Any]]:
        """The rows of a read-only query, as read-only mappings. `parameters` fill each `:name`."""
        with self.stream_sql(query, parameters) as (columns, rows):
            return [MappingProxyType(dict(zip(columns, row, strict=True))) for row in rows]

    @contextmanager
    def stream_sql(
        self, query: str, parameters: Mapping[str, Any] | None = None
    ) -> Iterator[tuple[list[str], Iterator[tuple[Any, ...]]]]:
        """The column names and the rows one by one, for results too large to hold."""
        from catalog.reports.query import run

        with self._database.open_reader() as connection, explained(self.path):
            yield run(connection, query, parameters or {})

    def conflicts(self, *models: str) -> list[ConflictRow]:
        from catalog.reports.conflicts import conflicts

        with self._database.reading() as connection:
            return conflicts(connection, models)

    def free(self, *targets: Place, count: int | None = None) -> list[FreeRow]:
        """Ids that are free in every target. With `count`, that many, or as many as there are."""
        from catalog.reports.free import free

        with Targets(self._database) as resolver:
            return free(resolver.every([os.fspath(target) for target in targets]), count)

    def diff(self, a: Place, b: Place) -> list[DiffRow]:
        from catalog.reports.diff import diff

        with self._pair(a, b) as pair:
            return diff(*pair)

    def remap(self, a: Place, b: Place) -> list[RemapRow]:
        from catalog.reports.remap import remap

        with self._pair(a, b) as pair:
            return remap(*pair)

    def compat(self, a: Place, b: Place) -> list[CompatRow]:
        from catalog.reports.compat import compat

        with self._pair(a, b) as pair:
            return compat(*pair)

    def similar(self, model: str) -> list[SimilarRow]:
        """The stored models that share a token with this one, nearest first."""
        from catalog.reports.similar import similar

        with self._database.reading() as connection:
            return similar(Target(connection, model))

    def check(self, *targets: Place, ignore: Sequence[str] = ()) -> list[FindingRow]:
        """If some files cannot be read, the error's `findings` holds those of the rest."""
        from catalog.checks.registry import check_named

        ignored = {check_named(code).code for code in ignore}
        with Targets(self._database) as resolver:
            checked = resolver.findings([os.fspath(target) for target in targets])
        found = [row for rows in checked for row in rows if row.code not in ignored]
        if resolver.failures:
            raise IncompleteCheckError("\n".join(resolver.failures), found)
        log.info("checked %d model%s", len(checked), "s" * (len(checked) != 1))
        return found

    def scripts(self, *models: str) -> list[ScriptRow]:
        from catalog.reports.scripts import scripts

        with self._database.reading() as connection:
            return scripts(connection, models)

    def report(self, *models: str, output: Place) -> Path:
        """Write the one-page report, of these models or of all."""
        from catalog.output.page import write_page
        from catalog.reports.overview import overview

        path = Path(output)
        with self._database.reading() as connection:
            if path.exists() and path.samefile(self.path):
                raise UsageError(f"{path}: this is the catalog itself; write the report to another file")
            return write_page(overview(connection, models), path)

    def rename(self, old: str, new: str) -> None:
        from catalog.store.writer import rename_model

        with self._database.writing() as connection:
            rename_model(connection, views.named(connection, [old], globs=False)[0], _checked_name(new))

    def remove(self, *models: str) -> None:
        """All of them, or none if a name is unknown."""
        from catalog.store.writer import remove_model

        with self._database.writing() as connection:
            for name in views.named(connection, models, globs=False):
                remove_model(connection, name)

    def verify(self) -> list[str]:
        """What is wrong with the stored rows. Empty for a sound catalog."""
        from catalog.store.verify import problems

        with self._database.reading() as connection:
            return list(problems(connection))

    def backup(self, destination: Place | None = None) -> Path:
        """Make a consistent copy: by default beside the catalog, named by the time."""
        from catalog.store.backup import back_up, unused_path

        default = unused_path(self.path, f"backup-{datetime.now(UTC):%Y%m%dT%H%M%SZ}")
        with self._database.open_reader() as connection:
            return back_up(connection, default if destination is None else Path(destination))

    def compact(self) -> int:
        """Free what no model uses, and return the number of bytes."""
        from catalog.store.compact import compact

        return compact(self._database)

    @contextmanager
    def _pair(self, a: Place, b: Place) -> Iterator[tuple[Target, Target]]:
        with Targets(self._database) as targets:
            yield targets.one(os.fspath(a)), targets.one(os.fspath(b))
