"""Models in Ollama's store: manifests that name blobs."""

import json
import os
import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path

from catalog.errors import SourceError
from catalog.sources.files import File, Folder, local_file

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
    for manifest in sorted(root.glob("manifests/*/*/*/*")):
        if not manifest.is_file() or manifest.name.startswith("."):
            continue
        host, namespace, model, tag = manifest.parts[-4:]
        path = f"{namespace}/{model}:{tag}" if host == _DEFAULT_HOST else f"{host}/{namespace}/{model}:{tag}"
        folder = Folder(f"ollama://{path}", path.removeprefix("library/"), single=True)
        try:
            yield replace(folder, files=list(_files(root, manifest)))
        except (OSError, ValueError, LookupError, TypeError, RecursionError):
            yield replace(folder, error=f"{manifest}: not a readable Ollama manifest; run `ollama pull {folder.name}`")


def _files(root: Path, manifest: Path) -> Iterator[File]:
    for layer in json.loads(manifest.read_bytes())["layers"] or ():
        if layer["mediaType"] not in (_MODEL_LAYER, _JSON_LAYER):
            continue
        if not _DIGEST.fullmatch(layer["digest"]):
            raise ValueError(layer["digest"])
        name = "model.gguf" if layer["mediaType"] == _MODEL_LAYER else layer.get("name", "")
        if name and "/" not in name:
            yield local_file(root / "blobs" / layer["digest"].replace(":", "-"), name)
