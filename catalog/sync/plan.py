"""From what the user named to units of work: sets of files that are read together."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from catalog.assemble.options import Options
from catalog.errors import CatalogError, SourceError, UsageError
from catalog.sources import hub_cache, local, names, ollama
from catalog.sources.candidates import is_candidate, own_name
from catalog.sources.files import File, Folder, printable_path
from catalog.sources.hub_address import SCHEME

log = logging.getLogger(__name__)
_TOKEN_COMPANIONS = ("added_tokens.json", "tokenizer_config.json", "special_tokens_map.json")


def _holds_model(folder: Folder) -> bool:
    return any(
        f.name in _TOKEN_COMPANIONS or names.is_base(f.name) or (names.hints_at_vocabulary(f.name) and is_candidate(f))
        for f in folder.files
    )


def _own_model(source: str, folders: list[Folder]) -> list[Folder]:
    """A folder that holds a model stands for it, and not for the checkpoints and exports below it."""
    top = [folder for folder in folders if folder.top and _holds_model(folder)]
    if top and (below := [folder.origin for folder in folders if not folder.top and _holds_model(folder)]):
        log.info("%s: left out %d subfolder(s) that hold models too, such as %s", source, len(below), below[0])
    return top or folders


def _folders_of(source: str, one_model: bool) -> list[Folder]:
    if source == "-":
        return [local.standard_input()]
    if source.startswith(SCHEME):
        from catalog.sources.hub import hub_folders

        return _own_model(source, hub_folders(source))
    if not local.exists(source):
        hint = f"; for a Hub model, write {SCHEME}{source}" if source.count("/") == 1 and "." not in source[:2] else ""
        raise SourceError(f"{printable_path(source)}: no such file or folder; check the path{hint}")
    folders = list(local.scan(Path(source)))
    return _own_model(source, folders) if one_model else folders


def _by_base_size(folders: Iterable[Folder]) -> list[Folder]:
    """Fine-tunes of one base have files of about one size. Read in a row, they decode it once."""
    return sorted(
        folders, key=lambda folder: max((f.size >> 12 for f in folder.files if names.is_base(f.name)), default=0)
    )


def _joined(name: str, sources: Sequence[list[Folder]]) -> Folder:
    folders = []
    for found in sources:
        holders = [folder for folder in found if folder.loose or folder.error or _holds_model(folder)] or found[:1]
        if len(holders) > 1 and not all(folder.loose for folder in holders):
            raise UsageError(
                f"--name is for one model, but {holders[0].origin} and {holders[1].origin} each hold one; "
                "drop --name, or give one of them"
            )
        folders += holders
    error = next((folder.error for folder in folders if folder.error), None)
    lead = next((folder for folder in folders if not folder.loose), folders[0])
    return replace(lead, name=name, files=[f for folder in folders for f in folder.files], top=True, error=error)


def _units(folder: Folder, taken: set[str]) -> Iterator[Folder]:
    """Each GGUF file is a unit, so that a folder of many is not read again when one changes."""
    if folder.single:
        yield folder
        return
    sets: dict[str, list[File]] = {}
    for file in folder.files:
        if names.is_gguf(file.name) and is_candidate(file):
            sets.setdefault(names.split_set(file.name), []).append(file)
    rest = [file for file in folder.files if not names.is_gguf(file.name)]
    if rest or not sets:
        yield replace(folder, files=rest)
    for name, files in sets.items():
        # A conversion is often named after its folder, and then keeps its extension.
        own = own_name(folder, name, with_extension=own_name(folder, name) in taken)
        yield replace(folder, origin=files[0].origin, name=own, files=files, single=True)


def plan(
    sources: Sequence[str],
    options: Options,
    *,
    samples: bool = False,
    hf_cache: bool = False,
    from_ollama: bool = False,
    one_model: bool = False,
) -> list[list[Folder]]:
    """The units of each source. A source that cannot be reached is a unit that carries its error."""
    if "-" in sources and not options.name:
        raise UsageError("standard input has no name; give one with --name")
    if options.name and (samples or hf_cache or from_ollama):
        raise UsageError("--name is for one model; drop it from --samples, --hf-cache and --ollama")
    files = dict.fromkeys(s for s in sources if s != "-" and local.exists(s) and not Path(s).is_dir())
    found = [list(local.loose_files([Path(file) for file in files]))] if files else []
    places: list[tuple[str, Callable[[], Iterable[Folder]]]] = [
        (source, partial(_folders_of, source, one_model or bool(options.name)))
        for source in dict.fromkeys(sources)
        if source not in files
    ]
    places += [("samples", local.samples)] * samples + [("--hf-cache", hub_cache.cache_folders)] * hf_cache
    places += [("--ollama", lambda: ollama.store_folders(ollama.default_store()))] * from_ollama
    for label, folders_of in places:
        label = printable_path(label)
        try:
            nothing = Folder(label, label, error=f"{label}: no model was found; check the place")
            found.append(_by_base_size(folders_of()) or [nothing])
        except (CatalogError, OSError) as error:
            found.append([Folder(label, label, error=str(error))])
    if options.name:
        return [[_joined(options.name, found)]]
    taken = {
        folder.name
        for folders in found
        for folder in folders
        if any(
            file.name in _TOKEN_COMPANIONS or names.is_base(file.name)
            for file in folder.files
            if not names.is_gguf(file.name)
        )
    }
    return [[unit for folder in folders for unit in _units(folder, taken)] for folders in found]


def stamp_of(unit: Folder, options: Options) -> bytes | None:
    """Equal only if no file of the unit has changed, appeared or gone."""
    files = [(file.origin, file.stamp, file.given) for file in unit.files if is_candidate(file)]
    if unit.error or not files or any(stamp is None for _, stamp, _ in files):
        return None
    return options.digest((unit.origin, unit.revision, options.name, files))
