"""Tokens are stored once, however many files and formats give them."""

import sqlite3
from contextlib import closing

import pytest

from catalog import Catalog
from tests.writers import folder, gguf, sentencepiece, tokenizer_json, write

PIECES = [f"▁w{n}" for n in range(2500)]
FLAGS = "SELECT model, special, count(*) FROM tokens GROUP BY 1, 2 ORDER BY 1, 2"


def typed(path):
    """Its file declares each token normal."""
    return folder(path, tokenizer_model=sentencepiece(PIECES))


def untyped(path):
    """Its file does not say whether a token is special."""
    return folder(path, vocab={piece: at for at, piece in enumerate(PIECES)})


@pytest.mark.parametrize("order", [1, -1])
def test_formats_share_their_tokens_and_keep_their_own_flags(order, catalog, ask):
    converted = write("converted.gguf", gguf({"model": "llama", "tokens": PIECES, "token_type": [1] * len(PIECES)}))
    for place in [typed("typed"), converted, untyped("untyped")][::order]:
        catalog.ingest(place)
    assert ask("SELECT count(*) FROM _block_tokens") == [(2500,)]
    assert ask(FLAGS) == [("converted", 0, 2500), ("typed", 0, 2500), ("untyped", None, 2500)]
    assert catalog.verify() == []


def test_the_flags_survive_a_merge_and_the_removal_of_the_other_model(catalog, ask):
    with Catalog("other.db") as other:
        other.ingest(typed("typed"))
    catalog.ingest(untyped("untyped"))
    catalog.merge("other.db")
    assert ask(FLAGS) == [("typed", 0, 2500), ("untyped", None, 2500)]
    assert ask("SELECT count(*) FROM _block_tokens") == [(2500,)]
    catalog.remove("untyped"), catalog.compact()
    assert (ask(FLAGS), catalog.verify()) == ([("typed", 0, 2500)], [])


@pytest.mark.parametrize("flag", ["NULL", "1"])
def test_verify_sees_a_changed_flag_of_a_whole_block(flag, catalog):
    catalog.ingest(typed("typed"), untyped("untyped"))
    with closing(sqlite3.connect(catalog.path)) as connection, connection:
        connection.execute(f"UPDATE _layer_blocks SET special = {flag} WHERE special = 0 AND position = 1")
    assert [problem.partition(":")[0] for problem in catalog.verify()] == ["typed"]


def test_a_base_starts_a_segment_and_a_small_vocabulary_does_not(catalog, ask):
    for name, size in [("small", 2000), ("base", 17_000), ("next", 2000)]:
        catalog.ingest(write(f"{name}/vocab.json", {f"{name}{i}": i for i in range(size)}))
    found = ask("SELECT block_id >> 7, count(*) FROM _block_tokens GROUP BY 1")
    assert found == [(0, 2000), (1, 19_000)]
    assert catalog.verify() == []


def test_more_blocks_than_one_statement_can_name(catalog):
    sparse = {f"t{i}": i * 1024 for i in range(2500)}
    [row] = catalog.ingest(folder("sparse", tokenizer=tokenizer_json(sparse)))
    assert (row.status, row.token_count, catalog.verify()) == ("added", 2500, [])


@pytest.mark.parametrize("odd", [[], [["a b", " "]], [["#version", "x"]], [["\0", "a"]]])
def test_merges_read_the_same_in_either_stored_form(odd, catalog, ask):
    merges = [["a", "b"], ['"\\', "é\n"], ["007", "1e3"], *odd]
    catalog.ingest(folder("m", tokenizer=tokenizer_json(["a", "b", "ab"], merges=merges)))
    assert ask("SELECT left_piece, right_piece FROM merges ORDER BY rank") == list(map(tuple, merges))
