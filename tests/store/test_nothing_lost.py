"""Kills, a full disk, several writers and damage, against the real file."""

import resource
import shutil
import signal
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from catalog import Catalog, CatalogError
from catalog.store import connection
from tests.models import base_model, chat_model
from tests.store.test_schema import plain
from tests.writers import write

SIZE = 3000
# Forks once per statement of a piece of work, and kills the child just before that statement.
KILLER = """
import itertools, os, shutil, sqlite3, sys
from pathlib import Path
import catalog.sync.ingestion, catalog.store.upgrade, catalog.store.compact
from catalog import Catalog
connect, stride = sqlite3.connect, int(sys.argv[2])
for fatal in itertools.count(0, stride):
    path = Path(f"killed-{fatal}.db")
    if Path("catalog.db").exists():
        shutil.copy("catalog.db", path)
    if os.fork() == 0:
        counter = itertools.count()
        def traced(*args, **options):
            driver = connect(*args, **options)
            driver.set_trace_callback(lambda _: next(counter) == fatal and os.kill(os.getpid(), 9))
            return driver
        sqlite3.connect = traced
        with Catalog(path) as catalog:
            exec(sys.argv[1])
        os._exit(0)
    if (status := os.wait()[1]) != 9:
        sys.exit(status != 0)
"""


def vocabulary(name, size=SIZE, mark=""):
    return write(f"tree/{name}/vocab.json", {f"{name}{mark}{i}": i for i in range(size)})


def counts(catalog):
    assert catalog.verify() == []
    found = {row["model"]: row["n"] for row in catalog.sql("SELECT model, count(*) AS n FROM tokens GROUP BY 1")}
    assert found == {row.name: row.token_count for row in catalog.models()}
    return found


@pytest.mark.parametrize(
    ("work", "stride", "states"),
    [
        ("catalog.ingest('tree')", 4, [{"a": 40, "b": 40}, {"a": 50, "b": 40}, {"a": 50, "b": 40, "c": 60}]),
        ("catalog.remove('a', 'b')", 3, [{"a": 40, "b": 40}, {}]),
        ("catalog.remove('a'); catalog.compact()", 9, [{"a": 40, "b": 40}, {"b": 40}]),
    ],
)
def test_a_kill_at_any_point(work, stride, states, catalog):
    vocabulary("a", 40), vocabulary("b", 40)
    catalog.ingest("tree")
    catalog.close()
    vocabulary("a", 50, "new"), vocabulary("c", 60)
    subprocess.run([sys.executable, "-c", KILLER, work, str(stride)], check=True)
    killed = list(Path().glob("killed-*.db"))
    assert len(killed) > 5
    for path in killed:
        with Catalog(path) as survivor:
            assert counts(survivor) in states
            survivor.ingest("tree")
            assert counts(survivor) == {"a": 50, "b": 40, "c": 60}


def test_a_kill_while_the_file_is_created():
    vocabulary("a", 40)
    subprocess.run([sys.executable, "-c", KILLER, "catalog.ingest('tree')", "13"], check=True)
    killed = list(Path().glob("killed-*.db"))
    assert len(killed) > 5
    for path in killed:
        with Catalog(path) as survivor:
            survivor.ingest("tree")
            assert counts(survivor) == {"a": 40}


def test_a_file_that_cannot_grow(catalog, process):
    catalog.ingest(vocabulary("a"))
    catalog.close()
    vocabulary("b", 30_000)
    limit = catalog.path.stat().st_size
    done = process(
        "ingest", "tree/b", exits=2, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
    )
    assert "full" in done.stderr
    assert counts(catalog) == {"a": SIZE}
    catalog.ingest("tree/b")
    assert counts(catalog) == {"a": SIZE, "b": 30_000}


def test_a_full_disk(catalog, monkeypatch):
    catalog.ingest(vocabulary("a"))
    catalog.close()
    monkeypatch.setattr(connection, "_WRITER_SETTINGS", ["max_page_count=1"])
    with pytest.raises(CatalogError, match="the disk is full"):
        catalog.ingest(vocabulary("b"))
    assert counts(catalog) == {"a": SIZE}


def test_several_ingests_into_a_new_file(catalog):
    paths = [vocabulary(name).parent for name in "abc"]
    running = [subprocess.Popen(["catalog", "ingest", path]) for path in [*paths, "tree"]]
    assert [process.wait(120) for process in running] == [0] * 4
    assert counts(catalog) == dict.fromkeys("abc", SIZE)


def test_reading_and_backup_while_a_writer_works(samples):
    with closing(sqlite3.connect(samples.path, isolation_level=None)) as writer:
        writer.execute("BEGIN EXCLUSIVE")
        writer.execute("DELETE FROM _block_tokens")
        assert len(samples.id(32000)) == 2
        with Catalog(samples.backup()) as copy:
            assert counts(copy) == counts(samples)
    with pytest.raises(CatalogError, match="overwrites nothing"):
        samples.backup(samples.path)


def test_a_read_only_folder(samples):
    samples.close()
    # Root may write anywhere, so the child gives that up once it has imported what it needs.
    script = """
import os, sys
from catalog import Catalog
warm = Catalog(); warm.id(1); warm.sql("SELECT 1"); warm.close()
if os.geteuid() == 0:
    os.setuid(65534)
with Catalog(sys.argv[1]) as catalog:
    print(len(catalog.id(32000)), len(catalog.sql("SELECT * FROM models")))"""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(shutil.copy(samples.path, folder))
        path.chmod(0o444), path.parent.chmod(0o555)
        assert subprocess.run([sys.executable, "-c", script, path], stdout=subprocess.PIPE, text=True).stdout == "2 5\n"
        assert list(path.parent.iterdir()) == [path]


def test_ctrl_c_interrupts_a_query(samples):
    endless = "WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r) SELECT count(*) FROM r"
    hearing = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
    with subprocess.Popen(
        ["catalog", "sql", endless], stderr=subprocess.PIPE, text=True, preexec_fn=hearing
    ) as running:
        assert "still running" in running.stderr.readline()
        running.send_signal(signal.SIGINT)
        assert running.wait(20) == 130
        assert "Traceback" not in running.stderr.read()


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE _block_tokens SET piece = 'x' WHERE token_id = 401",
        "UPDATE _block_tokens SET text = 'x' WHERE token_id = 401",
        "UPDATE _block_tokens SET kind = 0 WHERE token_id = 401",
        "DELETE FROM _block_tokens WHERE token_id = 400",
        "DELETE FROM _layer_blocks WHERE position = 1",
        "DELETE FROM _ranges WHERE last_id = 401",
        "UPDATE _vocabularies SET token_count = 9 WHERE max_id = 401",
        "DELETE FROM _roles WHERE role = 'pad'",
        "UPDATE _unassigned SET first_id = 401 WHERE first_id = 402",
        "UPDATE _models SET vocab_size = 9 WHERE name = 'chat'",
    ],
)
def test_verify_names_the_damaged_model(damage, catalog, cli):
    catalog.ingest(base_model("base"), chat_model("chat", {"chat_template": None}))
    assert catalog.verify() == []
    plain(catalog.path, damage)
    assert [problem.partition(":")[0] for problem in catalog.verify()] == ["chat"]
    cli("db", "verify", exits=2)
    catalog.remove("chat"), catalog.compact(), catalog.ingest("chat")
    assert catalog.verify() == []


def test_verify_finds_a_missing_model(samples):
    plain(samples.path, "DELETE FROM _models WHERE name = 'gptj-chat'")
    assert "missing from _models" in samples.verify()[0]


def test_compact_frees_only_what_no_model_uses(catalog, ask):
    vocabulary("a", 20_000), write("tree/b/vocab.json", {f"a{i}": i for i in range(1500)})
    catalog.ingest("tree")
    catalog.remove("a")
    assert ask("SELECT count(*) FROM pieces") == [(1500,)]
    assert catalog.compact() > 500_000
    assert (counts(catalog), ask("SELECT count(*) FROM _block_tokens")) == ({"b": 1500}, [(1500,)])
