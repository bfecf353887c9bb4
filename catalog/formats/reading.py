"""Finding which format a file is in, and reading it."""

import hashlib
import re
from dataclasses import replace

from catalog.errors import LfsPointerError, NotVocabularyError
from catalog.formats import registry
from catalog.formats.claims import Claims
from catalog.formats.document import Document
from catalog.formats.format import Content, Format
from catalog.formats.lists import keras
from catalog.formats.pasted.unwrap import Unwrapper
from catalog.formats.text.encoding import decode_start
from catalog.sources import names
from catalog.sources.files import SQLITE_HEADER
from catalog.sources.signatures import packing_of

_LFS_POINTER = re.compile(rb"(\xef\xbb\xbf)?version https://git-lfs\.github\.com/spec/v1\s")


def read(document: Document, forced: Format | None = None) -> tuple[Claims, str]:
    """What the file declares, and its SHA-256: of the header alone, if it holds weights."""
    if _LFS_POINTER.match(document.head):
        raise LfsPointerError(
            f'this is a Git LFS pointer, not the file itself; fetch it with `git lfs pull --include "{document.name}"`'
        )
    if document.head.startswith(SQLITE_HEADER):
        raise NotVocabularyError("this is a SQLite database; to copy another catalog's models, use `catalog db merge`")
    format = forced or _recognized(document, Content.HEADER)
    if format and format.content is Content.HEADER:
        claims = format.claims_of(document)
        return claims, hashlib.sha256(document.header or b"").hexdigest()
    _refuse_packed(document)
    return _read_whole(document, forced)


def _read_whole(document: Document, forced: Format | None) -> tuple[Claims, str]:
    """A file that was met before is only hashed. One that many models link to is not even read."""
    memo, stamp = document.memo, document.inode_stamp
    digest_by_link = memo.get(stamp) if stamp else None
    if digest_by_link and (claims := memo.get((digest_by_link, document.name, forced))):
        return claims, digest_by_link
    digest = hashlib.sha256(document.data).hexdigest()
    if stamp:
        memo.keep(stamp, digest, 1)
    key = (digest, document.name, forced)
    if (claims := memo.get(key)) is None:
        claims = _with_notes(document, _read_forced(document, forced) if forced else _read_any(document))
        if digest_by_link or not registry.format_of(claims.format).caches_own_work:
            memo.keep(key, claims, _size_in_tokens(claims))
    return claims, digest


def _refuse_packed(document: Document) -> None:
    """Whatever `--as` says, these bytes are not the tokens."""
    packing = packing_of(document.head)
    if packing == "pickle":
        raise NotVocabularyError(
            "this is a Python pickle, which is never opened because it can run code; save the vocabulary as JSON"
        )
    if packing:
        raise NotVocabularyError(f"it is packed with {packing}; unpack it, and give the files that it holds")


def _recognized(document: Document, content: Content) -> Format | None:
    return next((format for format in registry.formats_reading(content) if format.recognize(document)), None)


def _read_fast(document: Document, format: Format) -> Claims | None:
    claims = format.read_fast(document) if format.read_fast else None
    return replace(claims, format=format.name) if claims else None


def _read_forced(document: Document, format: Format) -> Claims:
    if claims := _read_fast(document, format):
        return claims
    if format.content is not Content.BYTES and _is_binary(document.head):
        raise NotVocabularyError(f"binary data, but {format.name} is a format of text; drop or change --as")
    if format.content is Content.JSON and (document.parsed or not format.has_text_form):
        return Unwrapper([format], [], forced=True).read(document)
    if format.content is Content.ROWS:
        return Unwrapper([], [format], forced=True).read(document)
    return format.claims_of(document)


def _read_any(document: Document) -> Claims:
    for format in registry.FORMATS.values():
        if claims := _read_fast(document, format):
            return claims
    if found := _recognized(document, Content.BYTES):
        return found.claims_of(document)
    if _is_binary(document.head):
        raise NotVocabularyError("binary data in no known vocabulary format; check that it is the right file")
    return Unwrapper(registry.formats_reading(Content.JSON), registry.formats_reading(Content.ROWS)).read(document)


def _is_binary(head: bytes) -> bool:
    """True if more than one character in fifty is NUL."""
    text = decode_start(head)
    return len(head) > 200 and text.count("\0") * 50 > len(text)


def _with_notes(document: Document, claims: Claims) -> Claims:
    notes = [*claims.notes, *document.notes]
    has_usual_name = names.is_companion(document.name) or names.is_base(document.name)
    is_for_hugging_face = has_usual_name and claims.format != keras.FORMAT.name
    if is_for_hugging_face and document.name.endswith(".json") and document.failed_as_json:
        notes.append("it was read, but it is not strict JSON, so Hugging Face's loaders will reject it")
    return replace(claims, notes=notes)


def _size_in_tokens(claims: Claims) -> int:
    """Roughly how much memory the claims take. A token costs about as much as 200 characters of other text."""
    tokens = claims.tokens
    listed = len(tokens.table or ()) + len(tokens.added or ()) + sum(map(len, tokens.languages.values()))
    merges = claims.settings.merges.text if claims.settings.merges else ""
    return 10 + listed + sum(map(len, [merges, *claims.settings.templates.values()])) // 200
