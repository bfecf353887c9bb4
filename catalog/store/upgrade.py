"""Creating and upgrading the schema with Alembic, all or nothing."""

import logging
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.script import ScriptDirectory
from sqlalchemy import Connection

from catalog.errors import StoreError
from catalog.resources import data_dir
from catalog.store.backup import back_up, unused_path
from catalog.store.connection import connect
from catalog.store.database import revision_of

log = logging.getLogger(__name__)


def alembic_config() -> Config:
    config = Config()
    config.set_main_option("script_location", str(data_dir("migrations")).replace("%", "%%"))
    return config


def require_known(revision: str, path: Path | None) -> None:
    if revision not in {script.revision for script in ScriptDirectory.from_config(alembic_config()).walk_revisions()}:
        raise StoreError(
            f"{path}: this catalog is from a newer release (format {revision}), and it was left untouched; "
            "upgrade vocab-catalog"
        )


def upgrade(connection: Connection, path: Path | None) -> None:
    config = alembic_config()
    with connection.begin():
        # Asked again under the write lock: another process may have just done the work.
        revision = revision_of(connection, path)
        if revision == ScriptDirectory.from_config(config).get_current_head():
            return
        if revision is not None and path is not None:
            require_known(revision, path)
            with connect(path, "ro") as reader:
                copy = back_up(reader, unused_path(path, f"format-{revision}"))
            log.info("%s: upgrading the catalog; the old one is kept as %s", path, copy)
        config.attributes["connection"] = connection
        command.upgrade(config, "head")
        if connection.exec_driver_sql("PRAGMA foreign_key_check").first():
            raise StoreError(
                f"{path}: the upgrade was rolled back, since it left dangling references; "
                "run `catalog db verify` with the older release"
            )
