"""The catalog: shared blocks of tokens, and the public views over them."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

KIND = """CASE t.kind WHEN 0 THEN 'normal' WHEN 1 THEN 'byte' WHEN 2 THEN 'added' WHEN 3 THEN 'special'
                           WHEN 4 THEN 'placeholder' END"""

# Computed numbers are cast, so that a filter given as text, as browsers send it, still matches.
# Datasette needs a rowid in any view that has bytes.
VIEWS = {
    "models": """
        SELECT m.name, m.format, m.origin, m.revision, m.partial, v.token_count, v.reserved_count, v.max_id,
               m.vocab_size, m.embedding_rows, lower(hex(v.digest)) AS fingerprint, m.ingested_at, m.tokens_in_code
        FROM _models AS m JOIN _vocabularies AS v ON v.id = m.vocabulary_id""",
    "tokens": f"""
        SELECT m.name AS model, t.token_id, t.piece, t.text, t.bytes, {KIND} AS kind, t.special, vl.reserved,
               CAST(m.id * 4294967296 + coalesce(t.token_id, 2147483648 + lb.position * 1024 + t.slot) AS INTEGER)
                   AS rowid
        FROM _models AS m
        JOIN _vocabulary_layers AS vl ON vl.vocabulary_id = m.vocabulary_id
        JOIN _layer_blocks AS lb ON lb.layer_id = vl.layer_id
        JOIN _block_tokens AS t ON t.block_id = lb.block_id""",
    "pieces": f"""
        SELECT t.piece, t.text, t.bytes, {KIND} AS kind, CAST(t.block_id * 1024 + t.slot AS INTEGER) AS rowid
        FROM _block_tokens AS t
        WHERE EXISTS (SELECT 1 FROM _layer_blocks AS lb WHERE lb.block_id = t.block_id)""",
    "ranges": """
        SELECT m.name AS model, r.first_id, r.last_id, CAST(r.last_id - r.first_id + 1 AS INTEGER) AS size, r.kind,
               CAST(r.kind NOT IN ('normal', 'byte') AS INTEGER) AS reserved, r.pattern, r.first_n, r.last_n
        FROM _models AS m JOIN _ranges AS r ON r.vocabulary_id = m.vocabulary_id
        UNION ALL
        SELECT m.name, u.first_id, u.last_id, CAST(u.last_id - u.first_id + 1 AS INTEGER), CAST('unassigned' AS TEXT),
               CAST(0 AS INTEGER), CAST(NULL AS TEXT), CAST(NULL AS INTEGER), CAST(NULL AS INTEGER)
        FROM _models AS m JOIN _unassigned AS u ON u.model_id = m.id""",
}
DETAIL_VIEWS = {
    "roles": "role, token_id, piece, source, effective",
    "sources": "path, format, size, sha256",
    "properties": "key, value",
    "findings": "code, severity, token_id, last_id, source, message",
}

# The shape of a grown catalog. Fixed statistics give the same plans at any size, and spare each ingest an ANALYZE.
STATISTICS = (
    ("_block_tokens", "_block_tokens", "2000000 500 1"),
    ("_block_tokens", "_ix_block_tokens_token_id", "2000000 12"),
    ("_block_tokens", "_ix_block_tokens_piece", "2000000 3"),
    ("_block_tokens", "_ix_block_tokens_text", "2000000 3"),
    ("_block_tokens", "_ix_block_tokens_bytes", "2000000 3"),
    ("_layer_blocks", "_layer_blocks", "20000 20 1"),
    ("_layer_blocks", "_ix_layer_blocks_block_id", "20000 2"),
    ("_vocabulary_layers", "_vocabulary_layers", "3000 3 1"),
    ("_vocabulary_layers", "_ix_vocabulary_layers_layer_id", "3000 3"),
    ("_models", "_ix_models_name", "1000 1"),
    ("_models", "_ix_models_origin", "1000 1"),
    ("_models", "_ix_models_vocabulary_id", "1000 2"),
)


def columns(**types: Any) -> list[sa.Column[Any]]:
    return [sa.Column(name, column_type, nullable=False) for name, column_type in types.items()]


def optional(**types: Any) -> list[sa.Column[Any]]:
    return [sa.Column(name, column_type) for name, column_type in types.items()]


def reference(table: str, column: str, parent: str, ondelete: str | None = None) -> sa.ForeignKeyConstraint:
    return sa.ForeignKeyConstraint([column], [f"{parent}.id"], name=f"_fk{table}_{column}", ondelete=ondelete)


def index(table: str, *names: str, unique: bool = False) -> None:
    for name in names:
        op.create_index(f"_ix{table}_{name}", table, [name], unique=unique)


def with_id(table: str, *items: Any) -> None:
    op.create_table(table, sa.Column("id", sa.Integer, primary_key=True), *items)


def part_of(table: str, parent: str, key: tuple[str, str], *items: Any) -> None:
    keys = columns(**dict.fromkeys(key, sa.Integer))
    owner = reference(table, key[0], parent, "CASCADE")
    op.create_table(table, *keys, *items, sa.PrimaryKeyConstraint(*key), owner, sqlite_with_rowid=False)


def about_a_model(table: str, *items: Any) -> None:
    with_id(table, *columns(model_id=sa.Integer), *items, reference(table, "model_id", "_models", "CASCADE"))
    index(table, "model_id")


def create_vocabularies() -> None:
    integer, text, blob = sa.Integer, sa.Text, sa.LargeBinary
    with_id("_blocks", *columns(digest=blob))
    with_id("_layers", *columns(digest=blob))
    with_id(
        "_vocabularies", *columns(digest=blob, token_count=integer, reserved_count=integer), *optional(max_id=integer)
    )
    for table in ("_blocks", "_layers", "_vocabularies"):
        index(table, "digest", unique=True)
    op.create_table(
        "_block_tokens",
        *columns(block_id=integer, slot=integer),
        *optional(token_id=integer),
        *columns(piece=text),
        *optional(text=text),
        *columns(bytes=blob, kind=integer),
        *optional(special=integer),
        sa.PrimaryKeyConstraint("block_id", "slot"),
        sqlite_with_rowid=False,
    )
    index("_block_tokens", "token_id", "piece", "text", "bytes")
    uses_block = reference("_layer_blocks", "block_id", "_blocks")
    part_of("_layer_blocks", "_layers", ("layer_id", "block_id"), *columns(position=integer), uses_block)
    index("_layer_blocks", "block_id")
    uses_layer = reference("_vocabulary_layers", "layer_id", "_layers")
    part_of(
        "_vocabulary_layers", "_vocabularies", ("vocabulary_id", "layer_id"), *columns(reserved=integer), uses_layer
    )
    index("_vocabulary_layers", "layer_id")
    part_of(
        "_ranges",
        "_vocabularies",
        ("vocabulary_id", "first_id"),
        *columns(last_id=integer, kind=text),
        *optional(pattern=text, first_n=integer, last_n=integer),
    )


def create_models() -> None:
    integer, text, blob = sa.Integer, sa.Text, sa.LargeBinary
    with_id(
        "_models",
        *columns(name=text, vocabulary_id=integer, origin=text, part=text),
        *optional(revision=text),
        *columns(format=text, partial=integer, tokens_in_code=integer),
        *optional(vocab_size=integer, embedding_rows=integer),
        *columns(ingested_at=text, input_digest=blob, rows_digest=blob),
        *optional(stamp=blob, stamp_count=integer),
        reference("_models", "vocabulary_id", "_vocabularies"),
    )
    index("_models", "name", unique=True)
    index("_models", "vocabulary_id", "origin")
    about_a_model("_unassigned", *columns(first_id=integer, last_id=integer))
    about_a_model(
        "_roles", *columns(role=text), *optional(token_id=integer, piece=text), *columns(source=text, effective=integer)
    )
    about_a_model("_sources", *columns(path=text, format=text), *optional(size=integer, sha256=text))
    about_a_model("_properties", *columns(key=text, value=text))
    about_a_model(
        "_findings",
        *columns(code=text, severity=text),
        *optional(token_id=integer, last_id=integer, source=text),
        *columns(message=text),
    )


def upgrade() -> None:
    op.execute("PRAGMA application_id = 0x564F4342")
    create_vocabularies()
    create_models()
    for name, query in VIEWS.items():
        op.execute(f"CREATE VIEW {name} AS {query}")
    for name, names in DETAIL_VIEWS.items():
        listed = ", ".join(f"d.{column}" for column in names.split(", "))
        op.execute(
            f"CREATE VIEW {name} AS SELECT m.name AS model, "
            f"{listed} FROM _models AS m JOIN _{name} AS d ON d.model_id = m.id"
        )
    op.execute("ANALYZE sqlite_master")
    for table, index_name, shape in STATISTICS:
        op.execute(f"INSERT INTO sqlite_stat1 VALUES ('{table}', '{index_name}', '{shape}')")
    op.execute("ANALYZE sqlite_master")
