"""The one writer of models. The caller's transaction makes each of them whole or absent."""

import hashlib
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Connection, bindparam, delete, insert, select, update

from catalog.assemble.model import Model
from catalog.errors import UsageError
from catalog.store.identity import Identity
from catalog.store.register import Entry
from catalog.store.schema import DETAILS, models
from catalog.store.vocabularies import insert_rows, release_vocabulary, store_vocabulary

DIGESTED_COLUMNS = ("origin", "part", "format", "partial", "tokens_in_code", "vocab_size", "embedding_rows")
_UPDATE = update(models).where(models.c.id == bindparam("model_id"))


def rows_digest(vocabulary_digest: bytes, columns: Sequence[Any], details: Sequence[Sequence[Sequence[Any]]]) -> bytes:
    """Of all that is stored about a model beside its tokens, for `db verify`."""

    def stored(row: Sequence[Any]) -> list[Any]:
        return [int(value) if isinstance(value, bool) else value for value in row]

    content = (vocabulary_digest, stored(columns), [list(map(stored, rows)) for rows in details])
    return hashlib.sha256(ascii(content).encode()).digest()[:16]


def store_model(connection: Connection, identity: Identity, model: Model, replacing: Entry | None) -> int:
    details = (
        model.unassigned,
        model.roles,
        model.sources,
        list(model.tokenizer.properties.items()),
        [f[:6] for f in model.findings],
    )
    columns = {name: getattr(identity if name in Identity._fields else model, name) for name in DIGESTED_COLUMNS}
    row = columns | {
        "name": replacing.name if replacing else identity.name,
        "vocabulary_id": store_vocabulary(connection, model.tokenizer.vocabulary),
        "revision": identity.revision,
        "ingested_at": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
        "input_digest": identity.input_digest,
        "rows_digest": rows_digest(model.tokenizer.vocabulary.digest, list(columns.values()), details),
    }
    if replacing:
        connection.execute(delete(models).where(models.c.id == replacing.id))
        row["id"] = replacing.id
    model_id: int = connection.execute(insert(models), row).lastrowid
    for table, rows in zip(DETAILS, details, strict=True):
        insert_rows(connection, table, [(model_id, *values) for values in rows])
    if replacing:
        release_vocabulary(connection, replacing.vocabulary_id)
    return model_id


def confirm_model(connection: Connection, model_id: int, identity: Identity) -> None:
    """Its files are the same at a later commit."""
    connection.execute(_UPDATE, {"model_id": model_id, "revision": identity.revision})


def stamp_models(connection: Connection, stored: Sequence[tuple[int, bytes]], stamp: bytes) -> None:
    """`stored` is each model's id and input digest. One that another ingest has changed since gets no stamp."""
    statement = _UPDATE.where(models.c.input_digest == bindparam("digest"))
    rows = [{"model_id": i, "digest": digest, "stamp": stamp, "stamp_count": len(stored)} for i, digest in stored]
    connection.execute(statement, rows)


def rename_model(connection: Connection, old: str, new: str) -> None:
    if old != new and connection.scalar(select(models.c.id).where(models.c.name == new)):
        raise UsageError(f"there is already a model named {new!r}; remove it first, or choose another name")
    connection.execute(update(models).where(models.c.name == old).values(name=new))


def remove_model(connection: Connection, name: str) -> None:
    vocabulary_id = connection.execute(select(models.c.vocabulary_id).where(models.c.name == name)).scalar_one()
    connection.execute(delete(models).where(models.c.name == name))
    release_vocabulary(connection, vocabulary_id)
