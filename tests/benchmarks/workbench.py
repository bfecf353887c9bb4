"""The files and catalogs that several parts of the benchmark use. Each is made once, when it is first needed."""

from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from tests.benchmarks.fleet import Base, real_tokens
from tests.benchmarks.measuring import Cost, catalog, copy_of


class Fleet(NamedTuple):
    tree: Path
    database: Path
    ingest: Cost


class Workbench:
    def __init__(self, root, models):
        self.root, self.models = root, models
        self._bases, self._fleets = {}, {}

    @cached_property
    def real(self):
        found = real_tokens()
        return found | {"joined": list(dict.fromkeys(found["llama4"] + found["tekken"] + found["llama3"]))}

    def base(self, name, size):
        if (name, size) not in self._bases:
            self._bases[name, size] = Base(self.root / f"{name}-{size}", self.real[name][:size])
        return self._bases[name, size]

    @property
    def bases(self):
        return [self.base("tekken", 32_000), self.base("llama4", 50_000), self.base("llama3", 128_000)]

    @cached_property
    def empty(self):
        """It holds only the samples."""
        catalog(self.root / "empty.db", "ingest", "--samples")
        return self.root / "empty.db"

    @cached_property
    def with_bases(self):
        database = copy_of(self.empty, "bases.db")
        catalog(database, "ingest", *(base.file for base in self.bases))
        return database

    def fleet(self, count):
        """Fine-tunes of the three bases, in turn. Each links to its base's tokenizer.json."""
        if count not in self._fleets:
            tree, database = self.root / f"fleet-{count}", copy_of(self.with_bases, f"fleet-{count}.db")
            for n in range(count):
                self.bases[n % 3].fine_tune(tree / f"m{n}", n, rewritten=False)
            self._fleets[count] = Fleet(tree, database, catalog(database, "ingest", tree))
        return self._fleets[count]
