"""Finding the vocabularies whose tokens and ranges are still as they were stored."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from sqlalchemy import Column, Connection, LargeBinary, cast, select

from catalog.store import schema
from catalog.vocabulary.blocks import Block
from catalog.vocabulary.digests import digest_of
from catalog.vocabulary.ranges import Range, families, join_ranges
from catalog.vocabulary.tokens import KINDS, RESERVED_KINDS, text_of


def _grouped(connection: Connection, owner: Column[int], *columns: Column[Any]) -> dict[int, list[tuple[Any, ...]]]:
    """The rows of these columns by their owner, in the order of the first column."""
    found: dict[int, list[tuple[Any, ...]]] = defaultdict(list)
    for owner_id, *values in connection.execute(select(owner, *columns).order_by(columns[0])):
        found[owner_id].append(tuple(values))
    return found


def _intact_blocks(connection: Connection) -> Iterator[tuple[int, Block]]:
    tokens = schema.block_tokens.c
    digests = {row.id: row.digest for row in connection.execute(select(schema.blocks))}
    # As bytes, since damaged text may not decode.
    piece, text = cast(tokens.piece, LargeBinary), cast(tokens.text, LargeBinary)
    query = select(tokens.block_id, tokens.token_id, piece, text, schema.token_bytes, tokens.kind, tokens.special)
    for block_id, rows in groupby(connection.execute(query.order_by(tokens.block_id, tokens.slot)), lambda row: row[0]):
        _, ids, pieces, texts, data, kinds, specials = zip(*rows, strict=True)
        if (
            set(map(type, data)) != {bytes}
            or not set(kinds) <= set(range(len(KINDS)))
            or not set(specials) <= {None, 0, 1}
        ):
            continue
        flags = [None if special is None else bool(special) for special in specials]
        block = Block(ids, [p.decode(errors="replace") for p in pieces], data, [KINDS[kind] for kind in kinds], flags)
        texts_agree = all(t == (None if text_of(d) is None else d) for t, d in zip(texts, data, strict=True))
        if texts_agree and block.digest == digests.get(block_id):
            yield block_id, block


class _Summary:
    """What is needed of a block, a layer or a vocabulary to verify it, without its ordinary tokens."""

    def __init__(self) -> None:
        self.digests: list[bytes] = []
        self.count = 0
        self.runs: list[Range] = []
        self.reserved: list[tuple[int | None, str, str]] = []

    def add(self, other: "_Summary") -> None:
        self.digests += other.digests
        self.count += other.count
        self.runs += other.runs
        self.reserved += other.reserved

    @classmethod
    def of(cls, block: Block) -> "_Summary":
        layer = cls()
        layer.digests, layer.count = [block.digest], len(block.ids)
        if block.kinds[0] in RESERVED_KINDS:
            layer.reserved = list(zip(block.ids, block.pieces, block.kinds, strict=True))
        else:
            layer.runs = block.runs
        return layer


def _intact_layers(connection: Connection) -> Iterator[tuple[int, _Summary]]:
    blocks = {block_id: _Summary.of(block) for block_id, block in _intact_blocks(connection)}
    members = _grouped(connection, *schema.layer_blocks.c["layer_id", "position", "block_id"])
    noted_segments = _grouped(connection, *schema.layer_segments.c["layer_id", "segment"])
    for layer_id, digest in connection.execute(select(schema.layers.c.id, schema.layers.c.digest)):
        layer = _Summary()
        for _, block_id in members[layer_id]:
            layer.add(blocks.get(block_id, _Summary()))
        segments = sorted({(block_id >> schema.SEGMENT_BITS,) for _, block_id in members[layer_id]})
        if digest_of(layer.digests) == digest and noted_segments[layer_id] == segments:
            layer.digests = [digest]
            yield layer_id, layer


def _layer_order(layer: _Summary) -> tuple[bool, int]:
    """Ordinary tokens come first, then reserved ones by id, then names."""
    first = layer.reserved[0][0] if layer.reserved else -1
    return first is None, first or 0


def intact_vocabularies(connection: Connection) -> Iterator[tuple[int, bytes]]:
    """The id and digest of each."""
    layers = dict(_intact_layers(connection))
    members = _grouped(connection, *schema.vocabulary_layers.c["vocabulary_id", "layer_id", "reserved"])
    ranges = _grouped(connection, schema.ranges.c.vocabulary_id, *(schema.ranges.c[name] for name in Range._fields))
    columns = schema.vocabularies.c["id", "digest", "token_count", "reserved_count", "max_id"]
    for vocabulary_id, *stored in connection.execute(select(*columns)):
        whole = _Summary()
        found = [
            layers[i] for i, reserved in members[vocabulary_id] if i in layers and reserved == bool(layers[i].reserved)
        ]
        for layer in sorted(found, key=_layer_order):
            whole.add(layer)
        runs = join_ranges([*whole.runs, *families([(i, p, k) for i, p, k in whole.reserved if i is not None])])
        expected = [digest_of(whole.digests), whole.count, len(whole.reserved), runs[-1].last_id if runs else None]
        if stored == expected and len(found) == len(members[vocabulary_id]) and ranges[vocabulary_id] == runs:
            yield vocabulary_id, stored[0]
