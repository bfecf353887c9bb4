"""Reading on a second thread. SQLite, hashing and the network release the interpreter, so it uses a second core."""

import queue
import threading
import time
from collections.abc import Generator, Iterator
from contextlib import closing, suppress

from catalog.ingest.reading import Event, UnitDone

# A batch is cut by time, so that it holds many small models or one large one, and memory stays bounded.
_BATCH_SECONDS = 0.05
_POLL_SECONDS = 0.1

_Item = list[Event] | BaseException | None


class ReadAhead:
    def __init__(self, events: Generator[Event, None, None]) -> None:
        self._ready: queue.Queue[_Item] = queue.Queue(maxsize=1)
        self._abandoned = threading.Event()
        self._finished = False
        threading.Thread(target=self._read, args=[events], name="catalog-reader", daemon=True).start()

    def close(self) -> None:
        self._abandoned.set()

    def take(self) -> list[Event] | None:
        """The next batch, whenever it comes. None after the last."""
        item = None if self._finished else self._ready.get()
        self._finished = item is None
        if isinstance(item, BaseException):
            raise item
        return item

    def at_hand(self, seconds: float) -> Iterator[list[Event]]:
        """The batches that need no waiting, for at most this long."""
        due = time.monotonic() + seconds
        while time.monotonic() < due and not self._ready.empty() and (batch := self.take()) is not None:
            yield batch

    def _offer(self, item: _Item) -> bool:
        while not self._abandoned.is_set():
            with suppress(queue.Full):
                self._ready.put(item, timeout=_POLL_SECONDS)
                return True
        return False

    def _read(self, events: Generator[Event, None, None]) -> None:
        try:
            with closing(events):
                batch, due = [], time.monotonic() + _BATCH_SECONDS
                for event in events:
                    batch.append(event)
                    # A lone model waits for the end of its unit, so that it is stored with its stamp.
                    if time.monotonic() > due and (isinstance(event, UnitDone) or len(batch) > 1):
                        if not self._offer(batch):
                            return
                        batch, due = [], time.monotonic() + _BATCH_SECONDS
            self._offer(batch)
            self._offer(None)
        except BaseException as error:
            self._offer(error)
