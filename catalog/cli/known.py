"""`catalog known`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from catalog.cli.wiring import TARGET_HELP, model_argument, tell
from catalog.errors import UsageError

if TYPE_CHECKING:
    from catalog import Catalog


def known(
    catalog: "Catalog",
    target: Annotated[str, model_argument("TARGET", TARGET_HELP)],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE.known", help="The entry to make or renew.")],
    title: Annotated[str | None, typer.Option(help="Such as 'Llama 3.1'.")] = None,
    family: Annotated[str | None, typer.Option(help="Such as Llama.")] = None,
    origin: Annotated[
        str | None, typer.Option(metavar="PLACE", help="Where the files are public, such as github:owner/repo/path.")
    ] = None,
    revision: Annotated[str | None, typer.Option(help="Their commit or version.")] = None,
    makers_own: Annotated[
        bool | None, typer.Option("--makers-own/--copy", help="Whether the model's maker published them there.")
    ] = None,
    preset: Annotated[str | None, typer.Option(help="The special tokens of a rank file, such as llama3.1.")] = None,
    code: Annotated[
        list[str] | None,
        typer.Option(metavar="PLACE=FILE", help="Source code that you compared the preset with. May be repeated."),
    ] = None,
) -> None:
    """Make or renew the entry of a well-known model.

    Example: catalog known hf://openai-community/gpt2 -o seeds/known/gpt-2.known
    """
    if unpaired := [pair for pair in code or () if "=" not in pair]:
        raise UsageError(f"--code {unpaired[0]}: write the file's public place, then = and its path here")
    written = catalog.known(
        target,
        output=output,
        title=title,
        family=family,
        origin=origin,
        revision=revision,
        makers_own=makers_own,
        preset=preset,
        code=dict(pair.split("=", 1) for pair in code or ()),
    )
    tell(f"Wrote {written}")
