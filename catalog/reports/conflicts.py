"""Ids that models reserve for different tokens."""

from collections import defaultdict
from collections.abc import Sequence

from sqlalchemy import Connection

from catalog.records import ConflictRow
from catalog.reports.blocks import Layout, layout_of, read_blocks
from catalog.reports.selecting import named
from catalog.vocabulary.tokens import Token


def disputed_ids(blocks: dict[int, list[Token]]) -> set[int]:
    meanings: dict[int | None, set[bytes]] = defaultdict(set)
    for tokens in blocks.values():
        for token in tokens:
            meanings[token.id].add(token.data)
    return {token_id for token_id, found in meanings.items() if token_id is not None and len(found) > 1}


def reserved_blocks(connection: Connection, layout: Layout) -> dict[int, list[Token]]:
    return dict(read_blocks(connection, layout.block_ids(reserved=True)))


def conflicts(connection: Connection, names: Sequence[str]) -> list[ConflictRow]:
    layout = layout_of(connection, named(connection, names))
    blocks = reserved_blocks(connection, layout)
    disputed = disputed_ids(blocks)
    in_block = {block_id: [token for token in tokens if token.id in disputed] for block_id, tokens in blocks.items()}
    in_layer = {
        layer: [token for block_id in layout.blocks[layer] for token in in_block[block_id]] for layer in layout.reserved
    }
    by_id: dict[int, list[ConflictRow]] = {token_id: [] for token_id in sorted(disputed)}
    for model, layers in layout.layers.items():
        for layer in layers:
            for token_id, piece, _, kind, _ in in_layer.get(layer, ()):
                by_id[token_id or 0].append(ConflictRow(token_id or 0, model, piece, kind))
    return [row for rows in by_id.values() for row in rows]
