"""Reading units on a bounded pool of workers, and handing their results to the writer in the order of the units."""

import logging
import pickle
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import closing
from itertools import chain, groupby, islice
from typing import Generic, TypeVar

from catalog.assemble.model import Failure
from catalog.assemble.options import Options
from catalog.errors import SourceError
from catalog.sources import names
from catalog.sources.candidates import is_candidate
from catalog.sources.files import Folder
from catalog.store.packing import Packer
from catalog.sync import task
from catalog.sync.pool import Workers
from catalog.sync.reading import UnitReader
from catalog.sync.results import Packed

Job = TypeVar("Job")
Results = Iterable[Packed | Failure]

_TASKS_FOR_EACH_WORKER = 4
# Handing over a task costs about as much as reading a fine-tune, so quick units travel together.
_SECONDS_FOR_A_TASK = 0.05
_MOST_UNITS_IN_A_TASK = 32
# A worker returns all of a unit's models at once. Past this size of files, they might not fit in memory together.
_LARGE_UNIT_BYTES = 64 * 2**20


def _suits_a_worker(folder: Folder) -> bool:
    files = [file for file in folder.files if is_candidate(file)]
    sizes = [file.size for file in files if not names.is_weights(file.name) and not names.is_gguf(file.name)]
    return bool(files) and sum(sizes) <= _LARGE_UNIT_BYTES


class _Reading(Generic[Job]):
    def __init__(self, reader: UnitReader, stored: Iterable[bytes]) -> None:
        self._reader, self._packer = reader, Packer(omits_repeats=True)
        self._stored, self._caller = frozenset(stored), task.Caller.here()
        self._packer.omit(self._stored)
        self._units_in_a_task = 1

    def here(self, jobs: Iterable[tuple[Job, Folder, Options]]) -> Iterator[tuple[Job, Results]]:
        return ((job, self._reader.read_packed(folder, options, self._packer)) for job, folder, options in jobs)

    def on(
        self, pool: Executor, count: int, jobs: Iterator[tuple[Job, Folder, Options]]
    ) -> Iterator[tuple[Job, Results]]:
        waiting: deque[Iterator[tuple[Job, Results]]] = deque()
        for is_suited, alike in groupby(jobs, lambda job: _suits_a_worker(job[1])):
            while some := list(islice(alike, self._units_in_a_task)):
                if is_suited:
                    work = task.Task([(folder, options) for _, folder, options in some], self._stored, self._caller)
                    waiting.append(self._received([job for job, _, _ in some], pool.submit(task.run, work)))
                else:
                    waiting.append(self.here(some))
                if len(waiting) >= count * _TASKS_FOR_EACH_WORKER:
                    yield from waiting.popleft()
        while waiting:
            yield from waiting.popleft()

    def _received(self, jobs: list[Job], future: Future[task.Outcome]) -> Iterator[tuple[Job, Results]]:
        outcome = future.result()
        fitting = int(_SECONDS_FOR_A_TASK / max(outcome.seconds_per_unit, 1e-6))
        self._units_in_a_task = max(1, min(fitting, _MOST_UNITS_IN_A_TASK))
        for job, pickled in zip(jobs, outcome.pickled, strict=True):
            results, notes = pickle.loads(pickled)
            for name, level, message in notes:
                logging.getLogger(name).log(level, "%s", message)
            sent = [digest for result in results if isinstance(result, Packed) for digest in result.model.large_parts]
            if not self._stored.issuperset(sent):
                self._stored |= frozenset(sent)
            yield job, results


def read_in_order(
    jobs: Iterator[tuple[Job, Folder, Options]], workers: Workers, stored: Iterable[bytes], *, uses_network: bool
) -> Generator[tuple[Job, Results], None, None]:
    """Each job with its results, which are to be used up before the next is taken.

    `stored` has the digests of the large parts that the catalog holds, which no worker then sends.
    """
    with closing(UnitReader()) as reader:
        reading = _Reading[Job](reader, stored)
        first_jobs = list(islice(jobs, workers.count_for(uses_network=uses_network)))
        jobs = chain(first_jobs, jobs)
        if len(first_jobs) < 2 and workers.scheduler is None:
            yield from reading.here(jobs)
            return
        try:
            with workers.pool(len(first_jobs), uses_network=uses_network) as (pool, count):
                yield from reading.on(pool, count, jobs)
        except BrokenExecutor:
            raise SourceError(
                "a worker was killed while it read files, most likely for lack of memory; every stored model is "
                "whole, so free some memory or give fewer --workers, and run the same command again"
            ) from None
