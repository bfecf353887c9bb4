"""From what the user named to units of work: sets of files that are read together."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from catalog.assemble.options import Options
from catalog.errors import CatalogError, SourceError, UsageError
from catalog.sources import names, ollama
from catalog.sources.candidates import is_candidate, own_name
from catalog.sources.files import File, Folder, printable_path
from catalog.sources.hub.address import SCHEME
from catalog.sources.hub.cache import HubCache
from catalog.sources.local import folders as local

log = logging.getLogger(__name__)

_TOKEN_COMPANIONS = ("added_tokens.json", "tokenizer_config.json", "special_tokens_map.json")
_FOLDERS_SORTED_AT_ONCE = 2000


class Unit(NamedTuple):
    folder: Folder
    source: int
    """Which of the things that the user named it comes from."""


def _has_usual_name(file: File) -> bool:
    return file.name in _TOKEN_COMPANIONS or names.is_base(file.name)


def _holds_model(folder: Folder) -> bool:
    return any(_has_usual_name(f) or (names.hints_at_vocabulary(f.name) and is_candidate(f)) for f in folder.files)


def _without_subfolders(source: str, folders: list[Folder]) -> list[Folder]:
    """A folder that holds a model stands for it, and not for the checkpoints and exports below it."""
    top = [folder for folder in folders if folder.top and _holds_model(folder)]
    if top and (below := [folder.origin for folder in folders if not folder.top and _holds_model(folder)]):
        log.info("%s: left out %d subfolder(s) that hold models too, such as %s", source, len(below), below[0])
    return top or folders


def _require_reachable(source: str) -> None:
    try:
        Path(source).stat()
    except (FileNotFoundError, NotADirectoryError, ValueError):
        is_hub_name = source.count("/") == 1 and "." not in source[:2]
        hint = f"; for a Hub model, write {SCHEME}{printable_path(source)}" if is_hub_name else ""
        raise SourceError(f"{printable_path(source)}: no such file or folder; check the path{hint}") from None
    except OSError as error:
        raise SourceError(f"{printable_path(source)}: cannot be reached ({error.strerror}); check the path") from None


def _base_size(folder: Folder) -> int:
    return max((file.size >> 12 for file in folder.files if names.is_base(file.name)), default=0)


def _relatives_together(folders: Iterator[Folder]) -> Iterator[Folder]:
    """Fine-tunes of one base have files of about one size. Read in a row, they decode that base once."""
    while some := list(islice(folders, _FOLDERS_SORTED_AT_ONCE)):
        yield from sorted(some, key=_base_size)


def _joined(name: str, sources: Iterable[list[Folder]]) -> Folder:
    """All the sources as the one model of --name."""
    folders = []
    for found in sources:
        holders = [folder for folder in found if folder.loose or folder.error or _holds_model(folder)] or found[:1]
        readable = [folder for folder in holders if not folder.error]
        if len(readable) > 1 and not all(folder.loose for folder in readable):
            raise UsageError(
                f"--name is for one model, but {readable[0].origin} and {readable[1].origin} each hold one; "
                "drop --name, or give one of them"
            )
        folders += holders
    return replace(
        next((folder for folder in folders if not folder.loose), folders[0]),
        name=name,
        files=[file for folder in folders for file in folder.files],
        places=tuple(place for folder in folders for place in folder.places),
        top=True,
        error=next((folder.error for folder in folders if folder.error), None),
    )


def _gguf_models(folder: Folder, taken_names: set[str]) -> Iterator[Folder]:
    """Each GGUF file, or set of split files, is a unit, so that a folder of many is not read again when one changes."""
    split_sets: dict[str, list[File]] = {}
    for file in folder.files:
        split_sets.setdefault(names.split_set(file.name), []).append(file)
    for name, files in split_sets.items():
        # A conversion is often named after its folder, and then keeps its extension.
        own = own_name(folder, name, with_extension=own_name(folder, name) in taken_names)
        yield replace(folder, origin=files[0].origin, name=own, files=files, single=True)


class Plan:
    """Lists the units while they are worked on. A source that cannot be reached is a unit that carries its error."""

    def __init__(
        self,
        sources: Sequence[str],
        options: Options,
        *,
        samples: bool = False,
        hf_cache: bool = False,
        from_ollama: bool = False,
        one_model: bool = False,
    ) -> None:
        if "-" in sources and not options.name:
            raise UsageError("standard input has no name; give one with --name")
        if options.name and (samples or hf_cache or from_ollama):
            raise UsageError("--name is for one model; drop it from --samples, --hf-cache and --ollama")
        self.uses_network = any(source.startswith(SCHEME) for source in sources)
        self.listed = 0
        """How many units have been found so far."""
        self._name, self._one_model = options.name, one_model or bool(options.name)
        self._hub_cache = HubCache()
        self._tops: dict[int, Folder] = {}

        files = dict.fromkeys(source for source in sources if source != "-" and local.is_file(source))
        self._sources: list[tuple[str, Callable[[], Iterable[Folder]]]] = []
        if files:
            paths = [Path(file) for file in files]
            self._sources.append((str(paths[0]), partial(local.loose_files, paths, self._hub_cache)))
        self._sources += [(s, partial(self._folders_at, s)) for s in dict.fromkeys(sources) if s not in files]
        if samples:
            self._sources.append(("samples", local.samples))
        if hf_cache:
            self._sources.append(("--hf-cache", self._hub_cache.all_folders))
        if from_ollama:
            self._sources.append(("--ollama", lambda: ollama.store_folders(ollama.default_store())))

    def __iter__(self) -> Iterator[Unit]:
        if self._name:
            self.listed = 1
            self._tops[0] = _joined(self._name, (list(self._folders(*source)) for source in self._sources))
            yield Unit(self._tops[0], 0)
            return
        # GGUF files come last, since their names depend on those that the folders have taken.
        ggufs: list[Unit] = []
        taken_names: set[str] = set()
        for source, (label, list_folders) in enumerate(self._sources):
            for folder in _relatives_together(self._counted(self._folders(label, list_folders))):
                if source not in self._tops or (folder.top and not self._tops[source].top):
                    self._tops[source] = folder
                own = [] if folder.single else [f for f in folder.files if names.is_gguf(f.name) and is_candidate(f)]
                if own:
                    ggufs.append(Unit(replace(folder, files=own), source))
                    self.listed += len({names.split_set(file.name) for file in own})
                    folder = replace(folder, files=[file for file in folder.files if not names.is_gguf(file.name)])
                if any(map(_has_usual_name, folder.files)):
                    taken_names.add(folder.name)
                yield Unit(folder, source)
        for folder, source in ggufs:
            yield from (Unit(model, source) for model in _gguf_models(folder, taken_names))

    def without_result(self, with_result: set[int]) -> Iterator[tuple[str, str]]:
        """Once all units are read: a name and an error for each source that gave neither a model nor a failure."""
        for source, top in self._tops.items():
            if source not in with_result:
                yield top.name, f"{top.origin}: no vocabulary was found here; name a file to hear why it is not one"

    def _counted(self, folders: Iterable[Folder]) -> Iterator[Folder]:
        for folder in folders:
            self.listed += 1
            yield folder

    def _folders(self, label: str, list_folders: Callable[[], Iterable[Folder]]) -> Iterator[Folder]:
        label = printable_path(label)
        error: str | None = f"{label}: no model was found; check the place"
        try:
            for folder in list_folders():
                error = None
                yield folder
        except CatalogError as failure:
            error = str(failure)
        except OSError as failure:
            where = printable_path(failure.filename or label)
            error = f"{where}: cannot be read ({failure.strerror}); check it and its permissions"
        if error:
            yield Folder(label, label, error=error)

    def _folders_at(self, source: str) -> Iterable[Folder]:
        if source == "-":
            return [local.standard_input()]
        if source.startswith(SCHEME):
            from catalog.sources.hub.repository import hub_folders

            return _without_subfolders(source, hub_folders(source))
        _require_reachable(source)
        folders = local.scan(Path(source), self._hub_cache)
        return _without_subfolders(source, list(folders)) if self._one_model else folders
