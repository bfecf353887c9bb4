"""The internal tables. The public names are views over them, defined in the migrations.

_models -> _vocabulary_layers -> _layer_blocks -> _block_tokens
"""

from typing import Any

from sqlalchemy import Column, ForeignKey, Integer, LargeBinary, MetaData, Table, Text

HEAD = "0001"
"""The newest migration. Knowing it here spares most runs the import of Alembic."""
APPLICATION_ID = 0x564F4342  # "VOCB"
VERSION_TABLE = "_alembic_version"

metadata = MetaData(
    naming_convention={"ix": "_ix%(table_name)s_%(column_0_name)s", "fk": "_fk%(table_name)s_%(column_0_name)s"}
)


def _id() -> Column[int]:
    return Column("id", Integer, primary_key=True)


def _required(name: str, column_type: Any, **options: Any) -> Column[Any]:
    return Column(name, column_type, nullable=False, **options)


def _digest() -> Column[bytes]:
    return _required("digest", LargeBinary, unique=True, index=True)


def _part_of(table: str, name: str, **options: Any) -> Column[int]:
    return Column(name, Integer, ForeignKey(f"{table}.id", ondelete="CASCADE"), nullable=False, **options)


def _uses(table: str, name: str, **options: Any) -> Column[int]:
    return Column(name, Integer, ForeignKey(f"{table}.id"), nullable=False, index=True, **options)


blocks = Table("_blocks", metadata, _id(), _digest())

block_tokens = Table(
    "_block_tokens",
    metadata,
    # No foreign key: checking one for every token would slow a first ingest. `db verify` finds a missing row.
    Column("block_id", Integer, primary_key=True),
    Column("slot", Integer, primary_key=True),
    Column("token_id", Integer, index=True),
    _required("piece", Text, index=True),
    Column("text", Text, index=True),
    _required("bytes", LargeBinary, index=True),
    _required("kind", Integer),
    Column("special", Integer),
    sqlite_with_rowid=False,
)

layers = Table("_layers", metadata, _id(), _digest())

layer_blocks = Table(
    "_layer_blocks",
    metadata,
    _part_of("_layers", "layer_id", primary_key=True),
    _uses("_blocks", "block_id", primary_key=True),
    _required("position", Integer),
    sqlite_with_rowid=False,
)

vocabularies = Table(
    "_vocabularies",
    metadata,
    _id(),
    _digest(),
    _required("token_count", Integer),
    _required("reserved_count", Integer),
    Column("max_id", Integer),
)

vocabulary_layers = Table(
    "_vocabulary_layers",
    metadata,
    _part_of("_vocabularies", "vocabulary_id", primary_key=True),
    _uses("_layers", "layer_id", primary_key=True),
    _required("reserved", Integer),
    sqlite_with_rowid=False,
)

ranges = Table(
    "_ranges",
    metadata,
    _part_of("_vocabularies", "vocabulary_id", primary_key=True),
    Column("first_id", Integer, primary_key=True),
    _required("last_id", Integer),
    _required("kind", Text),
    Column("pattern", Text),
    Column("first_n", Integer),
    Column("last_n", Integer),
    sqlite_with_rowid=False,
)

models = Table(
    "_models",
    metadata,
    _id(),
    _required("name", Text, unique=True, index=True),
    _uses("_vocabularies", "vocabulary_id"),
    _required("origin", Text, index=True),
    _required("part", Text),
    Column("revision", Text),
    _required("format", Text),
    _required("partial", Integer),
    _required("tokens_in_code", Integer),
    Column("vocab_size", Integer),
    Column("embedding_rows", Integer),
    _required("ingested_at", Text),
    _required("input_digest", LargeBinary),
    _required("rows_digest", LargeBinary),
    Column("stamp", LargeBinary),
    Column("stamp_count", Integer),
)


def _about_a_model(name: str, *columns: Column[Any]) -> Table:
    return Table(name, metadata, _id(), _part_of("_models", "model_id", index=True), *columns)


unassigned = _about_a_model("_unassigned", _required("first_id", Integer), _required("last_id", Integer))

roles = _about_a_model(
    "_roles",
    _required("role", Text),
    Column("token_id", Integer),
    Column("piece", Text),
    _required("source", Text),
    _required("effective", Integer),
)

sources = _about_a_model(
    "_sources", _required("path", Text), _required("format", Text), Column("size", Integer), Column("sha256", Text)
)

properties = _about_a_model("_properties", _required("key", Text), _required("value", Text))

findings = _about_a_model(
    "_findings",
    _required("code", Text),
    _required("severity", Text),
    Column("token_id", Integer),
    Column("last_id", Integer),
    Column("source", Text),
    _required("message", Text),
)

DETAILS = (unassigned, roles, sources, properties, findings)
