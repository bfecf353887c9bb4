"""The `catalog` command: thin Typer commands over `Catalog`."""

import gc
import io
import sys

from catalog.cli.interruption import ended_by_ctrl_c


def main() -> None:
    # Imports and token lists make many objects and few cycles. Collecting as seldom as this saves a quarter of a run.
    gc.set_threshold(1_000_000, 20, 20)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # Windows would otherwise turn a newline inside a CSV token into CRLF.
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")
    try:
        with ended_by_ctrl_c():
            from catalog.cli.app import app

            app()
    except MemoryError:
        print("error: out of memory; free some and run the command again", file=sys.stderr)
        sys.exit(2)
    finally:
        # Spares the interpreter a last collection on its way out.
        gc.freeze()
