"""Where the catalog is, and how SQLite is asked for it."""

import os
from enum import Enum, auto
from pathlib import Path, PurePath
from urllib.parse import quote

from catalog.errors import UsageError


class Mode(Enum):
    READ = auto()
    READ_UNLOCKED = auto()
    """Makes no side files, and so cannot keep a writer from changing the file under it."""
    WRITE = auto()
    MIGRATE = auto()
    """Creates the file. Foreign keys are off, since rebuilding a table would cascade into its children."""


_URI_OPTIONS = {Mode.READ: "ro", Mode.READ_UNLOCKED: "ro&immutable=1", Mode.WRITE: "rw", Mode.MIGRATE: "rwc"}


def sqlite_uri(path: PurePath, mode: Mode) -> str:
    """For an absolute path. `as_uri` would make a Windows share's server the URI's host, which SQLite refuses."""
    quoted = quote(os.fsencode(path.as_posix()), safe="/:")
    return f"file:///{quoted.removeprefix('/')}?mode={_URI_OPTIONS[mode]}"


def catalog_path(given: str | os.PathLike[str] | None) -> Path:
    """The one that was given, else `CATALOG_DB`, else one in the user's data folder."""
    chosen = (os.environ.get("CATALOG_DB") or None) if given is None else given
    if chosen is None:
        from platformdirs import user_data_path

        chosen = user_data_path("vocab-catalog", appauthor=False) / "catalog.db"
    try:
        return Path(chosen).expanduser().absolute()
    except RuntimeError:
        home = Path(chosen).parts[0]
        raise UsageError(f"{chosen}: there is no user with the home folder {home}; write the path in full") from None
