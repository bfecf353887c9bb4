"""A view's rows for a few models at once, so that a question about thousands of them is not a query for each."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, FromClause, select


class ModelBatch:
    SIZE = 200

    def __init__(self, connection: Connection, names: Sequence[str]) -> None:
        self._connection, self._names = connection, names
        self._rows: dict[object, dict[str, list[tuple[Any, ...]]]] = {}

    def rows(self, name: str, view: FromClause, columns: Sequence[str], *order: str) -> list[tuple[Any, ...]]:
        """One model's. The first to ask reads them for all."""
        key = (view, *columns)
        if key not in self._rows:
            model = view.c.model if "model" in view.c else view.c.name
            query = select(model.label("owner"), *(view.c[column] for column in columns)).where(model.in_(self._names))
            self._rows[key] = defaultdict(list)
            for owner, *row in self._connection.execute(query.order_by(*(view.c[column] for column in order))):
                self._rows[key][owner].append(tuple(row))
        return self._rows[key][name]
