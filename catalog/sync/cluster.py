"""A Dask cluster as an executor."""

import logging
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager

from catalog.errors import SourceError, UsageError

log = logging.getLogger(__name__)

_CONNECT_SECONDS = 10


@contextmanager
def cluster_at(address: str) -> Iterator[tuple[Executor, int]]:
    """With the number of tasks that it runs at once."""
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise UsageError(
            "--scheduler needs Dask, which comes with the extra `cluster`; "
            "in a clone of vocab-catalog, run `pip install '.[cluster]'`"
        ) from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise SourceError(
            f"{address}: no Dask scheduler answers there ({error}); give the address that `dask scheduler` prints"
        ) from None
    with client:
        if not (threads := sum(client.nthreads().values())):
            log.info("%s: the cluster has no worker yet; waiting for one", address)
        try:
            # Files change, so Dask must not take a task for one that it has run before.
            yield client.get_executor(pure=False), max(threads, 1)
        except KilledWorker:
            raise SourceError(
                f"{address}: several workers died on the same files, most likely for lack of memory; "
                "every stored model is whole, so give them more and run the same command again"
            ) from None
        except ModuleNotFoundError as error:
            raise UsageError(f"{address}: a worker lacks {error.name}; install vocab-catalog on each of them") from None
        except Exception as error:
            if client.status == "running" and "Cancelled" not in type(error).__name__:
                raise
            raise SourceError(
                f"{address}: the scheduler has gone; every stored model is whole, so run the same command again"
            ) from None
