"""`catalog check`."""

from enum import StrEnum, auto
from typing import TYPE_CHECKING, Annotated

import typer

from catalog.cli.printer import Printer
from catalog.cli.wiring import FOUND, TARGET_HELP, model_argument
from catalog.errors import IncompleteCheckError, UsageError
from catalog.output import listings
from catalog.records import FindingRow

if TYPE_CHECKING:
    from catalog import Catalog


class Severity(StrEnum):
    """The worst first."""

    error = auto()
    warning = auto()
    info = auto()


def check(
    catalog: "Catalog",
    out: Printer,
    targets: Annotated[list[str] | None, model_argument("TARGET...", TARGET_HELP)] = None,
    fail_on: Annotated[
        Severity, typer.Option(help="Exit 1 on a finding of this severity or a worse one.")
    ] = Severity.error,
    ignore: Annotated[
        list[str] | None, typer.Option(metavar="CODE", help="Leave out this code. May be repeated.")
    ] = None,
    explain: Annotated[
        str | None, typer.Option(metavar="CODE", help="Say what a code means, and check nothing.")
    ] = None,
) -> None:
    """Are these files sound?

    Exit 1 on a finding at or above --fail-on.

    Example: catalog check ./my-model --fail-on warning
    """
    if explain:
        from catalog.checks.registry import check_named

        print(check_named(explain).explanation(), end="")
        return
    if not targets:
        raise UsageError("nothing to check; give a folder, a file, hf://org/name or a stored model's name")
    try:
        rows = catalog.check(*targets, ignore=[code for codes in ignore or () for code in codes.split(",")])
    except IncompleteCheckError as error:
        if error.findings:
            out.records(FindingRow, error.findings, listings.check_table)
        raise
    out.records(FindingRow, rows, listings.check_table)
    failing = list(Severity)[: list(Severity).index(fail_on) + 1]
    if any(row.severity in failing for row in rows):
        raise typer.Exit(FOUND)
