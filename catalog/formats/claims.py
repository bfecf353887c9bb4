"""What one file declares, before it is weighed against the model's other files."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from catalog.vocabulary import limits
from catalog.vocabulary.spelling import spell_bytes
from catalog.vocabulary.table import PieceTable


class Added(NamedTuple):
    id: int
    piece: str
    special: bool | None = None


class RoleClaim(NamedTuple):
    role: str
    token_id: int | None = None
    piece: str | None = None
    foreign: bool = False
    """From a nested config that may describe another id space, such as an audio codec's."""


@dataclass
class Claims:
    format: str = ""
    table: PieceTable | None = None
    complete: bool = True
    """The table is a base vocabulary, not a list of added tokens."""
    bare: bool = False
    """The table is only pieces and ids, so --partial and --complete may say what it is."""
    languages: dict[str, PieceTable] = field(default_factory=dict)
    added: list[Added] | None = None
    """None if the file has no such list; an empty one still overrules other files."""
    names: dict[str, bool | None] = field(default_factory=dict)
    """Tokens without ids, and whether each is flagged special."""
    roles: list[RoleClaim] = field(default_factory=list)
    unset_roles: set[str] = field(default_factory=set)
    stop_strings: list[str] = field(default_factory=list)
    properties: dict[str, str] = field(default_factory=dict)
    templates: dict[str, str] = field(default_factory=dict)
    vocab_size: int | None = None
    target_vocab_size: int | None = None
    embedding_rows: set[int] = field(default_factory=set)
    shards: list[str] = field(default_factory=list)
    """The files that a weight index says hold the embedding."""
    tokenizer_class: str | None = None
    model_type: str | None = None
    language: str | None = None
    extra_ids: int | None = None
    custom_tokenizer: bool = False
    tokens_in_code: bool = False
    gaps_intended: bool = False
    rank_digest: str | None = None
    repeated_keys: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def is_base(self) -> bool:
        return bool(self.languages) or (self.table is not None and self.complete)

    @property
    def lists_tokens(self) -> bool:
        return bool(self.table or self.languages or self.added or self.names or any(r.piece for r in self.roles))


def bare_claims(table: PieceTable) -> Claims:
    return Claims(table=table, complete=table.looks_complete(), bare=True)


def checked_piece(piece: str) -> str:
    limits.check_piece_size(len(piece.encode()))
    return piece


def decoded_pieces(raw: Iterable[bytes], metaspace: bool = False) -> tuple[list[str], dict[int, bytes]]:
    """Pieces as text, and by position the bytes of those that are not UTF-8."""
    pieces, exact = [], {}
    for data in raw:
        try:
            pieces.append(data.decode())
        except UnicodeDecodeError:
            exact[len(pieces)] = data.replace("▁".encode(), b" ") if metaspace else data
            pieces.append(spell_bytes(data))
    return pieces, exact


def text_digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()


def setting_digest(setting: object) -> str:
    return text_digest(json.dumps(setting, sort_keys=True, default=repr))


def merges_digest(merges: Iterable[str]) -> str:
    """The same for the same merges in any format. Each merge is its two pieces and a space."""
    return text_digest("\n".join(merges))


def positive(value: object) -> int | None:
    """A declared size, if it is one."""
    return value if type(value) is int and 0 < value <= limits.MAX_ID + 1 else None
