"""A progress bar on stderr, where that is a terminal."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import Console

_SECONDS_BETWEEN_DRAWINGS = 0.1


@cache
def _console() -> "Console":
    """Bars on one console are drawn below each other."""
    from rich.console import Console

    return Console(stderr=True)


@contextmanager
def progress_bar(label: str, *, of_bytes: bool = False) -> Iterator[Callable[[int, int], None]]:
    # While another bar is shown, Rich stands in for stderr.
    if not getattr(sys.stderr, "rich_proxied_file", sys.stderr).isatty():
        yield lambda done, total: None
        return
    from rich.progress import DownloadColumn, MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), DownloadColumn() if of_bytes else MofNCompleteColumn())
    # It is drawn as work is done, not by a thread of its own, since a process with threads cannot fork its workers.
    with Progress(*columns, console=_console(), transient=True, redirect_stdout=False, auto_refresh=False) as bar:
        task, drawn_at = bar.add_task(label, total=None), time.monotonic()

        def advance(done: int, total: int) -> None:
            nonlocal drawn_at
            bar.update(task, completed=done, total=total)
            if time.monotonic() > drawn_at + _SECONDS_BETWEEN_DRAWINGS:
                bar.refresh()
                drawn_at = time.monotonic()

        yield advance
