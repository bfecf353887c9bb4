"""What a report logs while it answers a request belongs on that page, and not in the server's terminal."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_of_this_request: ContextVar[list[str] | None] = ContextVar("notes", default=None)


def add(notes: Iterable[str]) -> None:
    own = _of_this_request.get()
    if own is not None:
        own += [note for note in notes if note not in own]


@contextmanager
def collected() -> Iterator[list[str]]:
    notes: list[str] = []
    before = _of_this_request.set(notes)
    try:
        yield notes
    finally:
        _of_this_request.reset(before)


class _ToThePage(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        add([record.getMessage()])


def _is_outside_a_request(_: logging.LogRecord) -> bool:
    return _of_this_request.get() is None


@contextmanager
def sent_to_pages() -> Iterator[None]:
    logger, own = logging.getLogger("catalog"), _ToThePage()
    level, others = logger.level, list(logger.handlers)
    for handler in others:
        handler.addFilter(_is_outside_a_request)
    logger.addHandler(own)
    logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        logger.setLevel(level)
        logger.removeHandler(own)
        for handler in others:
            handler.removeFilter(_is_outside_a_request)
