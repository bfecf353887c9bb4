"""`catalog ingest`."""

import logging
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from catalog.cli.printer import Printer
from catalog.cli.progress import progress_bar
from catalog.cli.wiring import FAILED, tell, tell_error
from catalog.output import listings
from catalog.output.visible import counted, tally_of
from catalog.records import IngestRow

if TYPE_CHECKING:
    from catalog import Catalog


def _summary(rows: Sequence[IngestRow], dry_run: bool) -> str:
    text = tally_of(row.status for row in rows)
    errors, warnings = sum(row.errors for row in rows), sum(row.warnings for row in rows)
    if errors or warnings:
        text += (
            f" Findings: {counted(errors, 'error')} and {counted(warnings, 'warning')}; "
            "`catalog check MODEL` lists them."
        )
    return f"{text} Dry run: nothing was stored." if dry_run else text


def ingest(
    catalog: "Catalog",
    out: Printer,
    sources: Annotated[
        list[str] | None,
        typer.Argument(metavar="[SOURCE]...", help="A file, a folder, - for stdin, or hf://org/name[@rev][/path]."),
    ] = None,
    name: Annotated[str | None, typer.Option(help="Join the given files into one model of this name.")] = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Take the name over from a model of another origin.")
    ] = False,
    format: Annotated[
        str | None, typer.Option("--as", metavar="FORMAT", help="Overrule recognition by content.")
    ] = None,
    preset: Annotated[str | None, typer.Option(help="The special tokens of a rank file, such as llama3.1.")] = None,
    partial: Annotated[
        bool | None,
        typer.Option("--partial/--complete", help="Whether a bare list is only added tokens, or the whole vocabulary."),
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what would be stored.")] = False,
    samples: Annotated[bool, typer.Option("--samples", help="The five bundled samples.")] = False,
    hf_cache: Annotated[bool, typer.Option("--hf-cache", help="Every model in the Hugging Face cache.")] = False,
    ollama: Annotated[bool, typer.Option("--ollama", help="Every model in Ollama's store.")] = False,
    verbose: Annotated[bool, typer.Option("--verbose", "-v", help="Name each file that is passed over.")] = False,
) -> None:
    """Read vocabularies and store them.

    Example: catalog ingest ~/models hf://openai-community/gpt2
    """
    if verbose:
        logging.getLogger("catalog").setLevel(logging.DEBUG)
    with progress_bar("Reading") as advance:

        def progress(stored: Sequence[IngestRow], done: int, total: int) -> None:
            for message in filter(None, (row.message for row in stored)):
                tell_error(message)
            advance(done, total)

        rows = catalog.ingest(
            *sources or (),
            name=name,
            replace=replace,
            format=format,
            preset=preset,
            partial=partial,
            dry_run=dry_run,
            samples=samples,
            hf_cache=hf_cache,
            ollama=ollama,
            progress=progress,
        )
    out.records(IngestRow, rows, listings.ingest_table)
    tell(_summary(rows, dry_run))
    if any(row.status == "failed" for row in rows):
        raise typer.Exit(FAILED)
