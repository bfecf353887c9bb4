"""What an ingest must know before its workers start. It is asked without SQLAlchemy, which is slow to import."""

import sqlite3
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from catalog.store.address import sqlite_uri
from catalog.store.side_files import reading_mode

_LARGE_PARTS = """
    SELECT digest FROM _layers WHERE id IN (SELECT layer_id FROM _vocabulary_layers WHERE NOT reserved)
    UNION ALL
    SELECT digest FROM _blobs AS b
    WHERE EXISTS (SELECT 1 FROM _tokenizers WHERE merges_id = b.id OR scores_id = b.id OR rule_id = b.id)"""


def large_parts(driver: sqlite3.Connection) -> list[bytes]:
    """The digests of the bases' layers, merges, scores and rules. There are few, however many models there are."""
    return [digest for (digest,) in driver.execute(_LARGE_PARTS)]


def large_parts_unless_known(path: Path, stamps: Sequence[bytes]) -> list[bytes] | None:
    """None if a model has one of the stamps. Also if the catalog is not ready, which opening it will mend or report."""
    try:
        if not path.is_file():
            return None if path.exists() else []
        with closing(sqlite3.connect(sqlite_uri(path, reading_mode(path)), 0, uri=True)) as driver:
            known = any(driver.execute("SELECT 1 FROM _models WHERE stamp = ?", [stamp]).fetchall() for stamp in stamps)
            return None if known else large_parts(driver)
    except (sqlite3.Error, OSError):
        return None
