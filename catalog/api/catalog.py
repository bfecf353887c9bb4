"""The public face of the catalog: one method per command.

What is slow to import waits until it is needed: the readers of files, the encoders, Jinja2 and Unicode's tables.
"""

import logging
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from types import MappingProxyType
from typing import Any, Self

from catalog.assemble.options import Options
from catalog.errors import IncompleteCheckError, UsageError
from catalog.inputs.chat import chat_variables
from catalog.inputs.ids import parse_logged_ids
from catalog.inputs.texts import Text, TextFile, read_texts, require_unicode
from catalog.records import (
    Comparison,
    CompatRow,
    ConflictRow,
    CountRow,
    DecodeRow,
    DiffRow,
    EncodeRow,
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
from catalog.reports import lookup, selecting
from catalog.reports.conflicts import conflicts
from catalog.reports.free import free
from catalog.reports.query import run
from catalog.reports.remap import remap
from catalog.reports.resolver import Resolver
from catalog.reports.similar import similar
from catalog.reports.target import Target
from catalog.store.backup import back_up, unused_path
from catalog.store.compact import compact
from catalog.store.database import Database, catalog_path
from catalog.store.recognition import require_whole
from catalog.store.verify import problems
from catalog.store.writer import remove_model, rename_model

log = logging.getLogger(__name__)

Place = str | os.PathLike[str]
"""A path, an `hf://` address or, for a target, a stored model's name."""


def _checked_name(name: str) -> str:
    if not name.strip() or not name.isprintable():
        raise UsageError(f"{name!a} cannot be a model's name; use printable characters")
    return name


def _places(given: Place | Sequence[Place]) -> list[str]:
    return [os.fspath(given)] if isinstance(given, str | os.PathLike) else [os.fspath(place) for place in given]


class Catalog:
    """A catalog file: `path`, else `CATALOG_DB`, else one in the user's data folder.

    Only `ingest` creates the file. Failures derive from `CatalogError`, and notes go to the `catalog` logger.
    Threads may share one.
    """

    def __init__(self, path: Place | None = None) -> None:
        self.path: Path = catalog_path(path)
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

        `progress` is told the rows just stored, the units of work done, and how many have been listed so far.
        """
        from catalog.sync.ingestion import Ingestion
        from catalog.sync.plan import Plan

        if not (sources or samples or hf_cache or ollama):
            raise UsageError("nothing to ingest; give a file, a folder or hf://org/name, or try --samples")
        options = Options(None if name is None else _checked_name(name), format, preset, partial)
        plan = Plan(_places(sources), options, samples=samples, hf_cache=hf_cache, from_ollama=ollama)
        return Ingestion(self._database, options, replace=replace, dry_run=dry_run, progress=progress).run(plan)

    def models(self, glob: str | None = None) -> list[ModelRow]:
        with self._database.reading() as connection:
            return selecting.models(connection, glob)

    def show(self, target: Place) -> ModelDetail:
        with Resolver(self._database) as targets:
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
            return selecting.ranges(connection, models, reserved)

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

    def conflicts(self, *models: str) -> list[ConflictRow]:
        with self._database.reading() as connection:
            return conflicts(connection, models)

    def free(self, *targets: Place, count: int | None = None) -> list[FreeRow]:
        """Ids that are free in every target. With `count`, that many, or as many as there are."""
        with Resolver(self._database) as resolver:
            return free(resolver.every(_places(targets)), count)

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
                return encode_chat(resolver.tokenizers(_places(targets)), variables, add_special)
            texts = [Text(1, require_unicode(text or "", "the text"))] if file is None else read_texts(os.fspath(file))
            return encode(resolver.tokenizers(_places(targets)), texts, add_special)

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
            return decode(resolver.tokenizers(_places(models)), parsed, progress)

    def count(
        self, *files: Place, models: Place | Sequence[Place] = (), progress: Callable[[int, int], None] | None = None
    ) -> list[CountRow]:
        """What each file costs in these models, or in every stored one. `progress` is told bytes done, of a total."""
        from catalog.reports.count import count

        with Resolver(self._database) as resolver:
            opened = [resolver.enter_context(TextFile(name)) for name in dict.fromkeys(_places(files))]
            return count(resolver.tokenizers(_places(models)), opened, progress)

    def remap(self, a: Place, b: Place) -> list[RemapRow]:
        with self._pair(a, b) as pair:
            return remap(*pair)

    def compat(self, a: Place, b: Place) -> list[CompatRow]:
        from catalog.reports.compat import compat

        with self._pair(a, b) as pair:
            return compat(*pair)

    def similar(self, model: str) -> list[SimilarRow]:
        """The stored models that share a token with this one, nearest first."""
        with self._database.reading() as connection:
            return similar(Target(connection, selecting.storable(model)))

    def check(self, *targets: Place, ignore: Sequence[str] = ()) -> list[FindingRow]:
        """If some files cannot be read, the error's `findings` holds those of the rest."""
        from catalog.checks.registry import check_named

        ignored = {check_named(code).code for code in ignore}
        with Resolver(self._database) as resolver:
            checked = resolver.findings(_places(targets))
        found = [row for rows in checked for row in rows if row.code not in ignored]
        if resolver.failures:
            raise IncompleteCheckError("\n".join(resolver.failures), found)
        log.info("checked %d %s", len(checked), "model" if len(checked) == 1 else "models")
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
        with self._database.writing() as connection:
            rename_model(connection, selecting.named(connection, [old], globs=False)[0], _checked_name(new))

    def remove(self, *models: str) -> None:
        """All of them, or none if a name is unknown."""
        with self._database.writing() as connection:
            for name in selecting.named(connection, models, globs=False):
                remove_model(connection, name)

    def verify(self) -> list[str]:
        """What is wrong with the stored rows. Empty for a sound catalog."""
        with self._database.reading() as connection:
            return list(problems(connection))

    def backup(self, destination: Place | None = None) -> Path:
        """Make a consistent copy: by default beside the catalog, named by the time."""
        default = unused_path(self.path, f"backup-{datetime.now(UTC):%Y%m%dT%H%M%SZ}")
        with self._database.reading() as connection:
            require_whole(connection, self.path)
            return back_up(connection, default if destination is None else Path(destination))

    def compact(self) -> int:
        """Free what no model uses, and return by how many bytes the catalog has shrunk on disk."""
        return compact(self._database)

    @contextmanager
    def _pair(self, a: Place, b: Place) -> Iterator[tuple[Target, Target]]:
        with Resolver(self._database) as targets:
            yield targets.one(os.fspath(a)), targets.one(os.fspath(b))
