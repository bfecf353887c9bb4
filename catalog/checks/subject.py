"""One model as the checks see it: the merged tokens, and every claim that lost on the way."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from catalog.checks.rendering import Rendering
from catalog.formats.format import ClaimSource
from catalog.vocabulary.ranges import Span
from catalog.vocabulary.tokens import Token


class Dispute(NamedTuple):
    """A claim, and the one that contradicts it."""

    token_id: int
    piece: str
    source: str
    other_id: int
    other_piece: str | None
    other_source: str


class ResolvedRole(NamedTuple):
    """One file's claim about a role, with the id or piece that the vocabulary gives it."""

    role: str
    token_id: int | None
    piece: str | None
    source: str
    effective: bool
    claimed_by: ClaimSource


@dataclass
class Disputes:
    ids: list[Dispute] = field(default_factory=list)
    """One id, two tokens."""
    pieces: list[Dispute] = field(default_factory=list)
    """One token, two ids."""
    flags: dict[int, set[tuple[str, bool]]] = field(default_factory=dict)
    """By id, each file that says whether the token is special."""
    names: list[tuple[str, str]] = field(default_factory=list)
    """Names that the vocabulary lacks, each with its file."""


@dataclass
class Subject:
    token_at: Callable[[int], Token | None]
    token_named: Callable[[str], Token | None]
    reserved: list[Token]
    """Filled only if the model has a template."""
    spans: list[Span]
    """The ids that have a token."""
    base_source: str | None
    all_tokens_known: bool
    """The model is complete, and keeps no tokens in code."""
    holes: list[Span]
    """Below the last id, less those that the format or a preset intends."""
    first_recounted_id: int | None
    """The first added id that the tokenizers library would not honour."""
    vocab_size: int | None
    embedding_rows: int | None
    size_source: str | None
    roles: list[ResolvedRole]
    stop_strings: list[str]
    disputes: Disputes
    repeated_pieces: list[tuple[int, int]]
    """Two ids of one piece."""
    repeated_keys: list[tuple[str, str]]
    """A file, and a key that it repeats."""
    pointers: list[str]
    template: Rendering | None
    template_source: str | None

    def checked_roles(self, *roles: str) -> list[ResolvedRole]:
        """The claims about these roles, or about all, without those that are set aside."""
        return [c for c in self.roles if c.claimed_by is not ClaimSource.SET_ASIDE and (not roles or c.role in roles)]

    @property
    def stops(self) -> list[ResolvedRole]:
        return self.checked_roles("eos", "eot", "eom")

    @property
    def media_ids(self) -> set[int | None]:
        """Ids that the model swaps for image or sound features, so that they need no embedding row."""
        media = ("image", "img", "audio", "video", "vision")
        named = (
            c for c in self.roles if c.claimed_by is not ClaimSource.TOKENIZER and any(word in c.role for word in media)
        )
        return {claim.token_id for claim in named} if self.embedding_rows is None else set()
