"""All that an encoder is built from, as plain values that can be sent to another process."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from catalog.tokenizer.settings import AddedRun, Tokenizer


@dataclass(frozen=True)
class Definition:
    ids: Sequence[int]
    """Rising. `pieces`, `data` and `kinds` run parallel to it, and tokens without ids are left out."""
    pieces: Sequence[str]
    data: Sequence[bytes]
    kinds: Sequence[str]
    properties: Mapping[str, str]
    rule: str | None = None
    merges: str | None = None
    scores: str | None = None
    added: Sequence[AddedRun] = ()
    roles: Mapping[str, int] = field(default_factory=dict)
    """The id of each effective role."""

    @classmethod
    def of(cls, tokenizer: Tokenizer, roles: Mapping[str, int]) -> "Definition":
        rows = sorted(
            (token.id, token.piece, token.data, token.kind)
            for layer in tokenizer.vocabulary.layers
            for block in layer.blocks
            for token in block.tokens()
            if token.id is not None
        )
        return cls(
            ids=[row[0] for row in rows],
            pieces=[row[1] for row in rows],
            data=[row[2] for row in rows],
            kinds=[row[3] for row in rows],
            properties=dict(tokenizer.properties),
            rule=tokenizer.rule.text if tokenizer.rule else None,
            merges=tokenizer.merges.text if tokenizer.merges else None,
            scores=tokenizer.scores.text if tokenizer.scores else None,
            added=tuple(tokenizer.added),
            roles=dict(roles),
        )
