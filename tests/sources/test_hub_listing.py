"""--hub-author and --hub-top, and the requests that they cost."""

import shutil

import pytest

from catalog import CatalogError
from catalog.sources.hub import requests
from tests.hub import commit_of
from tests.models import base_model, chat_gguf, chat_model
from tests.writers import safetensors, write

WEIGHTS = safetensors(wte__weight=416)


def statuses(rows):
    return {row.model: row.status for row in rows}


def test_only_what_is_new_is_asked_for(hub, catalog):
    chat_model("remote/org/a", model_safetensors=WEIGHTS)
    assert statuses(catalog.ingest(hub_author="org")) == {"org/a": "added"}
    assert catalog.models()[0].embedding_rows == 416
    hub.take_counts()

    assert statuses(catalog.ingest(hub_author="org")) == {"org/a": "unchanged"}
    assert hub.take_counts() == {"list": 1}

    shutil.copytree("remote/org/a", "remote/org/b")
    assert statuses(catalog.ingest(hub_author="org")) == {"org/a": "unchanged", "org/b": "added"}
    assert hub.take_counts() == {"list": 1, "tree": 1}

    write("remote/org/b/README.md", "A fine-tune.")
    assert set(statuses(catalog.ingest(hub_author="org")).values()) == {"unchanged"}
    assert hub.take_counts() == {"list": 1, "tree": 1}
    assert [row.revision for row in catalog.history("org/b")] == [commit_of("org/b")]

    write("remote/org/b/config.json", {"vocab_size": 416, "eos_token_id": 399})
    assert statuses(catalog.ingest(hub_author="org"))["org/b"] == "updated"
    assert hub.requests == [("list", ""), ("tree", "org/b"), ("file", "org/b/config.json")]
    assert catalog.refresh("org/b")[0].status == "unchanged"


def test_fine_tunes_in_one_listing_share_their_downloads(hub, catalog):
    for name in "abcdef":
        base_model(f"remote/org/{name}")
    hub.page_size = 4
    assert len(catalog.ingest(hub_author="org")) == 6
    assert hub.take_counts() == {"list": 2, "tree": 6, "file": 3}


def test_gated_empty_and_failed_repositories_are_counted(hub, cli, catalog):
    base_model("remote/org/sound"), chat_gguf("remote/org/quantized/q4.gguf")
    write("remote/org/closed/vocab.json", {"z": 0}), write("remote/org/closed/config.json", {"vocab_size": 1})
    write("remote/org/vision/config.json", {}), write("remote/org/vision/model.safetensors", WEIGHTS)
    write("remote/org/cut/tokenizer.json", '{"model": {')
    hub.gated = {"org/closed"}
    said = cli("ingest", "--hub-author", "org", exits=2).stderr
    assert "5 models: 2 added, 1 empty, 1 failed, 1 gated." in said
    assert [model.name for model in catalog.models()] == ["org/quantized/q4", "org/sound"]
    assert [kind for kind, subject in hub.requests if subject.startswith(("org/closed", "org/vision"))] == [
        "tree",
        "file",
    ]
    shutil.rmtree("remote/org/cut")
    cli("ingest", "--hub-author", "org")


def test_a_file_without_a_hash_is_downloaded(hub, catalog):
    chat_model("remote/org/a", model_safetensors=WEIGHTS)
    chat_model("remote/org/b", model_safetensors=safetensors(wte__weight=432), config={"vocab_size": 432})
    hub.without_hashes = {"org/a", "org/b"}
    catalog.ingest(hub_author="org")
    assert [(model.vocab_size, model.embedding_rows) for model in catalog.models()] == [(416, 416), (432, 432)]


def test_the_listing_stops_at_the_limit(hub, catalog):
    for name in ("a/m", "b/m", "c/m", "c/n", "d/m"):
        write(f"remote/{name}/vocab.json", {"a": 0, "b": 1})
    hub.page_size, hub.tasks = 2, {"c/n": "text-generation", "d/m": "text-generation"}
    assert list(statuses(catalog.ingest(hub_top=3))) == ["a/m", "b/m", "c/m"]
    assert hub.take_counts()["list"] == 2
    assert list(statuses(catalog.ingest(hub_top=9, limit=1, task="text-generation"))) == ["c/n"]
    assert "lists no such model" in catalog.ingest(hub_author="nobody")[0].message


def test_a_broken_listing_keeps_what_came_and_is_resumed(hub, catalog):
    for name in "abcd":
        base_model(f"remote/org/{name}")
    hub.page_size = 2
    hub.faults["list"] = [lambda reply: reply._list("", {"author": ["org"], "limit": ["2"]}), lambda r: r.answer(400)]
    assert statuses(catalog.ingest(hub_author="org")) == {
        "--hub-author org": "failed",
        "org/a": "added",
        "org/b": "added",
    }
    hub.take_counts()
    assert list(statuses(catalog.ingest(hub_author="org")).values()) == ["unchanged", "unchanged", "added", "added"]
    assert hub.take_counts() == {"list": 2, "tree": 2}


def test_a_spent_allowance_is_waited_for_before_the_next_request(hub, cli, monkeypatch):
    base_model("remote/org/a")
    waited_after = []
    monkeypatch.setattr(requests, "sleep", lambda _: waited_after.append(hub.requests[-1][0]))
    hub.headers = {"RateLimit": '"api";r=0;t=99'}
    assert "rate limit is reached; waiting 100 s" in cli("ingest", "--hub-author", "org").stderr
    assert waited_after[0] == "list"


def test_a_cut_download_is_not_kept(hub, catalog):
    write("remote/org/a/vocab.txt", "[UNK]\na\nb\nc\n")
    hub.faults["file"] = [lambda reply: reply.answer(200, b"[UNK]\na\n")]
    assert "8 of its 12 bytes came" in catalog.ingest(hub_author="org")[0].message
    assert catalog.ingest(hub_author="org")[0].token_count == 4


@pytest.mark.parametrize(
    "options", [{"limit": 3}, {"hub_top": 0}, {"hub_author": "org/m"}, {"hub_top": 1, "name": "m"}]
)
def test_options_that_make_no_listing_are_refused(catalog, options):
    with pytest.raises(CatalogError, match="--hub-"):
        catalog.ingest(**options)
