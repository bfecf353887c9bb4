"""Finding rows that have changed or gone since they were stored."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from sqlalchemy import Connection, LargeBinary, Table, cast, select

from catalog.store import schema
from catalog.store.writer import DIGESTED_COLUMNS, rows_digest
from catalog.vocabulary.blocks import Block
from catalog.vocabulary.digests import digest_of
from catalog.vocabulary.ranges import Range, families, join_ranges
from catalog.vocabulary.tokens import KINDS, RESERVED_KINDS, text_of


def _by_owner(connection: Connection, table: Table, owner: str, *order: str) -> dict[int, list[Any]]:
    columns = [column for column in table.c if column.name not in ("id", owner)]
    found: dict[int, list[Any]] = defaultdict(list)
    for owner_id, *values in connection.execute(select(table.c[owner], *columns).order_by(*order)):
        found[owner_id].append(values)
    return found


def _intact_blocks(connection: Connection) -> Iterator[tuple[int, Block]]:
    tokens = schema.block_tokens.c
    digests = {row.id: row.digest for row in connection.execute(select(schema.blocks))}
    # As bytes, since damaged text may not decode.
    piece, text = cast(tokens.piece, LargeBinary), cast(tokens.text, LargeBinary)
    query = select(tokens.block_id, tokens.token_id, piece, text, tokens.bytes, tokens.kind, tokens.special)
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


class _Layer:
    """What a vocabulary needs to know of a layer, without its ordinary tokens."""

    def __init__(self) -> None:
        self.digests: list[bytes] = []
        self.count = 0
        self.runs: list[Range] = []
        self.reserved: list[tuple[int | None, str, str]] = []

    def add(self, other: "_Layer") -> None:
        self.digests += other.digests
        self.count += other.count
        self.runs += other.runs
        self.reserved += other.reserved

    @classmethod
    def of(cls, block: Block) -> "_Layer":
        layer = cls()
        layer.digests, layer.count = [block.digest], len(block.ids)
        if block.kinds[0] in RESERVED_KINDS:
            layer.reserved = list(zip(block.ids, block.pieces, block.kinds, strict=True))
        else:
            layer.runs = block.runs
        return layer


def _intact_layers(connection: Connection) -> Iterator[tuple[int, _Layer]]:
    blocks = {block_id: _Layer.of(block) for block_id, block in _intact_blocks(connection)}
    members = _by_owner(connection, schema.layer_blocks, "layer_id", "position")
    for layer_id, digest in connection.execute(select(schema.layers)):
        layer = _Layer()
        for block_id, _ in members[layer_id]:
            layer.add(blocks.get(block_id, _Layer()))
        if digest_of(layer.digests) == digest:
            layer.digests = [digest]
            yield layer_id, layer


def _place(layer: _Layer) -> tuple[bool, int]:
    """Ordinary tokens come first, then reserved ones by id, then names."""
    first = layer.reserved[0][0] if layer.reserved else -1
    return first is None, first or 0


def _intact_vocabularies(connection: Connection) -> Iterator[tuple[int, bytes]]:
    layers = dict(_intact_layers(connection))
    members = _by_owner(connection, schema.vocabulary_layers, "vocabulary_id")
    ranges = _by_owner(connection, schema.ranges, "vocabulary_id", "first_id")
    for vocabulary_id, *stored in connection.execute(select(schema.vocabularies)):
        whole = _Layer()
        found = [
            layers[i] for i, reserved in members[vocabulary_id] if i in layers and reserved == bool(layers[i].reserved)
        ]
        for layer in sorted(found, key=_place):
            whole.add(layer)
        runs = join_ranges([*whole.runs, *families([(i, p, k) for i, p, k in whole.reserved if i is not None])])
        expected = [digest_of(whole.digests), whole.count, len(whole.reserved), runs[-1].last_id if runs else None]
        if (
            stored == expected
            and len(found) == len(members[vocabulary_id])
            and ranges[vocabulary_id] == list(map(list, runs))
        ):
            yield vocabulary_id, stored[0]


def problems(connection: Connection) -> Iterator[str]:
    damage = [line for line in connection.exec_driver_sql("PRAGMA integrity_check(20)").scalars() if line != "ok"]
    if damage:
        yield from (f"the file is corrupt: {line}" for line in damage)
        return
    dangling = {(row[0], row[2]) for row in connection.exec_driver_sql("PRAGMA foreign_key_check")}
    yield from (f"{table} refers to rows that are missing from {parent}" for table, parent in sorted(dangling))
    vocabularies = dict(_intact_vocabularies(connection))
    details = [_by_owner(connection, table, "model_id", "id") for table in schema.DETAILS]
    for model in connection.execute(select(schema.models).order_by("name")).mappings():
        digest, columns = vocabularies.get(model["vocabulary_id"]), [model[name] for name in DIGESTED_COLUMNS]
        if digest is None:
            yield f"{model['name']}: its tokens or ranges have changed or are missing"
        elif rows_digest(digest, columns, [rows[model["id"]] for rows in details]) != model["rows_digest"]:
            yield f"{model['name']}: its sizes, roles, sources, properties or findings have changed or are missing"
