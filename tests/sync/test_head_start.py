"""Workers begin to read before the writer is ready, and that changes no result."""

import subprocess
import sys

import pytest

from catalog import Catalog
from catalog.assemble.options import Options
from catalog.errors import StoreError
from catalog.sources.files import local_file
from catalog.sync.head_start import head_start
from catalog.sync.ingestion import Ingestion
from catalog.sync.plan import Plan
from catalog.sync.pool import Workers
from tests.sync.test_workers import wait_until
from tests.writers import write

NOTING_IMPORTS = """
import atexit, os, sys
from catalog.cli import main
os.register_at_fork(before=lambda: print("fork", *{"sqlalchemy", "rich"} & set(sys.modules), file=sys.stderr))
atexit.register(lambda: print("readers", "catalog.formats.registry" in sys.modules, file=sys.stderr))
main()
"""


@pytest.fixture
def tree():
    files = [write(f"tree/m{n}/vocab.json", {f"word{n}": 0}) for n in range(4)]
    wait_until(lambda: local_file(files[-1], "vocab.json").stamp)


def test_workers_start_before_the_slow_imports_and_a_rescan_starts_none(tree):
    command = [sys.executable, "-c", NOTING_IMPORTS, "ingest", "tree", "--workers", "2"]
    first, second = (subprocess.run(command, capture_output=True, text=True, check=True).stderr for _ in range(2))
    assert [line for line in first.splitlines() if line.startswith("fork")] == ["fork", "fork"]
    assert ("fork" in second, "readers False" in second) == (False, True)


def test_a_file_that_is_no_catalog_is_refused_and_left_alone(tree):
    path = write("notes.db", "Buy some milk.\n" * 100)
    with Catalog(path) as catalog, pytest.raises(StoreError, match=r"notes\.db"):
        catalog.ingest("tree", workers=2)
    assert path.read_text() == "Buy some milk.\n" * 100


def test_a_model_that_another_program_stores_meanwhile(tree, catalog, ask):
    plan, workers = Plan(["tree"], Options()), Workers(2)
    with head_start(plan, workers, catalog.path) as readers:
        assert readers
        with Catalog() as other:
            other.ingest("tree/m1")
        rows = Ingestion(catalog._database, plan, workers, replace=False, dry_run=False, progress=None).run(readers)
    assert [row.status for row in rows] == ["added", "unchanged", "added", "added"]
    assert ask("SELECT model, piece FROM tokens ORDER BY 1") == [(f"m{n}", f"word{n}") for n in range(4)]


def test_verbose_names_the_files_of_a_folder_that_is_not_read(tree, cli):
    write("tree/README.md", "Our models."), write("tree/m0/LICENSE.md", "Free.")
    said = cli("ingest", "tree", "--verbose").stderr
    assert [said.count(f"{name}: passed over by its name") for name in ("README.md", "LICENSE.md")] == [1, 1]
