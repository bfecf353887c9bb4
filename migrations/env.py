"""Runs migrations on the application's connection, or for the `alembic` command on a scratch database."""

from alembic import context
from alembic.operations import Operations
from alembic.runtime.migration import MigrationContext
from sqlalchemy import Connection

from catalog.store.address import Mode
from catalog.store.connection import new_engine
from catalog.store.schema import VERSION_TABLE, metadata


def run(connection: Connection) -> None:
    context.configure(
        connection=connection,
        target_metadata=metadata,
        version_table=VERSION_TABLE,
        transactional_ddl=True,
        render_as_batch=True,
        progress=context.config.attributes.get("progress"),
    )
    with context.begin_transaction():
        context.run_migrations()


def replay(connection: Connection) -> None:
    """Bring a database to the newest revision without running this file again."""
    migration = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
    with Operations.context(migration):
        for script in reversed(list(context.script.walk_revisions())):
            script.module.upgrade()
    migration.stamp(context.script, "heads")


if (given := context.config.attributes.get("connection")) is not None:
    run(given)
else:
    # `alembic revision --autogenerate` and `alembic check` need a database at the newest revision.
    with new_engine(None, Mode.MIGRATE).connect() as scratch, scratch.begin():
        replay(scratch)
        run(scratch)
