"""The commands that look after the catalog."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from catalog.cli.wiring import FAILED, model_argument, tell, tell_error
from catalog.output.visible import counted

if TYPE_CHECKING:
    from catalog import Catalog


def rename(
    catalog: "Catalog",
    old: Annotated[str, model_argument("OLD", "A stored model's name.")],
    new: Annotated[str, typer.Argument(metavar="NEW", help="Its new name, which later ingests keep.")],
) -> None:
    """Give a stored model another name.

    Example: catalog rename gptj-chat my-chat
    """
    catalog.rename(old, new)
    tell(f"Renamed {old} to {new}.")


def remove(
    catalog: "Catalog", models: Annotated[list[str], model_argument("MODEL...", "Stored models' exact names.")]
) -> None:
    """Take models out of the catalog. Their files are not touched.

    Example: catalog remove bracket-32k
    """
    catalog.remove(*models)
    tell(f"Removed {counted(len(set(models)), 'model')}. `catalog db compact` gives the space back.")


def path(catalog: "Catalog") -> None:
    """Print where the catalog file is.

    Example: catalog db path
    """
    print(catalog.path)


def verify(catalog: "Catalog") -> None:
    """Recompute every digest, to find rows that have changed or gone.

    Example: catalog db verify
    """
    if problems := catalog.verify():
        tell_error(
            "\n".join(
                [*problems, "restore a backup; or remove these models, run `catalog db compact` and ingest them again"]
            )
        )
        raise typer.Exit(FAILED)
    print("The catalog is sound.")


def backup(
    catalog: "Catalog",
    destination: Annotated[
        Path | None, typer.Argument(metavar="[FILE]", help="Default: beside the catalog, named by the time.")
    ] = None,
) -> None:
    """Make a consistent copy, even during an ingest, and print its path.

    Example: catalog db backup copy.db
    """
    print(catalog.backup(destination))


def compact(catalog: "Catalog") -> None:
    """Free the space that no model uses.

    Example: catalog db compact
    """
    print(f"Freed {catalog.compact():,} bytes.")
