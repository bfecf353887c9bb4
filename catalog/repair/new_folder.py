"""`-o DIR`: a new folder that is a whole model."""

import logging
import os
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from catalog.errors import UsageError
from catalog.repair.original import Original
from catalog.repair.staging import (
    Progress,
    clear_leftovers,
    refuse_stores,
    staging_folder,
    store_holding,
    sync_folder,
    writing_meanwhile,
)
from catalog.sources import names
from catalog.sources.files import File, local_file
from catalog.sources.local.walk import walk

log = logging.getLogger(__name__)

_WEIGHTS = re.compile(r".*\.(safetensors|gguf|pt|pth|ckpt|h5|msgpack|onnx|onnx_data|ot|tflite|npz)|.*model.*\.bin")
_LARGE = 64 * 2**20
# What a tokenizer needs and the catalog does not read.
_TOKENIZER_EXTRAS = re.compile(r"(pre)?processor_config\.json|tokeniz[^/]*\.py|[^/]*\.spm")


def require_new_or_empty(output: Path) -> None:
    refuse_stores(output)
    if output.is_dir():
        clear_leftovers(output)
    if os.path.lexists(output) and (not output.is_dir() or any(output.iterdir())):
        raise UsageError(f"{output}: it already exists, and is no empty folder; choose a new name")


@contextmanager
def _parents_of(path: Path) -> Iterator[None]:
    """Makes the folders above a path, and removes them again if nothing came to lie in them."""
    missing = [parent for parent in path.parents if not parent.exists()]
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        yield
    finally:
        for parent in missing:
            with suppress(OSError):
                parent.rmdir()


@contextmanager
def new_folder(output: Path) -> Iterator[Path]:
    """A folder to fill, which takes the output's name in one step if the block ends well."""
    require_new_or_empty(output)
    real = output.resolve()
    # These cannot be replaced, or a shell would be left in a folder that is gone.
    is_fixed = real.is_dir() and (real.is_mount() or real == Path.cwd() or not os.access(real.parent, os.W_OK))
    with _parents_of(real), staging_folder(real if is_fixed else real.parent, output) as staged:
        yield staged
        sync_folder(staged)
        if is_fixed:
            for entry in list(staged.iterdir()):
                entry.rename(real / entry.name)
        else:
            if real.is_dir():
                staged.chmod(real.stat().st_mode)
                real.rmdir()
            staged.rename(real)
        sync_folder(real if is_fixed else real.parent)


def _whole_tree(directory: Path, output: Path) -> Iterator[File]:
    """Without backups, and without the other models in it, which would keep the old tokens."""
    for visit in walk(directory):
        is_other_model = visit.below and any(names.is_base(name) for name, _ in visit.files)
        if is_other_model:
            log.info("%s: left out, since it is a model of its own", visit.path)
        if is_other_model or Path(visit.path).resolve() == output.resolve():
            visit.subfolders.clear()
            continue
        if visit.error:
            raise UsageError(visit.error)
        for name, path in visit.files:
            if names.is_gguf(name):
                log.info("%s: left out, since a GGUF has a vocabulary of its own", path)
            elif not os.path.isfile(path):  # noqa: PTH113
                log.info("%s: left out, since it is a broken link or no regular file", path)
            elif not name.endswith(".orig"):
                yield local_file(path, f"{visit.below}/{name}".lstrip("/"))


def _files_to_carry(original: Original, output: Path) -> list[File]:
    folder, formats = original.folder, original.formats
    if original.is_gguf:
        if len(formats) > (ggufs := sum(format == "gguf" for format in formats.values())) > 0:
            log.info("%s: only the GGUF is written; give your Modelfile its template and parameters", original.name)
        return [file for file in folder.files if names.is_gguf(file.name) or formats.get(file.name) == "gguf"][:ggufs]
    if original.directory and not folder.loose and original.read.identity.origin == folder.origin:
        return list(_whole_tree(original.directory, output))
    own = [
        file for file in folder.files if file.given or file.name in formats or _TOKENIZER_EXTRAS.fullmatch(file.name)
    ]
    if all(file.path for file in own):
        return own
    log.info("%s: only the tokenizer and config files are written; put the weights beside them", folder.origin)
    return [file for file in own if not names.is_weights(file.name)]


def _link(file: File, path: Path) -> bool:
    """A hard link outlives the source's name. A store's files get a symbolic one, so that pruning frees their space."""
    if file.path is None:
        return False
    source = Path(file.path).resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    for make in (path.symlink_to,) if store_holding(source) else (path.hardlink_to, path.symlink_to):
        with suppress(OSError):
            make(source)
            return True
    return False


def write_model(
    original: Original,
    changed: Mapping[str, File],
    output: Path,
    progress: Progress | None,
    *,
    verify: Callable[[], None] = lambda: None,
    without: Collection[str] = (),
) -> None:
    """`verify` runs while the files are written, and raises to stop them from taking their names."""
    carried = {file.name: file for file in _files_to_carry(original, output) if file.name not in {*changed, *without}}
    with new_folder(output) as staged:
        large = [name for name, file in carried.items() if _WEIGHTS.fullmatch(name) or file.size > _LARGE]
        linked = [name for name in large if _link(carried[name], staged / name)]
        copied = {name: file for name, file in carried.items() if name not in linked}
        with writing_meanwhile({**copied, **changed}, staged, progress):
            verify()
    if linked and not original.is_gguf:
        log.info("the weights in %s are links to the source's; save new weights to another folder", output)
    elif linked:
        log.info("%s in %s is unchanged, so it is a link to the source's", min(linked), output)
