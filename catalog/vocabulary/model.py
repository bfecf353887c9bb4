"""One model, read and merged, ready to be stored."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from catalog.vocabulary.ranges import Span

if TYPE_CHECKING:
    from catalog.vocabulary.blocks import Vocabulary


class Role(NamedTuple):
    role: str
    token_id: int | None
    piece: str | None
    source: str
    effective: bool


class Source(NamedTuple):
    path: str
    format: str
    size: int | None
    sha256: str | None


class Finding(NamedTuple):
    code: str
    severity: str
    token_id: int | None
    last_id: int | None
    source: str | None
    message: str


class Identity(NamedTuple):
    name: str
    named: bool
    """The user chose the name."""
    origin: str
    part: str
    revision: str | None
    input_digest: bytes
    """Of its files, the ingest options and the version of the rules."""


@dataclass(frozen=True)
class Model:
    format: str
    vocabulary: "Vocabulary"
    partial: bool
    tokens_in_code: bool
    vocab_size: int | None
    embedding_rows: int | None
    unassigned: Sequence[Span]
    roles: Sequence[Role]
    sources: Sequence[Source]
    properties: Mapping[str, str]
    findings: Sequence[Finding]


def embedding_size(embedding_rows: int | None, vocab_size: int | None, max_id: int | None) -> int:
    return embedding_rows or vocab_size or (0 if max_id is None else max_id + 1)


def id_space(embedding_rows: int | None, vocab_size: int | None, max_id: int | None) -> int:
    """The embedding's size, or more if some token lies past it."""
    return max(embedding_size(embedding_rows, vocab_size, max_id), embedding_size(None, None, max_id))
