"""The commands that look after the catalog."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from catalog.cli.printer import Printer
from catalog.cli.progress import progress_bar
from catalog.cli.wiring import FAILED, WorkersOption, model_argument, tell, tell_error
from catalog.output import listings
from catalog.output.visible import counted, tally_of
from catalog.records import HistoryRow, MergeRow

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
    """Take models and their history out of the catalog.

    Their files are not touched.

    Example: catalog remove bracket-32k
    """
    catalog.remove(*models)
    tell(f"Removed {counted(len(set(models)), 'model')}. `catalog db compact` gives the space back.")


def history(
    catalog: "Catalog", out: Printer, model: Annotated[str, model_argument("MODEL", "A stored model's name.")]
) -> None:
    """A model's revisions, oldest first.

    Example: catalog history gptj-chat
    """
    out.records(HistoryRow, catalog.history(model), listings.history_table)


_Tag = Annotated[str, typer.Argument(metavar="TAG", help="A word such as prod. Select its models with tag:prod.")]
_Tagged = Annotated[list[str], model_argument("MODEL...", "Stored names, globs or tag:TAG.")]


def tag(catalog: "Catalog", tag: _Tag, models: _Tagged) -> None:
    """Label models.

    Example: catalog tag prod 'llama*'
    """
    tell(f"Tagged {counted(len(catalog.tag(tag, *models)), 'model')}.")


def untag(catalog: "Catalog", tag: _Tag, models: _Tagged) -> None:
    """Take a label off models.

    Example: catalog untag prod llama3-at-32k
    """
    tell(f"Took the tag off {counted(len(catalog.untag(tag, *models)), 'model')}.")


def path(catalog: "Catalog") -> None:
    """Print where the catalog file is.

    Example: catalog db path
    """
    print(catalog.path)


def verify(catalog: "Catalog", workers: WorkersOption = None) -> None:
    """Recompute every digest, to find rows that have changed or gone.

    Example: catalog db verify
    """
    with progress_bar("Verifying") as advance:
        problems = catalog.verify(
            workers=workers, progress=lambda what, done, total: advance(done, total, f"Verifying {what}")
        )
    if problems:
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


def compact(
    catalog: "Catalog",
    forget_before: Annotated[
        str | None, typer.Option(metavar="DATE", help="Also forget the revisions that were replaced before this day.")
    ] = None,
) -> None:
    """Free the space that no revision of any model uses.

    Example: catalog db compact
    """
    print(f"Freed {catalog.compact(forget_before=forget_before):,} bytes.")


def merge(
    catalog: "Catalog",
    out: Printer,
    other: Annotated[Path, typer.Argument(metavar="OTHER.db", help="It is only read.", readable=False)],
    prefix: Annotated[str, typer.Option(metavar="P", help="Put this before each of its models' names.")] = "",
) -> None:
    """Copy another catalog's models, history and tags into this one.

    Exit 2 if a name is taken by a model with another history.

    Example: catalog db merge team.db --prefix team/
    """
    with progress_bar("Merging") as advance:
        rows = catalog.merge(other, prefix=prefix, progress=advance)
    out.records(MergeRow, rows, listings.merge_table)
    tell(tally_of(row.status for row in rows))
    if any(row.status == "conflict" for row in rows):
        tell_error("a model in conflict has another history here, and was left alone; --prefix keeps both")
        raise typer.Exit(FAILED)
