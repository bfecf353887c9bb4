"""One model with all its files merged, ready to be stored."""

from collections.abc import Sequence
from dataclasses import dataclass

from catalog.tokenizer.settings import Tokenizer
from catalog.vocabulary.model import Finding, Role, Source
from catalog.vocabulary.ranges import Span


@dataclass(frozen=True)
class Model:
    format: str
    tokenizer: Tokenizer
    partial: bool
    tokens_in_code: bool
    vocab_size: int | None
    embedding_rows: int | None
    unassigned: Sequence[Span]
    roles: Sequence[Role]
    sources: Sequence[Source]
    findings: Sequence[Finding]


@dataclass(frozen=True)
class Failure:
    """A model that could not be read."""

    name: str
    message: str
    gated: bool = False
