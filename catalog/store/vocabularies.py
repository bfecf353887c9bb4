"""Storing a vocabulary: only the layers and blocks that the catalog lacks are written."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from sqlalchemy import Connection, Table, bindparam, delete, exists, insert, select

from catalog.store import schema
from catalog.store.token_rows import write_tokens
from catalog.vocabulary.blocks import Layer, Vocabulary

_DIGESTS_AT_ONCE = 500


@cache
def _by_digest(table: Table) -> Any:
    return select(table.c.digest, table.c.id).where(table.c.digest.in_(bindparam("digests")))


def _ids_of(connection: Connection, table: Table, digests: list[bytes]) -> dict[bytes, int]:
    chunks = (digests[at : at + _DIGESTS_AT_ONCE] for at in range(0, len(digests), _DIGESTS_AT_ONCE))
    return {
        digest: row_id
        for chunk in chunks
        for digest, row_id in connection.execute(_by_digest(table), {"digests": chunk})
    }


def _register(connection: Connection, table: Table, digests: list[bytes]) -> tuple[dict[bytes, int], dict[bytes, int]]:
    """The ids of all these digests, and of those that are new."""
    known = _ids_of(connection, table, digests)
    missing = [digest for digest in digests if digest not in known]
    insert_rows(connection, table, [(digest,) for digest in missing], ["digest"])
    new = _ids_of(connection, table, missing)
    return known | new, new


def insert_rows(connection: Connection, table: Table, rows: Sequence[Sequence[Any]], names: Sequence[str] = ()) -> None:
    """Rows in the order of `names`, or else of the table's columns after any `id`."""
    names = names or [name for name in table.c.keys() if name != "id"]  # noqa: SIM118 - iterating gives columns
    if rows:
        connection.execute(insert(table), [dict(zip(names, row, strict=True)) for row in rows])


def _store_layers(connection: Connection, layers: Sequence[Layer]) -> dict[bytes, int]:
    layer_ids, new_layers = _register(connection, schema.layers, [layer.digest for layer in layers])
    new = [layer for layer in layers if layer.digest in new_layers]
    placed = [(layer_ids[layer.digest], block, at) for layer in new for at, block in enumerate(layer.blocks)]
    block_ids, new_blocks = _register(connection, schema.blocks, [block.digest for _, block, _ in placed])
    write_tokens(
        connection, [(new_blocks[block.digest], block) for _, block, _ in placed if block.digest in new_blocks]
    )
    insert_rows(
        connection, schema.layer_blocks, [(layer_id, block_ids[block.digest], at) for layer_id, block, at in placed]
    )
    return layer_ids


def store_vocabulary(connection: Connection, vocabulary: Vocabulary) -> int:
    if known := _ids_of(connection, schema.vocabularies, [vocabulary.digest]):
        return known[vocabulary.digest]
    layer_ids = _store_layers(connection, vocabulary.layers)
    row = {name: getattr(vocabulary, name) for name in ("digest", "token_count", "reserved_count", "max_id")}
    vocabulary_id: int = connection.execute(insert(schema.vocabularies), row).lastrowid
    links = [(vocabulary_id, layer_ids[layer.digest], layer.reserved) for layer in vocabulary.layers]
    insert_rows(connection, schema.vocabulary_layers, links)
    insert_rows(connection, schema.ranges, [(vocabulary_id, *found) for found in vocabulary.ranges])
    return vocabulary_id


def release_vocabulary(connection: Connection, vocabulary_id: int) -> None:
    """Drop it and its layers unless something else uses them. Its blocks wait for `db compact`."""
    vocabularies, links, layers = schema.vocabularies, schema.vocabulary_layers, schema.layers
    layer_ids = connection.scalars(select(links.c.layer_id).where(links.c.vocabulary_id == vocabulary_id)).all()
    unused = ~exists().where(schema.models.c.vocabulary_id == vocabulary_id)
    if (
        connection.execute(delete(vocabularies).where(vocabularies.c.id == vocabulary_id, unused)).rowcount
        and layer_ids
    ):
        orphan = delete(layers).where(
            layers.c.id == bindparam("layer"), ~exists().where(links.c.layer_id == layers.c.id)
        )
        connection.execute(orphan, [{"layer": layer_id} for layer_id in layer_ids])
