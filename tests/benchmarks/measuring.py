"""Timing whole processes against a yardstick in the same run."""

import shutil
import sqlite3
import statistics
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

CATALOG = Path(sys.executable).with_name("catalog")
PEER = "import sys, tokenizers\nfor p in sys.argv[1:]: tokenizers.Tokenizer.from_file(p).get_vocab()"
PEER_ENCODING = """
import itertools, json, sys, tokenizers
tokenizer, lines = tokenizers.Tokenizer.from_file(sys.argv[1]), open(sys.argv[2], encoding="utf-8")
while batch := [json.loads(line)["text"] for line in itertools.islice(lines, 1000)]:
    sum(map(len, tokenizer.encode_batch(batch, add_special_tokens=False)))"""
# A child's peak memory starts at its parent's, so a small process stands between it and the benchmark.
WATCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
done = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(done.stderr if done.returncode not in (0, 1) or "Traceback" in done.stderr else 0)"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def cost(*command):
    report = subprocess.run([sys.executable, "-c", WATCHER, *map(str, command)], stdout=subprocess.PIPE, check=True)
    seconds, peak = map(float, report.stdout.split())
    return Cost(seconds, peak * (1 if sys.platform == "darwin" else 1024) / 1e6)


def catalog(database, *arguments):
    return cost(CATALOG, "--db", database, *arguments)


def peer(files):
    return cost(sys.executable, "-c", PEER, *files)


def peer_encoding(tokenizer, texts):
    return cost(sys.executable, "-c", PEER_ENCODING, tokenizer, texts)


def imports():
    return cost(sys.executable, "-c", "import typer, sqlalchemy")


def ratio(work, yardstick, runs=5):
    """The median over pairs that run back to back, so that a busy machine slows both."""
    return statistics.median(work().seconds / yardstick().seconds for _ in range(runs))


def median_seconds(work, runs=3):
    return statistics.median(work().seconds for _ in range(runs))


def size_of(database):
    with closing(sqlite3.connect(database)) as connection:
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    return database.stat().st_size


def copy_of(database, name):
    return Path(shutil.copy(database, database.with_name(name)))


def show(work, value, limit=None, unit=""):
    verdict = "" if limit is None else f"at most {limit:<5} {'met' if value <= limit else 'MISSED'}"
    print(f"{work:<66} {value:>8.2f} {unit:<6} {verdict}", flush=True)
