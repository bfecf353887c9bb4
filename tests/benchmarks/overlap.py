"""`overlap` of 50 unrelated models, against pandas."""

import random
import sys
from functools import partial

from tests.benchmarks.measuring import catalog, cost, ratio, show
from tests.writers import write

# Only `shared`, and by one product of matrices, which is several times quicker than a merge.
PANDAS = """
import sqlite3, sys, numpy, pandas
tokens = pandas.read_sql("SELECT model, bytes FROM tokens", sqlite3.connect(sys.argv[1]))
(rows, models), (columns, strings) = (pandas.factorize(tokens[name]) for name in tokens)
has = numpy.zeros((len(models), len(strings)), numpy.float32)
has[rows, columns] = 1
print(pandas.DataFrame(has @ has.T, models, models))"""


def measure(bench):
    """Each model is 32,000 real tokens, drawn at random, so that no two share a block."""
    chance, tree, database = random.Random(0), bench.root / "unrelated", bench.root / "unrelated.db"
    for n in range(50):
        pieces = chance.sample(bench.real["joined"], 32_000)
        write(tree / f"m{n}/vocab.json", {piece: at for at, piece in enumerate(pieces)})
    catalog(database, "ingest", tree)
    work = partial(catalog, database, "overlap", "--json")
    show(
        "overlap of 50 unrelated models / pandas",
        ratio(work, partial(cost, sys.executable, "-c", PANDAS, database), 3),
        1,
    )
