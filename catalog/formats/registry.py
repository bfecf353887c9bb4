"""Every format, in the order in which content is tested."""

import hashlib
import re

from catalog.errors import FormatError, LfsPointerError, NotVocabularyError, UsageError
from catalog.formats import (
    chat_template,
    ctranslate2,
    fairseq,
    gguf,
    id_map,
    listing,
    llama2c,
    marian,
    merges,
    model_config,
    piper,
    printed_tokenizer,
    rwkv,
    safetensors,
    sentencepiece_model,
    sentencepiece_vocab,
    table,
    tekken,
    tiktoken,
    tokenizer_config,
    tokenizer_json,
    tokens_txt,
    vocab_txt,
)
from catalog.formats.claims import Claims
from catalog.formats.document import Document, Format
from catalog.formats.text.encoding import wide_encoding
from catalog.formats.unwrap import Unwrapper, read_with
from catalog.sources import names

# Read from the bytes as they are.
HEADER_FORMATS = (gguf.FORMAT, safetensors.FORMAT)
BINARY_FORMATS = (*HEADER_FORMATS, sentencepiece_model.FORMAT, llama2c.FORMAT, chat_template.FORMAT, merges.FORMAT)
# Read once the text is unwrapped.
JSON_FORMATS = (
    tokenizer_json.FORMAT,
    tekken.FORMAT,
    piper.FORMAT,
    safetensors.INDEX,
    model_config.GENERATION_CONFIG,
    model_config.CONFIG,
    tokenizer_config.SPECIAL_TOKENS_MAP,
    tokenizer_config.TOKENIZER_CONFIG,
    id_map.ADDED_TOKENS,
    id_map.VOCAB_JSON,
    ctranslate2.FORMAT,
)
LINE_FORMATS = (
    printed_tokenizer.FORMAT,
    rwkv.FORMAT,
    tiktoken.FORMAT,
    sentencepiece_vocab.FORMAT,
    table.FORMAT,
    marian.FORMAT,
    tokens_txt.FORMAT,
    fairseq.FORMAT,
    listing.FORMAT,
)
FORMATS = {f.name: f for f in (*BINARY_FORMATS, *JSON_FORMATS, *LINE_FORMATS, vocab_txt.FORMAT)}

_LFS_POINTER = re.compile(rb"(\xef\xbb\xbf)?version https://git-lfs\.github\.com/spec/v1\s")


def format_named(name: str) -> Format:
    if name not in FORMATS:
        raise UsageError(f"there is no format {name!r}; choose from {', '.join(sorted(FORMATS))}")
    return FORMATS[name]


def _claims(document: Document, forced: Format | None) -> Claims:
    if forced in (None, tokenizer_json.FORMAT) and (claims := tokenizer_json.read_clean(document)):
        return claims
    if forced in (None, tekken.FORMAT) and (claims := tekken.read_clean(document)):
        return claims
    if forced in JSON_FORMATS and not (forced is ctranslate2.FORMAT and not document.parsed):
        return Unwrapper([forced], [], forced=True).read(document)
    if forced in LINE_FORMATS:
        return Unwrapper([], [forced], forced=True).read(document)
    if found := forced or next((f for f in BINARY_FORMATS if f.recognize(document)), None):
        return read_with(document, found)
    if document.head.count(0) * 50 > len(document.head) > 200 and not wide_encoding(document.head):
        raise NotVocabularyError("binary data in no known vocabulary format; check that it is the right file")
    return Unwrapper(JSON_FORMATS, LINE_FORMATS).read(document)


def _read(document: Document, forced: Format | None) -> Claims:
    try:
        claims = _claims(document, forced)
    except MemoryError:
        raise FormatError("it does not fit in memory; check that it is the right file") from None
    claims.notes += document.notes
    is_read_by_loaders = document.name.endswith(".json") and (
        names.is_companion(document.name) or names.is_base(document.name)
    )
    if is_read_by_loaders and document.__dict__.get("parsed", True) is None:
        claims.notes.append("it was read, but it is not strict JSON, so Hugging Face's loaders will reject it")
    return claims


def read(document: Document, forced: Format | None = None) -> tuple[Claims, str]:
    """What the file declares, and its SHA-256: of the header alone, if it holds weights."""
    if _LFS_POINTER.match(document.head):
        raise LfsPointerError(
            f'this is a Git LFS pointer, not the file itself; fetch it with `git lfs pull --include "{document.name}"`'
        )
    if forced in HEADER_FORMATS or (not forced and any(f.recognize(document) for f in HEADER_FORMATS)):
        claims = read_with(document, forced or next(f for f in HEADER_FORMATS if f.recognize(document)))
        return claims, hashlib.sha256(document.header or b"").hexdigest()
    digest = hashlib.sha256(document.data).hexdigest()
    key = (digest, document.name, forced)
    if (claims := document.memo.get(key)) is None:
        claims = _read(document, forced)
        # A tokenizer.json keeps its base in the memo by itself, whatever is added to it.
        if claims.format != tokenizer_json.FORMAT.name:
            tables = [claims.table or (), claims.added or (), *claims.languages.values()]
            document.memo.keep(
                key, claims, 10 + sum(map(len, tables)) + sum(map(len, claims.templates.values())) // 200
            )
    return claims, digest
