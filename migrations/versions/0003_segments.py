"""The indexes of tokens are cut into segments, so that a new vocabulary costs the same in a catalog of any size.

A layer can also give the `special` flag of a whole block, so that two formats of one vocabulary share their blocks.
"""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

BLOCKS_IN_A_SEGMENT = 128


def segment(alias: str = "") -> str:
    """SQLite uses an index on an expression only for that very expression."""
    return f"CAST({alias}block_id >> 7 AS INTEGER)"


def token_bytes(alias: str = "") -> str:
    return f"CAST(coalesce({alias}fragment, {alias}text) AS BLOB)"


KIND = """CASE t.kind WHEN 0 THEN 'normal' WHEN 1 THEN 'byte' WHEN 2 THEN 'added' WHEN 3 THEN 'special'
                      WHEN 4 THEN 'placeholder' END"""
VIEWS = {
    "tokens": f"""
        SELECT m.name AS model, t.token_id, t.piece, t.text, {token_bytes("t.")} AS bytes, {KIND} AS kind,
               CAST(coalesce(t.special, lb.special) AS INTEGER) AS special, vl.reserved,
               CAST(m.id * 4294967296 + coalesce(t.token_id, 2147483648 + lb.position * 1024 + t.slot) AS INTEGER)
                   AS rowid
        FROM _models AS m
        JOIN _vocabulary_layers AS vl ON vl.vocabulary_id = m.vocabulary_id
        JOIN _layer_segments AS ls ON ls.layer_id = vl.layer_id
        JOIN _layer_blocks AS lb ON lb.layer_id = ls.layer_id AND {segment("lb.")} = ls.segment
        JOIN _block_tokens AS t ON t.block_id = lb.block_id AND {segment("t.")} = ls.segment""",
    "pieces": f"""
        SELECT t.piece, t.text, {token_bytes("t.")} AS bytes, {KIND} AS kind,
               CAST(t.block_id * 1024 + t.slot AS INTEGER) AS rowid
        FROM _block_tokens AS t
        WHERE EXISTS (SELECT 1 FROM _layer_blocks AS lb
                      CROSS JOIN _vocabulary_layers AS vl ON vl.layer_id = lb.layer_id
                      CROSS JOIN _models AS m ON m.vocabulary_id = vl.vocabulary_id
                      WHERE lb.block_id = t.block_id)""",
}
INDEXED = {"token_id": "token_id", "piece": "piece", "text": "text", "bytes": token_bytes()}

# SQLite steps from segment to segment of an index only if its statistics say that segments are large.
STATISTICS = (
    ("_block_tokens", "_block_tokens", "2000000 500 1"),
    *(("_block_tokens", f"_ix_block_tokens_{name}", "2000000 500000 2") for name in INDEXED),
    ("_layer_segments", "_layer_segments", "1000 1 1"),
    ("_models", "_ix_models_vocabulary_id", "1000 2 1"),
)

# Text that is not the token's bytes was damage, and stays so for `db verify` to find.
COPY_BLOCKS = """
    INSERT INTO _block_tokens (block_id, slot, token_id, piece, text, fragment, kind, special)
    SELECT block_id, slot, token_id, piece, text, nullif(bytes, CAST(text AS BLOB)), kind, special
    FROM _old_block_tokens WHERE block_id BETWEEN ? AND ?"""


def create_tables() -> None:
    op.create_table(
        "_block_tokens",
        sa.Column("block_id", sa.Integer, primary_key=True),
        sa.Column("slot", sa.Integer, primary_key=True),
        sa.Column("token_id", sa.Integer),
        sa.Column("piece", sa.Text, nullable=False),
        sa.Column("text", sa.Text),
        sa.Column("fragment", sa.LargeBinary),
        sa.Column("kind", sa.Integer, nullable=False),
        sa.Column("special", sa.Integer),
        sqlite_with_rowid=False,
    )
    for name, value in INDEXED.items():
        op.execute(f"CREATE INDEX _ix_block_tokens_{name} ON _block_tokens ({segment()}, {value})")
    op.create_table(
        "_layer_segments",
        sa.Column("layer_id", sa.Integer, primary_key=True),
        sa.Column("segment", sa.Integer, primary_key=True),
        sa.ForeignKeyConstraint(["layer_id"], ["_layers.id"], name="_fk_layer_segments_layer_id", ondelete="CASCADE"),
        sqlite_with_rowid=False,
    )
    op.execute(f"INSERT INTO _layer_segments SELECT DISTINCT layer_id, {segment()} FROM _layer_blocks")
    op.execute(
        f"""CREATE TRIGGER _note_segment AFTER INSERT ON _layer_blocks BEGIN
            INSERT OR IGNORE INTO _layer_segments VALUES (new.layer_id, {segment("new.")});
        END"""
    )


def upgrade() -> None:
    run = op.get_bind().exec_driver_sql
    progress = op.get_context().opts.get("progress")
    for name in VIEWS:
        op.execute(f"DROP VIEW {name}")
    for name in INDEXED:
        op.drop_index(f"_ix_block_tokens_{name}")
    # Without this, SQLite would point the other views at the old table.
    op.execute("PRAGMA legacy_alter_table=ON")
    op.rename_table("_block_tokens", "_old_block_tokens")
    create_tables()
    op.add_column("_layer_blocks", sa.Column("special", sa.Integer))

    next_block = "SELECT min(block_id) FROM _old_block_tokens"
    last_block = run("SELECT max(block_id) FROM _old_block_tokens").scalar() or 0
    while (first := run(next_block).scalar()) is not None:
        blocks = (first, first | (BLOCKS_IN_A_SEGMENT - 1))
        run(COPY_BLOCKS, blocks)
        # The next segment then takes the pages of this one, so the file hardly grows.
        run("DELETE FROM _old_block_tokens WHERE block_id BETWEEN ? AND ?", blocks)
        if progress:
            progress("tokens", min(blocks[1], last_block), last_block)
    op.drop_table("_old_block_tokens")

    # With the name in it, this index alone answers which models have a vocabulary.
    op.drop_index("_ix_models_vocabulary_id")
    op.create_index("_ix_models_vocabulary_id", "_models", ["vocabulary_id", "name"])
    for name, query in VIEWS.items():
        run(f"CREATE VIEW {name} AS {query}")
    op.execute("PRAGMA legacy_alter_table=OFF")
    for table, index, shape in STATISTICS:
        run("DELETE FROM sqlite_stat1 WHERE idx = ?", (index,))
        run("INSERT INTO sqlite_stat1 VALUES (?, ?, ?)", (table, index, shape))
    op.execute("ANALYZE sqlite_master")
