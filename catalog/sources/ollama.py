"""Models in Ollama's store: manifests that name blobs."""

import json
import os
import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from catalog.errors import SourceError
from catalog.sources.files import File, Folder, local_file, printable_path
from catalog.sources.local.walk import walk

_DEFAULT_HOST = "registry.ollama.ai"
_MODEL_LAYER = "application/vnd.ollama.image.model"
_JSON_LAYER = "application/vnd.ollama.image.json"
_DIGEST = re.compile(r"sha256:[0-9a-f]{64}")


def is_store(subfolders: Collection[str]) -> bool:
    return "manifests" in subfolders and "blobs" in subfolders


def default_store() -> Path:
    root = Path(os.environ.get("OLLAMA_MODELS") or "~/.ollama/models").expanduser()
    if not (root / "manifests").is_dir():
        raise SourceError(f"{root}: there are no Ollama models here; set OLLAMA_MODELS to where they are")
    return root


def store_folders(root: Path) -> Iterator[Folder]:
    for visit in walk(root / "manifests"):
        if visit.error:
            yield Folder(printable_path(visit.path), f"manifests/{visit.below}", error=visit.error)
        # A manifest lies at manifests/HOST/NAMESPACE/MODEL/TAG.
        elif visit.below.count("/") == 2:
            for tag, manifest in visit.files:
                if not tag.startswith("."):
                    yield _model_folder(root, f"{visit.below}:{printable_path(tag)}", manifest)


def _model_folder(root: Path, full_name: str, manifest: str) -> Folder:
    name = full_name.removeprefix(f"{_DEFAULT_HOST}/")
    folder = Folder(f"ollama://{name}", name.removeprefix("library/"), places=(str(root.absolute()),), single=True)
    try:
        with local_file(manifest, "manifest").open() as stream:
            return replace(folder, files=list(_files(root, json.load(stream))))
    except OSError as error:
        fault = f"cannot be read ({error.strerror}); check the file and its permissions"
    except (ValueError, LookupError, TypeError, RecursionError):
        fault = f"not a readable Ollama manifest; run `ollama pull {folder.name}`"
    return replace(folder, error=f"{printable_path(manifest)}: {fault}")


def _files(root: Path, manifest: Any) -> Iterator[File]:
    for layer in manifest["layers"] or ():
        if layer["mediaType"] not in (_MODEL_LAYER, _JSON_LAYER):
            continue
        if not _DIGEST.fullmatch(layer["digest"]):
            raise ValueError(layer["digest"])
        name = "model.gguf" if layer["mediaType"] == _MODEL_LAYER else layer.get("name", "")
        if name and "/" not in name:
            yield local_file(root / "blobs" / layer["digest"].replace(":", "-"), name)
