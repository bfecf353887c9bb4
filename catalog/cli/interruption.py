"""Ctrl-C ends any command with one line and exit code 130, wherever it lands."""

import logging
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

INTERRUPTED = 130
# The work unwinds first, to roll back and stop its workers. But a library can swallow the interruption on its way.
_SECONDS_TO_UNWIND = 5

_interrupted, _is_resumable = threading.Event(), threading.Event()


def was_interrupted() -> bool:
    return _interrupted.is_set()


def can_be_resumed() -> None:
    """Called by a command that stores models one after another."""
    _is_resumable.set()


def _exit() -> None:
    advice = b" Every stored model is whole; run the same command to go on." if _is_resumable.is_set() else b""
    with suppress(OSError):
        os.write(2, b"Interrupted." + advice + b"\n")
    # A usual exit would wait for threads that are still downloading.
    os._exit(INTERRUPTED)


def _on_ctrl_c(*_: object) -> None:
    if was_interrupted():
        _exit()
    _interrupted.set()
    # What breaks from here on is only the interruption's doing, and libraries would print its traceback.
    logging.disable()
    sys.unraisablehook = lambda _: None
    threading.excepthook = lambda _: None
    threading.Timer(_SECONDS_TO_UNWIND, _exit).start()
    raise KeyboardInterrupt


@contextmanager
def ended_by_ctrl_c() -> Iterator[None]:
    # A shell starts a background job with Ctrl-C ignored, and that stays so.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, _on_ctrl_c)
    try:
        yield
    finally:
        if was_interrupted():
            _exit()
