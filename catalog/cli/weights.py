"""`catalog untrained`, and what the commands that take --weights share."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Annotated

from catalog.cli.printer import Format, Printer
from catalog.cli.progress import progress_bar
from catalog.cli.wiring import TARGET_HELP, model_argument, tell
from catalog.output.untrained import untrained_table
from catalog.records import UntrainedRow

if TYPE_CHECKING:
    from catalog import Catalog


@contextmanager
def showing_fetches() -> Iterator[None]:
    """A bar for each model whose weights are fetched from the Hub, and none otherwise."""
    from catalog.weights.fetching import reporting_to

    with ExitStack() as shown:
        advance = None

        def progress(done: int, total: int) -> None:
            nonlocal advance
            if advance is None or done == 0:
                advance = shown.enter_context(progress_bar("Fetching", of_bytes=True))
            advance(done, total)
            if done == total:
                shown.close()

        with reporting_to(progress):
            yield


def untrained(catalog: "Catalog", out: Printer, target: Annotated[str, model_argument("TARGET", TARGET_HELP)]) -> None:
    """Which tokens has the model never learnt?

    An estimate from the rows of the embedding and the head. From the Hub, only those are fetched.

    Example: catalog untrained hf://HuggingFaceTB/SmolLM2-135M-Instruct
    """
    with showing_fetches():
        report = catalog.untrained_report(target)
    out.records(UntrainedRow, report.rows, lambda screen, _: untrained_table(screen, report))
    if out.format != Format.table:
        tell(report.scope, "note: ")
