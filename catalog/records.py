"""The rows that the catalog answers with. Their fields are the output columns."""

from dataclasses import dataclass
from typing import TypeVar, dataclass_transform

T = TypeVar("T")


@dataclass_transform(frozen_default=True)
def _record(cls: type[T]) -> type[T]:
    return dataclass(frozen=True, slots=True)(cls)


@_record
class IngestRow:
    model: str
    status: str
    """`added`, `updated`, `unchanged` or `failed`."""
    format: str | None = None
    token_count: int | None = None
    errors: int = 0
    warnings: int = 0
    """With `errors`: the model's findings of each severity."""
    message: str | None = None
    """Why it failed."""


@_record
class ModelRow:
    name: str
    format: str
    origin: str
    revision: str | None
    partial: bool
    token_count: int
    reserved_count: int
    max_id: int | None
    vocab_size: int | None
    embedding_rows: int | None
    fingerprint: str
    ingested_at: str
    tokens_in_code: bool


@_record
class TokenRow:
    model: str
    token_id: int | None
    piece: str
    text: str | None
    kind: str
    reserved: bool
    roles: tuple[str, ...]


@_record
class Unlisted:
    """The models that have no token at some of the ids that were asked about."""

    unknown: tuple[str, ...]
    unassigned: tuple[str, ...]
    beyond: tuple[str, ...]
    """Their embedding ends before the id."""


@_record
class RangeRow:
    model: str
    first_id: int
    last_id: int
    size: int
    kind: str
    reserved: bool
    pattern: str | None
    first_n: int | None
    last_n: int | None


@_record
class RoleRow:
    model: str
    role: str
    token_id: int | None
    piece: str | None
    source: str
    effective: bool


@_record
class SourceRow:
    model: str
    path: str
    format: str
    size: int | None
    sha256: str | None


@_record
class FindingRow:
    model: str
    code: str
    severity: str
    token_id: int | None
    last_id: int | None
    source: str | None
    message: str


@_record
class ModelDetail(ModelRow):
    roles: tuple[RoleRow, ...]
    ranges: tuple[RangeRow, ...]
    reserved_tokens: tuple[TokenRow, ...]
    sources: tuple[SourceRow, ...]
    properties: dict[str, str]
    findings: tuple[FindingRow, ...]


@_record
class ConflictRow:
    token_id: int
    model: str
    piece: str
    kind: str


@_record
class FreeRow:
    first_id: int
    last_id: int
    size: int
    needs_resize: bool
    why: str


@_record
class DiffRow:
    change: str
    id_a: int | None
    id_b: int | None
    a: str | None
    b: str | None
    subject: str | None = None
    """The role, the property or the retyped piece."""
    padding: bool = False
    """A converter's filler token, which is no real difference."""


@_record
class RemapRow:
    id_a: int
    id_b: int | None
    piece: str


@_record
class CompatRow:
    use: str
    verdict: str
    reason: str


@_record
class SimilarRow:
    model: str
    relation: str
    same_id: int
    shared: int


@_record
class ScriptRow:
    model: str
    script: str
    tokens: int
    share: float
