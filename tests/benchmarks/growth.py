"""Ten times the tokens, ten times the models, and every kind of question about the large fleet."""

from functools import partial

from tests.benchmarks.measuring import catalog, copy_of, imports, ratio, show


def upkeep(database, names):
    return catalog(database, "db", "verify"), catalog(copy_of(database, "removed.db"), "remove", *names)


def show_growth(what, small, large):
    for command, one, ten in zip(("ingest", "db verify", "remove"), small, large, strict=True):
        show(f"Ten times the {what}: {command}", ten.seconds / one.seconds, 12)
    show(f"Peak memory of those, with the most {what}", max(cost.megabytes for cost in large), 500, "MB")


def with_tokens(bench, count):
    database, base = copy_of(bench.empty, "grown.db"), bench.base("joined", count)
    return catalog(database, "ingest", base.file), *upkeep(database, [base.file.parent.name])


def with_models(bench, count):
    fleet = bench.fleet(count)
    return fleet.ingest, *upkeep(fleet.database, [f"m{n}" for n in range(count)])


def measure(bench):
    show_growth("tokens", with_tokens(bench, 26_200), with_tokens(bench, 262_000))
    show_growth("models", with_models(bench, bench.models // 10), with_models(bench, bench.models))

    fleet, over = bench.fleet(bench.models), f"{bench.models:,} models"
    ask, crowded = partial(catalog, fleet.database), bench.bases[0].size
    show(f"Ingest {over}", fleet.ingest.seconds, unit="s")
    merged = catalog(copy_of(bench.with_bases, "merged.db"), "db", "merge", fleet.database)
    show("db merge of them / that ingest", merged.seconds / fleet.ingest.seconds, 0.2)
    for work, arguments in (
        ("id, where a third each have their own token", ["id", crowded]),
        ("id, where a third have their eos", ["id", 32_002]),
        ("id, past the end of all", ["id", 200_000]),
        ("token of a special token that all have", ["token", "<|im_end|>"]),
    ):
        show(f"{work} / imports", ratio(partial(ask, *arguments), imports), 2.5)

    peaks = {"db merge": merged}
    for arguments in (
        ["ingest", fleet.tree],
        ["refresh"],
        *([command] for command in ("models", "ranges", "scripts", "conflicts")),
        *([command, "--json"] for command in ("models", "ranges", "scripts", "conflicts")),
        ["id", f"{crowded - 8}-{crowded + 8}", "--json"],
        ["token", "--regex", "a"],
        ["similar", "m2"],
        ["check", "m*"],
        ["check", "--format=sarif", "m*"],
        ["free", "m*"],
        ["encode", "m*", "--text", "Hello", "--json"],
        ["decode", *range(1000, 1050)],
        ["report", "-o", bench.root / "large.html"],
        ["db", "compact"],
    ):
        peaks[" ".join(map(str, arguments[:2]))] = ask(*arguments)
    for command, cost in peaks.items():
        show(f"Peak memory of {command[:24]}, in {cost.seconds:.0f} s", cost.megabytes, 500, "MB")
