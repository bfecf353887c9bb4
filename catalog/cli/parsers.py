"""The commands whose arguments Typer would read wrongly."""

from typing import Any

from typer.core import TyperCommand

PARAMETER_FLAGS = ("-p", "--param")


class PairedParameters(TyperCommand):
    """Typer has no repeatable option of two values, so `-p NAME VALUE` is passed on as `-p NAME -p VALUE`."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        rest, spread = list(args), []
        while rest:
            spread.append(rest.pop(0))
            if spread[-1] in PARAMETER_FLAGS and len(rest) > 1:
                spread += [rest.pop(0), PARAMETER_FLAGS[0], rest.pop(0)]
        return super().parse_args(ctx, spread)


class TakesNegativeNumbers(TyperCommand):
    """A label mask, -100, is an argument and no option."""

    ignore_unknown_options = True
