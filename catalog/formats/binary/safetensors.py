"""The embedding's row count from a safetensors header, and from an index the shard that has it."""

import re

from catalog.errors import FormatError
from catalog.formats.claims import Claims, SizeClaims
from catalog.formats.document import Document
from catalog.formats.format import Content, Format
from catalog.formats.text import strict_json
from catalog.vocabulary import limits
from catalog.vocabulary.limits import valid_size

_EMBEDDING = re.compile(
    r"(?:^|\.)(?:embed_tokens|wte|word_embeddings|tok_embeddings|embed_in|shared|token_embeddings?"
    r"|backbone\.embeddings?|rwkv\.embeddings|model\.embeddings)"
    r"(?:\.base_layer|\.modules_to_save(?:\.default)?)?\.weight$"  # PEFT wraps the embedding that it saves.
)
_NOT_TEXT = re.compile(r"vision|visual|image|audio|speech|talker|codec|position|token_type")


def _is_embedding(tensor: str) -> bool:
    return _EMBEDDING.search(tensor) is not None and _NOT_TEXT.search(tensor) is None


def _recognize(document: Document) -> bool:
    head = document.head
    return document.name.endswith(".safetensors") or (head[8:10] in (b'{"', b"{}") and head[5:8] == bytes(3))


def _read(document: Document) -> Claims:
    size = int.from_bytes(document.head[:8], "little")
    if size + 8 > document.size:
        raise FormatError(f"its header declares {size:,} bytes, more than the file holds; download it again")
    limits.check_size(size, "the header")
    header = document.head[: 8 + size]
    document.stream.seek(len(header))
    document.header = header + document.stream.read(8 + size - len(header))
    parsed = strict_json.parse(document.header[8:].decode(errors="surrogateescape"))
    if parsed is None or not isinstance(parsed.value, dict):
        raise FormatError("its header is not a JSON object; download it again")
    shapes = [
        entry.get("shape") for name, entry in parsed.value.items() if _is_embedding(name) and isinstance(entry, dict)
    ]
    # A quantized embedding can be flattened to one column, whose length is no row count.
    counts = (valid_size(s[0]) for s in shapes if isinstance(s, list) and len(s) == 2 and s[1] != 1)
    return Claims(sizes=SizeClaims(embedding_rows=frozenset(filter(None, counts))))


def _read_index(document: Document) -> Claims:
    shards = document.fields.get("weight_map")
    if not isinstance(shards, dict):
        raise FormatError("it has no weight_map; download it again")
    with_embedding = {str(shard) for tensor, shard in shards.items() if _is_embedding(tensor)}
    return Claims(sizes=SizeClaims(embedding_shards=sorted(with_embedding)))


FORMAT = Format("safetensors", Content.HEADER, _recognize, _read)
INDEX = Format(
    "safetensors-index", Content.JSON, lambda document: isinstance(document.fields.get("weight_map"), dict), _read_index
)
