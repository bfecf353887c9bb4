"""The commands that look things up."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from catalog.cli.printer import Printer
from catalog.cli.weights import showing_fetches
from catalog.cli.wiring import TARGET_HELP, Models, complete_model, model_argument, tell
from catalog.output import listings, lookups, model_view
from catalog.output.screen import Screen
from catalog.records import ModelRow, RangeRow, ScriptRow, TokenRow

if TYPE_CHECKING:
    from catalog import Catalog

_Glob = Annotated[
    str | None, typer.Option("--model", metavar="GLOB", help="Only these models.", autocompletion=complete_model)
]
_Reserved = Annotated[bool, typer.Option("--reserved", help="Only special, added and placeholder tokens.")]


def _most(screen: Screen) -> int | None:
    return None if screen.everything else lookups.ANSWERS_TO_AN_ID


def models(
    catalog: "Catalog", out: Printer, glob: Annotated[str | None, model_argument("[GLOB]", "Only these names.")] = None
) -> None:
    """What is in the catalog?

    Example: catalog models 'llama*'
    """
    out.records(ModelRow, catalog.models(glob), listings.models_table)


def show(
    catalog: "Catalog",
    out: Printer,
    target: Annotated[str, model_argument("TARGET", TARGET_HELP)],
    weights: Annotated[bool, typer.Option("--weights", help="Read the weights, to mark untrained stretches.")] = False,
) -> None:
    """One model: sizes, id map, roles, sources and findings.

    Example: catalog show llama3.1-specials
    """
    with showing_fetches():
        model = catalog.show(target, weights=weights)
    out.one(model, lambda screen: model_view.show_model(screen, model))


def id_(
    catalog: "Catalog",
    out: Printer,
    ids: Annotated[list[str], typer.Argument(metavar="IDS...", help="Such as 32000, 128,000 or 32000-32010.")],
    reserved: _Reserved = False,
    model: _Glob = None,
) -> None:
    """Who holds, or reserves, an id?

    Example: catalog id 32000 --reserved
    """
    several = len(ids) > 1 or not ids[0].replace(",", "").isdigit()

    def table(screen: Screen) -> None:
        groups = catalog.stream.id_groups(*ids, reserved=reserved, model=model, most=_most(screen))
        lookups.id_table(screen, groups, catalog.unlisted(*ids, model=model), reserved=reserved, several=several)

    out.stream(TokenRow, catalog.stream.id(*ids, reserved=reserved, model=model), table)


def token(
    catalog: "Catalog",
    out: Printer,
    text: Annotated[
        str,
        typer.Argument(
            metavar="TEXT",
            help="A piece such as Ġthe, or its text, such as ' the'. Put -- before one that starts with -.",
        ),
    ],
    regex: Annotated[bool, typer.Option("--regex", help="TEXT is a regular expression to search for.")] = False,
    model: _Glob = None,
) -> None:
    """Who has a token, by piece or by text?

    Example: catalog token '<|eot_id|>'
    """

    def table(screen: Screen) -> None:
        lookups.token_table(screen, catalog.stream.token_groups(text, regex=regex, model=model, most=_most(screen)))

    out.stream(TokenRow, catalog.stream.token(text, regex=regex, model=model), table)


def ranges(catalog: "Catalog", out: Printer, models: Models = None, reserved: _Reserved = False) -> None:
    """How is the id space laid out?

    Example: catalog ranges gptj-chat
    """
    rows = catalog.stream.ranges(*models or (), reserved=reserved)
    out.stream(RangeRow, rows, lambda screen: listings.ranges_table(screen, rows))


def scripts(catalog: "Catalog", out: Printer, models: Models = None) -> None:
    """How many tokens per writing system?

    Example: catalog scripts 'llama*'
    """
    rows = catalog.stream.scripts(*models or ())
    out.stream(ScriptRow, rows, lambda screen: listings.scripts_table(screen, rows))


def report(
    catalog: "Catalog",
    path: Annotated[Path, typer.Option("--output", "-o", metavar="FILE.html", help="The file to write.")],
    models: Models = None,
) -> None:
    """Write all of it as one page that opens offline.

    Example: catalog report -o report.html
    """
    tell(f"Wrote {catalog.report(*models or (), output=path)}")
