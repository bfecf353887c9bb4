"""Copying states from one catalog into another: only the rows whose digests are missing."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import Column, Connection, Table

from catalog.store import schema
from catalog.store.address import Mode, sqlite_uri
from catalog.store.connection import driver_of

_GIVEN = "(SELECT value FROM json_each(?))"


@contextmanager
def attached(connection: Connection, path: Path, mode: Mode) -> Iterator[None]:
    """Makes the catalog at `path` the schema `other`. No transaction may be open at the start or at the end."""
    driver = driver_of(connection)
    driver.execute("ATTACH ? AS other", [sqlite_uri(path, mode)])
    try:
        yield
    finally:
        if not connection.invalidated:
            connection.rollback()
            driver.execute("DETACH other")


def _references(table: Table) -> dict[str, Table]:
    found = {key.parent.name: key.column.table for key in table.foreign_keys}
    return {"block_id": schema.blocks} if table is schema.block_tokens else found


def our_id(table: Table, their_id: str) -> str:
    """SQL for the id, in this catalog, of the row that has this id in the other one."""
    their_digest = f"SELECT digest FROM other.{table.name} WHERE id = {their_id}"
    return f"(SELECT id FROM main.{table.name} WHERE digest = ({their_digest}))"


def _copy_rows(connection: Connection, selector: Column[int], ids: str) -> None:
    table = selector.table
    references = _references(table)
    names = [column.name for column in table.c if column.name != "id"]
    values = [our_id(references[name], f"t.{name}") if name in references else f"t.{name}" for name in names]
    connection.exec_driver_sql(
        f"INSERT INTO main.{table.name} ({', '.join(names)}) "
        f"SELECT {', '.join(values)} FROM other.{table.name} AS t WHERE t.{selector.name} IN {_GIVEN}",
        (ids,),
    )


def copy_shared(connection: Connection, state_ids: Collection[int], list_ids: Collection[int]) -> None:
    """From the attached catalog, these states and lists with all that they refer to."""
    wanted: dict[Table, set[int]] = defaultdict(set, {schema.states: set(state_ids), schema.lists: set(list_ids)})
    missing: list[tuple[list[Column[int]], str]] = []
    for table in schema.SHARED_TABLES:
        lacking = f"""SELECT id FROM other.{table.name} AS t WHERE id IN {_GIVEN}
                      AND NOT EXISTS (SELECT 1 FROM main.{table.name} WHERE digest = t.digest)"""
        ids = json.dumps(connection.exec_driver_sql(lacking, (json.dumps(sorted(wanted[table])),)).scalars().all())
        selectors = [table.c.id, *schema.parts_of(table)]
        missing.append((selectors, ids))
        for selector in selectors:
            for name, parent in _references(selector.table).items():
                if name != selector.name:
                    query = f"""SELECT DISTINCT {name} FROM other.{selector.table.name}
                                WHERE {selector.name} IN {_GIVEN} AND {name} IS NOT NULL"""
                    wanted[parent].update(connection.exec_driver_sql(query, (ids,)).scalars())
    for selectors, ids in reversed(missing):
        for selector in selectors:
            _copy_rows(connection, selector, ids)
