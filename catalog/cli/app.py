"""The command tree."""

from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from catalog.cli import check, compare, ingest, known, look, repair, texts, upkeep, weights
from catalog.cli.printer import CheckFormat
from catalog.cli.serve import serve
from catalog.cli.sql import PairedParameters, sql
from catalog.cli.wiring import DbOption, add_commands

KEEP, LOOK, TEXT = "Keep a catalog", "Look things up", "Turn text into ids, and back"
COMPARE, PREPARE = "Compare models", "Prepare a model"


class _Panels(TyperGroup):
    """Lists the commands by their job. Typer does that only in its Rich help, which takes `[unused0]` for markup."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        panels: dict[str, list[tuple[str, str]]] = {}
        width = max(map(len, self.commands))
        for name, command in self.commands.items():
            summary = (command.help or "").partition("\n")[0]
            panels.setdefault(getattr(command, "rich_help_panel", ""), []).append((name.ljust(width), summary))
        for title, rows in panels.items():
            with formatter.section(title):
                formatter.write_dl(rows)


class _TakesNegativeNumbers(TyperCommand):
    """A label mask, -100, is an argument and no option."""

    ignore_unknown_options = True


app = typer.Typer(
    name="catalog",
    cls=_Panels,
    help="A SQLite catalog of model vocabularies.\n\nExample: catalog ingest --known && catalog id 151645",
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
    path: DbOption = None,
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    context.obj = path


@db.callback()
def _db_options(context: typer.Context, path: DbOption = None) -> None:
    context.obj = path or context.obj


add_commands(app, ingest.ingest, ingest.refresh, panel=KEEP)
add_commands(app, upkeep.history, upkeep.tag, upkeep.untag, upkeep.rename, upkeep.remove, known.known, panel=KEEP)
add_commands(app, look.models, look.show, look.id_, look.token, look.ranges, look.scripts, look.report, panel=LOOK)
add_commands(app, sql, panel=LOOK, cls=PairedParameters)
add_commands(app, serve, panel=LOOK)
add_commands(app, texts.encode, panel=TEXT)
add_commands(app, texts.decode, panel=TEXT, cls=_TakesNegativeNumbers)
add_commands(app, texts.count, panel=TEXT)
add_commands(app, compare.diff, compare.compat, compare.similar, compare.overlap, panel=COMPARE)
add_commands(app, compare.conflicts, compare.remap, panel=COMPARE)
add_commands(app, check.check, panel=PREPARE, formats=CheckFormat)
add_commands(app, compare.free, weights.untrained, repair.assign, repair.fix, repair.export, panel=PREPARE)
add_commands(db, upkeep.path, upkeep.verify, upkeep.backup, upkeep.compact, upkeep.merge)
app.add_typer(db, name="db", rich_help_panel=KEEP)
