"""`make bench`: every target of docs/performance.md. With --quick, the fleet stops at 1,000 models."""

import sys
import tempfile
from functools import partial
from pathlib import Path

from tests.benchmarks.fleet import Base, real_tokens, write_texts
from tests.benchmarks.measuring import Cost, catalog, copy_of, imports, peer, peer_encoding, ratio, show, size_of
from tests.benchmarks.serving import pages
from tests.benchmarks.weights import untrained_rows


def first_ingest(empty, *sources):
    return catalog(copy_of(empty, "new.db"), "ingest", *sources)


def new_vocabularies(empty, bases):
    files = [base.file for base in bases]
    show("Ingest new vocabularies / peer", ratio(partial(first_ingest, empty, *files), partial(peer, files)), 3)
    database = empty.with_name("new.db")
    show("Disk for a new token", (size_of(database) - size_of(empty)) / sum(base.size for base in bases), 130, "bytes")
    return copy_of(database, "bases.db")


def rewritten_fine_tunes(known, bases, tree):
    files = [bases[n % len(bases)].fine_tune(tree / f"m{n}", n, rewritten=True) for n in range(90)]
    show("Ingest rewritten fine-tunes / peer", ratio(partial(first_ingest, known, tree), partial(peer, files), 3), 0.5)


def questions(database, tree, asked_id):
    ask = partial(catalog, database)
    lookup = partial(ask, "id", asked_id)
    show("id over 1,000 models, table / imports", ratio(lookup, imports, 9), 1.5)
    show("id over 1,000 models, JSON / imports", ratio(partial(lookup, "--json"), imports, 9), 1.5)
    ask("ingest", tree)
    show("Scan 1,000 unchanged models / imports", ratio(partial(ask, "ingest", tree), imports), 4)
    page = database.with_name("report.html")
    for work, arguments, limit in (
        ("diff of two relatives", ["diff", "m2", "m5"], 1.5),
        ("diff of two unrelated 150,000-token models", ["diff", "tekken-150000", "llama4-150000"], 5),
        ("The same as JSON", ["diff", "tekken-150000", "llama4-150000", "--json"], 5),
        ("conflicts over 1,000 fine-tunes", ["conflicts"], 10),
        ("similar over 1,000 fine-tunes", ["similar", "m2"], 10),
        ("report of 1,000 fine-tunes", ["report", "-o", page], 10),
    ):
        show(f"{work} / id", ratio(partial(ask, *arguments), lookup), limit)
    show("Size of that report", page.stat().st_size / 1e6, 5, "MB")


def texts(database, base, root):
    """`base` has 128,000 tokens, and the catalog holds 1,000 fine-tunes of it and two other bases."""
    ask, name = partial(catalog, database), base.file.parent.name

    def peer_and_imports():
        return Cost(peer([base.file]).seconds + imports().seconds, 0)

    line = "The harbour's lights were already fading when we got there."
    show(
        "encode of one line / (peer + imports)",
        ratio(partial(ask, "encode", name, "--text", line), peer_and_imports),
        1.8,
    )
    # Ids that all three bases list, so that each of them has to encode.
    ids = [*range(1000, 1050)]
    show(
        "decode of 50 ids over 1,000 fine-tunes / id",
        ratio(partial(ask, "decode", *ids), partial(ask, "id", 32_256)),
        5,
    )
    data = write_texts(root / "texts.jsonl", 50 * 10**6)
    counted = ask("count", data, "--model", name)
    show("count of 50 MB / the peer's encode_batch", counted.seconds / peer_encoding(base.file, data).seconds, 1.2)
    show("Peak memory of that count", counted.megabytes, 500, "MB")


def growth(what, small, large):
    show(f"Ten times the {what}: time", large.seconds / small.seconds, 12)
    show(f"Ten times the {what}: memory", large.megabytes / small.megabytes, 12)


def main(root, quick):
    real = real_tokens()
    real["joined"] = list(dict.fromkeys(real["llama4"] + real["tekken"] + real["llama3"]))

    def base(name, size):
        return Base(root / f"{name}-{size}", real[name][:size])

    def fleet(count):
        for n in range(count):
            bases[n % len(bases)].fine_tune(root / f"fleet-{count}" / f"m{n}", n, rewritten=False)
        database = copy_of(known, f"fleet-{count}.db")
        return database, catalog(database, "ingest", root / f"fleet-{count}")

    bases, empty = [base("tekken", 32_000), base("llama4", 50_000), base("llama3", 128_000)], root / "empty.db"
    catalog(empty, "ingest", "--samples")
    known = new_vocabularies(empty, bases)
    rewritten_fine_tunes(known, bases, root / "rewritten")

    small, large = (first_ingest(empty, base("joined", size).file) for size in (26_200, 262_000))
    show("Peak memory, a 262,000-token model", large.megabytes, 500, "MB")
    growth("tokens", small, large)

    database, thousand = fleet(1000)
    show("Disk for a fine-tune", (size_of(database) - size_of(known)) / 1000 / 1024, 8, "KiB")
    catalog(database, "ingest", base("tekken", 150_000).file, base("llama4", 150_000).file)
    questions(database, root / "fleet-1000", bases[0].size)
    texts(database, bases[2], root)
    untrained_rows(root, real["llama3"])
    if not quick:
        database, ten_thousand = fleet(10_000)
        show("Peak memory, 10,000 models", ten_thousand.megabytes, 500, "MB")
        growth("models", thousand, ten_thousand)
        show("Ingest 10,000 fine-tunes", ten_thousand.seconds, unit="s")
        show("id over 10,000 models / imports", ratio(partial(catalog, database, "id", bases[0].size), imports))
    pages(database, bases[0].size, "m2")
    show("One run of the imports", imports().seconds, unit="s")


with tempfile.TemporaryDirectory() as scratch:
    main(Path(scratch), "--quick" in sys.argv)
