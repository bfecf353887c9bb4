"""An executor for reading: processes where they are safe to fork, else threads. Either way none outlives its use."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

# The one writer cannot keep up with more, and each remembers bases of its own.
_MOST_PROCESSES = 4
# Threads share one interpreter, so they gain only while they wait for a disk or the network.
_THREADS = 2


def _can_fork() -> bool:
    """A fork copies locks that other threads hold. A fresh process would instead run the user's script again."""
    if sys.platform != "linux" or multiprocessing.current_process().daemon:
        return False
    return len(list(Path("/proc/self/task").glob("*"))) == 1


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _start_process(initializer: Callable[[], None]) -> None:
    # Ctrl-C is the parent's to handle. It then stops the workers with SIGUSR1.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGUSR1, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    initializer()


@contextmanager
def stoppable() -> Iterator[None]:
    """Lets a worker process be stopped. If one died while sending its result, the pool would wait for the rest."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    signal.signal(signal.SIGUSR1, signal.SIG_DFL)
    try:
        yield
    finally:
        signal.signal(signal.SIGUSR1, signal.SIG_IGN)


@contextmanager
def _processes(initializer: Callable[[], None]) -> Iterator[Executor]:
    count = min(len(os.sched_getaffinity(0)), _MOST_PROCESSES)
    others = set(multiprocessing.active_children())
    pool = ProcessPoolExecutor(count, multiprocessing.get_context("fork"), _start_process, (initializer,))
    try:
        # The first task forks every worker. Ctrl-C is held back until each of them can ignore it.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            pool.submit(os.getpid)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        yield pool
    except BaseException:
        pool.shutdown(wait=False)
        while workers := set(multiprocessing.active_children()) - others:
            for worker in workers:
                with suppress(ProcessLookupError):
                    if worker.pid:
                        os.kill(worker.pid, signal.SIGUSR1)
                worker.join(0.02)
        raise
    pool.shutdown()


@contextmanager
def _threads() -> Iterator[Executor]:
    pool = ThreadPoolExecutor(_THREADS, "catalog-reader")
    try:
        yield pool
    except BaseException:
        # A thread cannot be stopped, so each ends after the unit that it is reading.
        pool.shutdown(wait=False, cancel_futures=True)
        raise
    pool.shutdown()


@contextmanager
def worker_pool(*, waits_for_network: bool, in_each_process: Callable[[], None]) -> Iterator[Executor]:
    with _processes(in_each_process) if _can_fork() and not waits_for_network else _threads() as pool:
        yield pool
