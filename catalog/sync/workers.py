"""Reading units on a bounded pool of workers, and handing their results to the writer in the order of the units."""

import logging
import pickle
import threading
import weakref
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future
from contextlib import closing
from itertools import chain, islice
from typing import TypeVar, cast

from catalog.assemble.model import Failure
from catalog.assemble.options import Options
from catalog.errors import SourceError
from catalog.sources import names
from catalog.sources.candidates import is_candidate
from catalog.sources.files import Folder
from catalog.store.packing import Packer
from catalog.sync.pool import stoppable, worker_pool
from catalog.sync.reading import UnitReader
from catalog.sync.results import Packed

Job = TypeVar("Job")
Results = Iterable[Packed | Failure]

_UNITS_AHEAD = 16
# A worker returns all of a unit's models at once. Past this size of files, they might not fit in memory together.
_LARGE_UNIT_BYTES = 64 * 2**20


class _Notes(logging.Handler):
    """A worker process keeps its notes for the parent, whose handlers are the ones that the user set up."""

    def __init__(self) -> None:
        super().__init__()
        self.kept: list[tuple[str, int, str]] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.kept.append((record.name, record.levelno, record.getMessage()))

    def take(self) -> list[tuple[str, int, str]]:
        taken, self.kept = self.kept, []
        return taken


_notes = _Notes()
_this_worker = threading.local()


def _keep_notes() -> None:
    logger = logging.getLogger("catalog")
    logger.handlers, logger.propagate = [_notes], False


def read_unit(folder: Folder, options: Options) -> bytes:
    """A worker's task. The result waits for the writer pickled, since tokens take far more memory as objects."""
    with stoppable():
        if not hasattr(_this_worker, "reader"):
            _this_worker.reader = UnitReader()
            _this_worker.packer = Packer(omits_repeats=True)
            weakref.finalize(_this_worker.packer, _this_worker.reader.close)
        results = list(_this_worker.reader.read_packed(folder, options, _this_worker.packer))
        return pickle.dumps((results, _notes.take()), pickle.HIGHEST_PROTOCOL)


def _received(future: Future[bytes]) -> Results:
    results, notes = pickle.loads(future.result())
    for name, level, message in notes:
        logging.getLogger(name).log(level, "%s", message)
    return cast(Results, results)


def _suits_a_worker(folder: Folder) -> bool:
    sizes = [
        file.size
        for file in folder.files
        if is_candidate(file) and not names.is_weights(file.name) and not names.is_gguf(file.name)
    ]
    return sum(sizes) <= _LARGE_UNIT_BYTES and any(map(is_candidate, folder.files))


def read_in_order(
    jobs: Iterator[tuple[Job, Folder, Options]], *, uses_network: bool
) -> Generator[tuple[Job, Results], None, None]:
    """Each job with its results, which are to be used up before the next is taken."""
    with closing(UnitReader()) as reader:
        packer = Packer(omits_repeats=True)
        first_jobs = list(islice(jobs, 2))
        if len(first_jobs) < 2:
            yield from ((job, reader.read_packed(folder, options, packer)) for job, folder, options in first_jobs)
            return
        waiting: deque[tuple[Job, Future[bytes] | Results]] = deque()

        def oldest() -> tuple[Job, Results]:
            job, results = waiting.popleft()
            return job, _received(results) if isinstance(results, Future) else results

        try:
            with worker_pool(waits_for_network=uses_network, in_each_process=_keep_notes) as pool:
                for job, folder, options in chain(first_jobs, jobs):
                    if _suits_a_worker(folder):
                        waiting.append((job, pool.submit(read_unit, folder, options)))
                    else:
                        waiting.append((job, reader.read_packed(folder, options, packer)))
                    if len(waiting) >= _UNITS_AHEAD:
                        yield oldest()
                while waiting:
                    yield oldest()
        except BrokenExecutor:
            raise SourceError(
                "a worker was killed while it read files, most likely for lack of memory; "
                "every stored model is whole, so free some memory and run the same command again"
            ) from None
