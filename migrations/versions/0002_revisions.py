"""Whole tokenizers and their history: models get revisions, which point to immutable, shared states."""

import hashlib
import re
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any

import msgspec
import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

Row = Mapping[str, Any]
Reference = tuple[int, bytes]
"""A shared row's id and digest."""

OLD_DETAILS = {
    "_unassigned": "first_id, last_id",
    "_roles": "role, token_id, piece, source, effective",
    "_sources": "path, format, size, sha256",
    "_properties": "key, value",
    "_findings": "code, severity, token_id, last_id, source, message",
}
OLD_DIGESTED_COLUMNS = ("origin", "part", "format", "partial", "tokens_in_code", "vocab_size", "embedding_rows")
OLD_VIEWS = ("models", "tokens", "pieces", "ranges", "roles", "sources", "properties", "findings")

KIND = """CASE t.kind WHEN 0 THEN 'normal' WHEN 1 THEN 'byte' WHEN 2 THEN 'added' WHEN 3 THEN 'special'
                      WHEN 4 THEN 'placeholder' END"""
REVISION = "_models AS m JOIN _revisions AS r ON r.model_id = m.id AND r.number = m.head"
STATE = f"{REVISION} JOIN _states AS s ON s.id = r.state_id"
TOKENIZER = f"{STATE} JOIN _tokenizers AS k ON k.id = s.tokenizer_id"


def merge_part(position: int) -> str:
    """Of "left right", or of an array.

    Older SQLite ends a JSON string at NUL, so in an array that character passes as the byte FF, which no text holds.
    """
    of_line = ("substr(e.atom, 1, instr(e.atom, ' ') - 1)", "substr(e.atom, instr(e.atom, ' ') + 1)")[position]
    return rf"""CAST(CASE e.type WHEN 'text' THEN {of_line} ELSE
                    replace(json_extract(replace(replace(e.value, '\\', '\u005c'), '\u0000', CAST(x'ff' AS TEXT)),
                                         '$[{position}]'), CAST(x'ff' AS TEXT), char(0)) END AS TEXT)"""


# Computed numbers are cast, so that a filter given as text, as browsers send it, still matches.
# Datasette needs a rowid in any view that has bytes. CROSS JOIN fixes the order of a join.
VIEWS = {
    "models": f"""
        SELECT m.name, s.format, m.origin, r.commit_hash AS revision, s.partial, v.token_count, v.reserved_count,
               v.max_id, s.vocab_size, s.embedding_rows, lower(hex(v.digest)) AS fingerprint, r.ingested_at,
               s.tokens_in_code
        FROM {STATE} JOIN _vocabularies AS v ON v.id = m.vocabulary_id""",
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
        WHERE EXISTS (SELECT 1 FROM _layer_blocks AS lb
                      CROSS JOIN _vocabulary_layers AS vl ON vl.layer_id = lb.layer_id
                      CROSS JOIN _models AS m ON m.vocabulary_id = vl.vocabulary_id
                      WHERE lb.block_id = t.block_id)""",
    "ranges": f"""
        SELECT m.name AS model, r.first_id, r.last_id, CAST(r.last_id - r.first_id + 1 AS INTEGER) AS size, r.kind,
               CAST(r.kind NOT IN ('normal', 'byte') AS INTEGER) AS reserved, r.pattern, r.first_n, r.last_n
        FROM _models AS m JOIN _ranges AS r ON r.vocabulary_id = m.vocabulary_id
        UNION ALL
        SELECT m.name, u.first_id, u.last_id, CAST(u.last_id - u.first_id + 1 AS INTEGER), CAST('unassigned' AS TEXT),
               CAST(0 AS INTEGER), CAST(NULL AS TEXT), CAST(NULL AS INTEGER), CAST(NULL AS INTEGER)
        FROM {STATE} JOIN _unassigned AS u ON u.list_id = s.unassigned_id""",
    "roles": f"""
        SELECT m.name AS model, d.role, d.token_id, d.piece, d.source, d.effective
        FROM {STATE} JOIN _roles AS d ON d.list_id = s.roles_id""",
    "sources": f"""
        SELECT m.name AS model, CAST(CASE WHEN d.relative THEN r.origin || d.path ELSE d.path END AS TEXT) AS path,
               d.format, d.size, CAST(nullif(lower(hex(d.sha256)), '') AS TEXT) AS sha256
        FROM {REVISION} JOIN _files AS d ON d.list_id = r.files_id""",
    "properties": f"""
        SELECT m.name AS model, d.key, b.text AS value
        FROM {TOKENIZER} JOIN _properties AS d ON d.list_id = k.properties_id JOIN _blobs AS b ON b.id = d.value_id""",
    "findings": f"""
        SELECT m.name AS model, d.code, d.severity, d.token_id, d.last_id, d.source, d.message, d.arguments
        FROM {STATE} JOIN _findings AS d ON d.list_id = s.findings_id""",
    "revisions": """
        SELECT m.name AS model, r.number, r.ingested_at, r.commit_hash AS revision, lower(hex(v.digest)) AS fingerprint
        FROM _models AS m JOIN _revisions AS r ON r.model_id = m.id JOIN _states AS s ON s.id = r.state_id
        JOIN _tokenizers AS k ON k.id = s.tokenizer_id JOIN _vocabularies AS v ON v.id = k.vocabulary_id""",
    "tags": "SELECT m.name AS model, t.tag FROM _models AS m JOIN _tags AS t ON t.model_id = m.id",
    "merges": f"""
        SELECT m.name AS model, CAST(e.key AS INTEGER) AS rank, {merge_part(0)} AS left_piece,
               {merge_part(1)} AS right_piece
        FROM {TOKENIZER} JOIN _blobs AS b ON b.id = k.merges_id CROSS JOIN json_each(b.text) AS e""",
    "scores": f"""
        SELECT m.name AS model, CAST(e.key AS INTEGER) AS token_id, CAST(e.atom AS REAL) AS score
        FROM {TOKENIZER} JOIN _blobs AS b ON b.id = k.scores_id CROSS JOIN json_each(b.text) AS e
        WHERE e.atom IS NOT NULL""",
    "added_tokens": f"""
        SELECT m.name AS model, t.token_id, t.piece, d.special, d.lstrip, d.rstrip, d.normalized, d.single_word
        FROM {TOKENIZER}
        CROSS JOIN _vocabulary_layers AS vl ON vl.vocabulary_id = m.vocabulary_id AND vl.reserved
        CROSS JOIN _layer_blocks AS lb ON lb.layer_id = vl.layer_id
        CROSS JOIN _block_tokens AS t ON t.block_id = lb.block_id
        CROSS JOIN _added AS d ON d.list_id = k.added_id AND t.token_id BETWEEN d.first_id AND d.last_id
        WHERE d.piece IS NULL""",
    "templates": f"""
        SELECT m.name AS model, d.name, d.source, b.text
        FROM {TOKENIZER} JOIN _templates AS d ON d.list_id = k.templates_id JOIN _blobs AS b ON b.id = d.text_id""",
    "untrained": f"""
        SELECT m.name AS model, d.token_id, d.piece, d.kind, d.state, d.distance, d.untouched, d.used_by
        FROM {STATE} JOIN _untrained AS d ON d.list_id = s.untrained_id""",
    "weight_estimates": f"SELECT m.name AS model, s.reference, s.head_only FROM {STATE} WHERE s.weights_read",
}

# The tables under `tokens` keep the fixed statistics of format 0001, and these went with the old table of models.
# SQLite's own are averages, which hide that a base's layer has a hundred blocks: see docs/storage.md.
MODEL_STATISTICS = {"_ix_models_name": "1000 1", "_ix_models_origin": "1000 1", "_ix_models_vocabulary_id": "1000 2"}


def required(**types: Any) -> list[sa.Column[Any]]:
    return [sa.Column(name, column_type, nullable=False) for name, column_type in types.items()]


def optional(**types: Any) -> list[sa.Column[Any]]:
    return [sa.Column(name, column_type) for name, column_type in types.items()]


def uses(table: str, parent: str, *names: str, nullable: bool = True) -> list[Any]:
    """Indexed references to shared rows."""
    items: list[Any] = []
    for name in names:
        items += [
            sa.Column(name, sa.Integer, nullable=nullable),
            sa.ForeignKeyConstraint([name], [f"{parent}.id"], name=f"_fk{table}_{name}"),
            sa.Index(f"_ix{table}_{name}", name),
        ]
    return items


def create_shared(table: str, *items: Any) -> None:
    key = sa.Column("id", sa.Integer, primary_key=True)
    by_digest = sa.Index(f"_ix{table}_digest", "digest", unique=True)
    op.create_table(table, key, *required(digest=sa.LargeBinary), *items, by_digest)


def create_part_of(table: str, parent: str, key: dict[str, Any], *items: Any) -> None:
    first = next(iter(key))
    owner = sa.ForeignKeyConstraint([first], [f"{parent}.id"], name=f"_fk{table}_{first}", ondelete="CASCADE")
    op.create_table(table, *required(**key), *items, sa.PrimaryKeyConstraint(*key), owner, sqlite_with_rowid=False)


def create_list(table: str, *items: Any) -> None:
    create_part_of(table, "_lists", {"list_id": sa.Integer, "position": sa.Integer}, *items)


def create_lists() -> None:
    integer, text = sa.Integer, sa.Text
    create_shared("_blobs", *required(text=text))
    create_shared("_lists")
    create_list("_properties", *required(key=text), *uses("_properties", "_blobs", "value_id", nullable=False))
    create_list(
        "_templates", *required(name=text, source=text), *uses("_templates", "_blobs", "text_id", nullable=False)
    )
    create_list(
        "_added",
        *required(first_id=integer, last_id=integer),
        *optional(piece=text, special=integer, lstrip=integer, rstrip=integer, normalized=integer, single_word=integer),
        *required(in_base_file=integer),
    )
    create_list("_unassigned", *required(first_id=integer, last_id=integer))
    create_list(
        "_roles",
        *required(role=text),
        *optional(token_id=integer, piece=text),
        *required(source=text, effective=integer),
    )
    create_list(
        "_findings",
        *required(code=text, severity=text),
        *optional(token_id=integer, last_id=integer, source=text),
        *required(message=text),
        *optional(arguments=text),
    )
    create_list(
        "_files", *required(path=text, relative=integer, format=text), *optional(size=integer, sha256=sa.LargeBinary)
    )
    create_list(
        "_untrained",
        *required(token_id=integer),
        *optional(piece=text),
        *required(kind=text, state=text),
        *optional(distance=sa.Float),
        *required(untouched=integer),
        *optional(used_by=text),
    )


def create_models() -> None:
    integer, text, blob = sa.Integer, sa.Text, sa.LargeBinary
    create_shared(
        "_tokenizers",
        *uses("_tokenizers", "_vocabularies", "vocabulary_id", nullable=False),
        *uses("_tokenizers", "_blobs", "rule_id", "merges_id", "scores_id"),
        *uses("_tokenizers", "_lists", "properties_id", "added_id", "templates_id"),
    )
    create_shared(
        "_states",
        *uses("_states", "_tokenizers", "tokenizer_id", nullable=False),
        *required(format=text, partial=integer, tokens_in_code=integer),
        *optional(vocab_size=integer, embedding_rows=integer),
        *uses("_states", "_lists", "unassigned_id", "roles_id", "findings_id", "untrained_id"),
        *optional(weights_read=integer, reference=text, head_only=integer),
    )
    op.create_table(
        "_models",
        sa.Column("id", integer, primary_key=True),
        *required(name=text, origin=text, part=text, head=integer),
        *uses("_models", "_vocabularies", "vocabulary_id", nullable=False),
        *optional(places=text, options=text),
        *required(read_at=sa.Float),
        *optional(stamp=blob, stamp_count=integer),
        sa.Index("_ix_models_name", "name", unique=True),
        sa.Index("_ix_models_origin", "origin"),
        sa.Index("_ix_models_stamp", "stamp"),
    )
    create_part_of(
        "_revisions",
        "_models",
        {"model_id": integer, "number": integer},
        *required(digest=blob),
        *uses("_revisions", "_states", "state_id", nullable=False),
        *uses("_revisions", "_lists", "files_id"),
        *required(origin=text),
        *optional(commit_hash=text),
        *required(ingested_at=text),
    )
    create_part_of("_tags", "_models", {"model_id": integer, "tag": text}, sa.Index("_ix_tags_tag", "tag"))


def rows_digest(table: str, rows: Iterable[Row]) -> bytes:
    """Version 1, as in docs/storage.md. A reference counts as the digest of what it refers to."""
    filled = [
        {
            name: value[1] if isinstance(value, tuple) else value
            for name, value in sorted(row.items())
            if value is not None
        }
        for row in rows
    ]
    return hashlib.sha256(msgspec.msgpack.encode([table, 1, filled])).digest()[:16]


class Converter:
    """Gives each old model one revision. Its tokens stay where they are."""

    def __init__(self, connection: sa.Connection) -> None:
        self.run = connection.exec_driver_sql
        self.ids: dict[tuple[str, bytes], int] = {}

    def insert(self, table: str, row: Row) -> int:
        values = tuple(value[0] if isinstance(value, tuple) else value for value in row.values())
        statement = f"INSERT INTO {table} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})"
        return int(self.run(statement, values).lastrowid)

    def shared(self, table: str, row: Row, digest: bytes | None = None) -> Reference:
        digest = digest or rows_digest(table, [row])
        if (table, digest) not in self.ids:
            self.ids[table, digest] = self.insert(table, {"digest": digest, **row})
        return self.ids[table, digest], digest

    def blob(self, text: str) -> Reference:
        return self.shared("_blobs", {"text": text}, hashlib.sha256(text.encode()).digest()[:16])

    def shared_list(self, table: str, rows: list[Row]) -> Reference | None:
        if not rows:
            return None
        digest = rows_digest(table, rows)
        is_new = ("_lists", digest) not in self.ids
        reference = self.shared("_lists", {}, digest)
        for position, row in enumerate(rows if is_new else ()):
            self.insert(table, {"list_id": reference, "position": position, **row})
        return reference

    def old_details(self, model_id: int) -> dict[str, list[Row]]:
        return {
            table: [
                row._asdict()
                for row in self.run(f"SELECT {columns} FROM _old{table} WHERE model_id = ? ORDER BY id", (model_id,))
            ]
            for table, columns in OLD_DETAILS.items()
        }

    def state(self, old: Row, details: dict[str, list[Row]]) -> Reference:
        properties: list[Row] = [
            {"key": row["key"], "value_id": self.blob(row["value"])}
            for row in sorted(details["_properties"], key=lambda row: row["key"])
        ]
        # It has no rule, which tells the reports that the model must be read again before it can encode.
        tokenizer = {
            "vocabulary_id": (old["vocabulary_id"], old["vocabulary_digest"]),
            "properties_id": self.shared_list("_properties", properties),
        }
        state = {
            "tokenizer_id": self.shared("_tokenizers", tokenizer),
            **{name: old[name] for name in ("format", "partial", "tokens_in_code", "vocab_size", "embedding_rows")},
            **{
                f"{table[1:]}_id": self.shared_list(table, details[table])
                for table in ("_unassigned", "_roles", "_findings")
            },
        }
        return self.shared("_states", state)

    def convert(self, old: Row) -> None:
        details, origin = self.old_details(old["id"]), old["origin"]
        files: list[Row] = [
            {
                **source,
                "path": source["path"].removeprefix(origin),
                "relative": int(source["path"].startswith(origin)),
                "sha256": source["sha256"] and bytes.fromhex(source["sha256"]),
            }
            for source in details["_sources"]
        ]
        head = {"state_id": self.state(old, details), "files_id": self.shared_list("_files", files), "origin": origin}
        # A model that was damaged before keeps a digest that does not match, so that `db verify` still names it.
        digest = rows_digest("_revisions", [head]) if was_intact(old, details) else old["rows_digest"]
        kept = {name: old[name] for name in ("id", "name", "origin", "part", "vocabulary_id")}
        self.insert("_models", {**kept, "head": 1, "read_at": datetime.fromisoformat(old["ingested_at"]).timestamp()})
        dated = {"commit_hash": old["revision"], "ingested_at": old["ingested_at"]}
        self.insert("_revisions", {"model_id": old["id"], "number": 1, "digest": digest, **head, **dated})


def was_intact(old: Row, details: dict[str, list[Row]]) -> bool:
    """By the digest that format 0001 kept for each model."""
    lists = [[list(row.values()) for row in rows] for rows in details.values()]
    content = (old["vocabulary_digest"], [old[name] for name in OLD_DIGESTED_COLUMNS], lists)
    return bool(hashlib.sha256(ascii(content).encode()).digest()[:16] == old["rows_digest"])


def make_room_for(name: str) -> None:
    """A user may have made a table of their own under a name that is now public, such as `tags`. It is renamed."""
    run = op.get_bind().exec_driver_sql
    for kind, sql in run("SELECT type, sql FROM sqlite_master WHERE lower(name) = ?", (name,)).all():
        if kind == "table":
            run(f"ALTER TABLE {name} RENAME TO user_{name}")
        elif kind == "view":
            run(f"DROP VIEW {name}")
            run(re.sub(name, f"user_{name}", sql, count=1, flags=re.IGNORECASE))


def upgrade() -> None:
    for view in OLD_VIEWS:
        op.execute(f"DROP VIEW {view}")
    for column in ("name", "origin", "vocabulary_id"):
        op.drop_index(f"_ix_models_{column}")
    # Without this, SQLite would rewrite or refuse the views that users have added over the public ones.
    op.execute("PRAGMA legacy_alter_table=ON")
    for table in ("_models", *OLD_DETAILS):
        op.rename_table(table, f"_old{table}")
    create_lists()
    create_models()

    converter = Converter(op.get_bind())
    old_models = """SELECT m.*, v.digest AS vocabulary_digest
                    FROM _old_models AS m LEFT JOIN _vocabularies AS v ON v.id = m.vocabulary_id ORDER BY m.id"""
    progress, total = op.get_context().opts.get("progress"), converter.run("SELECT count(*) FROM _old_models").scalar()
    for done, old in enumerate(converter.run(old_models), 1):
        converter.convert(old._asdict())
        if progress:
            progress("models", done, total)

    for table in (*OLD_DETAILS, "_models"):
        op.drop_table(f"_old{table}")
    for name, query in VIEWS.items():
        make_room_for(name)
        converter.run(f"CREATE VIEW {name} AS {query}")
    op.execute("PRAGMA legacy_alter_table=OFF")
    for index, shape in MODEL_STATISTICS.items():
        converter.run("INSERT INTO sqlite_stat1 VALUES ('_models', ?, ?)", (index, shape))
    op.execute("ANALYZE sqlite_master")
