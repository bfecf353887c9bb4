"""The `params` layer of an Ollama model: the texts at which Ollama ends a reply."""

from catalog.formats.claims import Claims, RoleClaims
from catalog.formats.document import Document
from catalog.formats.format import Content, Format
from catalog.formats.huggingface.tokenizer_config import object_in
from catalog.sources import names


def _read(document: Document) -> Claims:
    stops = object_in(document).get("stop")
    listed = stops if isinstance(stops, list) else [stops]
    return Claims(roles=RoleClaims(stop_strings=[stop for stop in listed if isinstance(stop, str) and stop]))


FORMAT = Format("ollama-params", Content.JSON, lambda document: document.name == names.OLLAMA_PARAMS, _read)
