"""The `catalog` command: thin Typer commands over `Catalog`."""

import gc
import io
import sys


def main() -> None:
    # Imports and token lists make many objects and few cycles. Collecting as seldom as this saves a quarter of a run.
    gc.set_threshold(1_000_000, 20, 20)
    # The writing thread needs the interpreter only between statements, and should not wait 5 ms for it.
    sys.setswitchinterval(0.0005)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    from catalog.cli.app import app

    try:
        app()
    finally:
        # Spares the interpreter a last collection on its way out.
        gc.freeze()
