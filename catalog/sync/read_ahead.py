"""Reading on a second thread. SQLite, hashing and the network release the interpreter, so it uses a second core."""

import threading
import time
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import closing

from catalog.sync.reading import Event, Read, UnitDone

# A batch is cut by time, so that it holds many small models or one large one.
_BATCH_SECONDS = 0.05
# These bound the memory that waits for the writer.
_TOKENS_AHEAD = 250_000
_BATCHES_AHEAD = 16

_Item = list[Event] | BaseException | None


def _tokens(item: _Item) -> int:
    """Models of one batch that share a base share its memory, so the largest stands for them all."""
    events = item if isinstance(item, list) else []
    return max((e.model.tokenizer.vocabulary.token_count for e in events if isinstance(e, Read) and e.model), default=0)


class ReadAhead:
    def __init__(self, events: Generator[Event, None, None]) -> None:
        self._ready: deque[tuple[_Item, int]] = deque()
        self._changed = threading.Condition()
        self._closed = self._held = self._writer_waits = False
        threading.Thread(target=self._read, args=[events], name="catalog-reader", daemon=True).start()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def hold(self, held: bool) -> None:
        """Keep the reader from starting its next batch. Two threads that both run Python only slow each other."""
        with self._changed:
            self._held = held
            self._changed.notify_all()

    def take(self) -> list[Event] | None:
        """The next batch, whenever it comes, with the reader held. None after the last."""
        with self._changed:
            self._writer_waits = True
            if not self._ready:
                self.hold(False)
            self._changed.wait_for(lambda: self._ready)
            self._writer_waits, self._held = False, True
            item = self._ready[0][0]
            if isinstance(item, BaseException):
                raise item
            if item is not None:
                self._ready.popleft()
                self._changed.notify_all()
            return item

    def at_hand(self, seconds: float) -> Iterator[list[Event]]:
        """The batches that need no waiting, for at most this long."""
        due = time.monotonic() + seconds
        while time.monotonic() < due and self._ready and isinstance(self._ready[0][0], list):
            yield self.take() or []

    def _has_room(self) -> bool:
        return len(self._ready) < _BATCHES_AHEAD and sum(tokens for _, tokens in self._ready) < _TOKENS_AHEAD

    def _offer(self, item: _Item) -> bool:
        """False once nobody is listening."""
        with self._changed:
            self._held |= self._writer_waits
            self._ready.append((item, _tokens(item)))
            self._changed.notify_all()
            self._changed.wait_for(lambda: self._closed or (not self._held and self._has_room()))
            return not self._closed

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
