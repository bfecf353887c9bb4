"""Setting workers to read the first new models, while the writer still imports what it needs."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from catalog.store.glance import large_parts_unless_known
from catalog.sync.plan import Plan
from catalog.sync.pool import TASKS_FOR_EACH_WORKER, Workers
from catalog.sync.stamps import stamp_of, stamp_with_weights

if TYPE_CHECKING:
    from catalog.sync.workers import Readers


@contextmanager
def head_start(plan: Plan, workers: Workers, path: Path) -> Iterator["Readers | None"]:
    """None unless the plan begins with several local units that the catalog at `path` has not seen."""
    count = workers.count_for(uses_network=False)
    units = [] if plan.uses_network or workers.scheduler or count < 2 else plan.first(count * TASKS_FOR_EACH_WORKER)
    stamps = [stamp for unit in units for stamp in (stamp_of(unit), stamp_with_weights(unit)) if stamp]
    if len(units) < 2 or (stored := large_parts_unless_known(path, stamps)) is None:
        yield None
        return
    from catalog.sync.workers import open_readers

    with open_readers(workers, stored, uses_network=False) as readers:
        readers.start(units)
        yield readers
