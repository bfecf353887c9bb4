"""Questions about 1,000 fine-tunes, and about files."""

from functools import partial

from tests.benchmarks.measuring import catalog, copy_of, imports, ratio, show


def measure(bench):
    fleet = bench.fleet(1000)
    database = copy_of(fleet.database, "questions.db")
    ask = partial(catalog, database)
    ask("ingest", fleet.tree)
    lookup = partial(ask, "id", bench.bases[0].size)
    for work, question, limit in (
        ("id over 1,000 models, as a table", lookup, 1.5),
        ("The same as JSON", partial(lookup, "--json"), 1.5),
        ("token --regex a, as a table", partial(ask, "token", "--regex", "a"), 5),
        ("Rescan of 1,000 unchanged models", partial(ask, "ingest", fleet.tree), 2),
        ("refresh of them", partial(ask, "refresh", "m*"), 2),
    ):
        show(f"{work} / imports", ratio(question, imports), limit)

    path = bench.bases[2].file
    show("show of a path / check of it", ratio(partial(ask, "show", path), partial(ask, "check", path), 3), 1.3)

    ask("ingest", bench.base("tekken", 150_000).file, bench.base("llama4", 150_000).file)
    page = database.with_name("report.html")
    for work, arguments, limit in (
        ("diff of two relatives", ["diff", "m2", "m5"], None),
        ("diff of two unrelated 150,000-token models", ["diff", "tekken-150000", "llama4-150000"], None),
        ("conflicts over 1,000 fine-tunes", ["conflicts"], 10),
        ("similar over 1,000 fine-tunes", ["similar", "m2"], 10),
        ("report of 1,000 fine-tunes", ["report", "-o", page], 10),
    ):
        show(f"{work} / id", ratio(partial(ask, *arguments), lookup, 3), limit)
    show("Size of that report", page.stat().st_size / 1e6, 5, "MB")
