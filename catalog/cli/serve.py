"""`catalog serve`."""

import gc
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from catalog import Catalog


def serve(
    catalog: "Catalog",
    host: Annotated[
        str, typer.Option("--host", metavar="HOST", help="The address to listen on. There is no login.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option("--port", metavar="PORT", help="0 takes any free one.")] = 8000,
) -> None:
    """Browse the catalog, read-only, in a web browser.

    Example: catalog serve --port 8000
    """
    # Other commands end before their garbage matters.
    gc.set_threshold(50_000, 20, 20)
    catalog.serve(host, port, ready=lambda address: print(f"Serving at {address} until Ctrl-C", flush=True))
