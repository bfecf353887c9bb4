"""Ids that models reserve for different tokens."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from sqlalchemy import Connection, func, select

from catalog.records import ConflictRow, TokenGroup
from catalog.reports.blocks import Layout, read_blocks
from catalog.reports.holders import Holders
from catalog.reports.selecting import among, named
from catalog.reports.token_groups import rows_of, token_groups
from catalog.store import schema
from catalog.vocabulary.tokens import Token


def disputed_ids(blocks: dict[int, list[Token]]) -> set[int]:
    meanings: dict[int | None, set[bytes]] = defaultdict(set)
    for tokens in blocks.values():
        for token in tokens:
            meanings[token.id].add(token.data)
    return {token_id for token_id, found in meanings.items() if token_id is not None and len(found) > 1}


def reserved_blocks(connection: Connection, layout: Layout) -> dict[int, list[Token]]:
    return dict(read_blocks(connection, layout.block_ids(reserved=True)))


def conflict_groups(connection: Connection, names: Sequence[str]) -> Iterator[TokenGroup]:
    """By id, the reserved tokens at each id where their bytes differ."""
    holders, tokens = Holders(connection, names=named(connection, names)), schema.block_tokens.c
    is_held = holders.has_block(tokens.block_id, reserved=True)
    # Adding 0 keeps SQLite off the index of ids, which would lead it through every ordinary token too.
    token_id = tokens.token_id + 0
    differ = func.min(schema.token_bytes) != func.max(schema.token_bytes)
    disputed = connection.scalars(select(token_id).where(is_held).group_by(token_id).having(differ)).all()
    return token_groups(connection, holders, [is_held, among(token_id, disputed)], with_roles=False)


def conflicts(connection: Connection, names: Sequence[str]) -> Iterator[ConflictRow]:
    rows = rows_of(conflict_groups(connection, names))
    return (ConflictRow(row.token_id or 0, row.model, row.piece, row.kind) for row in rows)
