"""The command tree."""

from pathlib import Path
from typing import Annotated

import typer

from catalog.cli import check, compare, ingest, look, upkeep
from catalog.cli.sql import PairedParameters, sql
from catalog.cli.wiring import DB_HELP, add_commands

app = typer.Typer(
    name="catalog",
    help="A SQLite catalog of model vocabularies.\n\nExample: catalog ingest --samples && catalog id 32000",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
db = typer.Typer(help="Look after the database file.\n\nExample: catalog db backup", no_args_is_help=True)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"catalog {version('vocab-catalog')}")
        raise typer.Exit


@app.callback()
def _options(
    context: typer.Context,
    path: Annotated[Path | None, typer.Option("--db", help=DB_HELP)] = None,
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    context.obj = path


@db.callback()
def _db_options(
    context: typer.Context, path: Annotated[Path | None, typer.Option("--db", help=DB_HELP)] = None
) -> None:
    context.obj = path or context.obj


add_commands(app, ingest.ingest, look.models, look.show, look.id_, look.token, look.ranges)
add_commands(app, sql, cls=PairedParameters)
add_commands(app, compare.conflicts, compare.free, compare.diff, compare.remap, compare.compat, compare.similar)
add_commands(app, check.check, look.scripts, look.report, upkeep.rename, upkeep.remove)
add_commands(db, upkeep.path, upkeep.verify, upkeep.backup, upkeep.compact)
app.add_typer(db, name="db")
