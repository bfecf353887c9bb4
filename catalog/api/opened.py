"""What every method of `Catalog` works on."""

from pathlib import Path
from typing import TYPE_CHECKING, Self

from catalog.api.places import Place
from catalog.api.streams import Streams
from catalog.store.database import Database, catalog_path

if TYPE_CHECKING:
    from catalog.reports.resolver import Resolver


class Opened:
    def __init__(self, path: Place | None = None) -> None:
        self.path: Path = catalog_path(path)
        self._database = Database(self.path)
        self.stream = Streams(self._database)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._database.close()

    def _resolver(self, *, preset: str | None = None, weights: bool = False) -> "Resolver":
        from catalog.assemble.options import Options
        from catalog.reports.resolver import Resolver

        return Resolver(self._database, Options(preset=preset, weights=weights or None))
