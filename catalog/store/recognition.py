"""Whether a path holds a catalog, whole, and of which format."""

import stat
from pathlib import Path

from sqlalchemy import Connection

from catalog.errors import StoreError
from catalog.store.schema import APPLICATION_ID, VERSION_TABLE
from catalog.store.side_files import has_logged_writes


def is_file(path: Path) -> bool:
    """False if nothing is there. Anything but a regular file is refused: SQLite would wait forever on a pipe."""
    try:
        mode = path.stat().st_mode
    except FileNotFoundError:
        return False
    except OSError as error:
        raise StoreError(f"{path}: it cannot be reached ({error.strerror}); check the path") from None
    if not stat.S_ISREG(mode):
        what = "a folder" if stat.S_ISDIR(mode) else "a pipe, a socket or a device"
        raise StoreError(f"{path}: this is {what}; give the path of a catalog file")
    return True


def format_of(connection: Connection, path: Path | None) -> str | None:
    """The catalog's last migration, or None for an empty database. Another program's is refused."""
    ask = connection.exec_driver_sql
    application = ask("PRAGMA application_id").scalar()
    if application == APPLICATION_ID:
        return str(ask(f"SELECT version_num FROM {VERSION_TABLE}").scalar())
    if application or ask("SELECT count(*) FROM sqlite_master").scalar():
        raise StoreError(
            f"{path}: this is another program's database, and it was left untouched; choose another file with --db"
        )
    return None


def require_whole(connection: Connection, path: Path) -> None:
    """SQLite notices missing pages, but reads a last page that is cut short as if it ended in zeros."""
    ask = connection.exec_driver_sql
    if path.stat().st_size % ask("PRAGMA page_size").scalar_one() == 0:
        return
    # The log may hold the whole page: a checkpoint is writing it now, or met a full disk.
    if has_logged_writes(path) and ask("PRAGMA integrity_check(1)").scalar() == "ok":
        return
    raise StoreError(
        f"{path}: the file is cut short, so it is corrupt, and it was left untouched; "
        "copy it again, restore a backup, or ingest into a new file"
    )
