"""Reading the public views into records."""

import difflib
import json
from collections.abc import Iterable, Sequence
from dataclasses import fields
from typing import Any, TypeVar

from sqlalchemy import ColumnElement, Connection, column, func, select, table

from catalog.errors import UsageError
from catalog.records import ModelRow, RangeRow
from catalog.store.schema import models as stored_models

R = TypeVar("R")


def among(name: ColumnElement[Any], values: Iterable[Any]) -> ColumnElement[bool]:
    """IN, without SQLite's limit on the number of parameters."""
    return name.in_(select(column("value")).select_from(func.json_each(json.dumps(list(values)))))


def matching(name: ColumnElement[Any], glob: str) -> ColumnElement[bool]:
    """A name that holds brackets or stars still matches itself."""
    return name.op("GLOB", is_comparison=True)(glob) | (name == glob)


def records(
    connection: Connection, record: type[R], view: str, *where: ColumnElement[bool], order: Sequence[str] = ()
) -> list[R]:
    declared = fields(record)  # type: ignore[arg-type]
    flags = [at for at, field in enumerate(declared) if field.type is bool]
    query = select(table(view, *(column(field.name) for field in declared))).where(*where).order_by(*map(column, order))
    found = []
    for row in map(list, connection.execute(query)):
        for at in flags:
            row[at] = bool(row[at])
        found.append(record(*row))
    return found


def unknown_model(connection: Connection, name: str) -> UsageError:
    names = connection.scalars(select(stored_models.c.name)).all()
    close = [known for known in names if name.lower() in known.lower()][:3] or difflib.get_close_matches(name, names)
    hint = f"did you mean {' or '.join(map(repr, close))}?" if close else "`catalog models` lists them"
    return UsageError(f"there is no model named {name!r}; {hint}")


def named(connection: Connection, names: Sequence[str], *, globs: bool = True) -> list[str]:
    """The stored models with these names. A name that no model has may be a glob."""
    name_column = stored_models.c.name
    found = set(connection.scalars(select(name_column).where(among(name_column, names))))
    for name in [name for name in names if name not in found]:
        matches = connection.scalars(select(name_column).where(matching(name_column, name))).all() if globs else []
        if not matches:
            raise unknown_model(connection, name)
        found.update(matches)
    return sorted(found)


def of_models(connection: Connection, names: Sequence[str], name: str = "model") -> list[ColumnElement[bool]]:
    """A filter for these models. No names means all of them."""
    return [among(column(name), named(connection, names))] if names else []


def models(connection: Connection, glob: str | None = None) -> list[ModelRow]:
    return records(connection, ModelRow, "models", *([matching(column("name"), glob)] if glob else []), order=["name"])


def ranges(connection: Connection, names: Sequence[str] = (), reserved: bool = False) -> list[RangeRow]:
    where = of_models(connection, names) + [column("reserved") == 1] * reserved
    return records(connection, RangeRow, "ranges", *where, order=["model", "first_id"])
