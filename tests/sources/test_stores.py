"""The Hugging Face cache, Ollama's store and standard input."""

import time
from pathlib import Path

import pytest

from catalog.sources.hub.address import HubAddress
from tests.models import base_model, chat_gguf
from tests.writers import folder, write

OLD, NEW = "a" * 40, "b" * 40


def test_hub_cache(catalog):
    repository = Path("hub/models--org--name")
    for commit in (OLD, NEW):
        for file in base_model(repository / "snapshots" / commit).iterdir():
            blob = write(repository / "blobs" / f"{file.stem}{commit}", file.read_bytes())
            file.unlink()
            file.symlink_to(blob.absolute())
    write(repository / "refs/main", NEW), write(repository / "refs/v1", OLD)
    write(repository / ".no_exist" / NEW / "added_tokens.json", "")
    catalog.ingest(hf_cache=True)
    assert [(m.name, m.origin, m.revision) for m in catalog.models()] == [
        ("org/name", "hf://org/name", NEW),
        ("org/name@v1", "hf://org/name@v1", OLD),
    ]
    assert {row.status for row in catalog.ingest(".", repository / "snapshots" / NEW)} == {"unchanged"}


def snapshot(commit, ref=None, **files):
    path = folder(f"hub/models--org--name/snapshots/{commit}", **files)
    if ref:
        time.sleep(0.02)
        write(f"hub/models--org--name/refs/{ref}", commit)
    return path


def stored(catalog):
    return {m.name: (m.revision, m.token_count, m.vocab_size) for m in catalog.models()}


def test_the_cache_follows_a_branch_that_has_moved_on(catalog):
    snapshot(OLD, "main", vocab={"a": 0})
    catalog.ingest(hf_cache=True)
    snapshot(NEW, "main", vocab={"a": 0, "b": 1})
    catalog.ingest(hf_cache=True)
    assert stored(catalog) == {"org/name": (NEW, 2, None), f"org/name@{OLD}": (OLD, 1, None)}


def test_a_snapshot_with_fewer_files_takes_nothing_away(catalog, caplog):
    caplog.set_level("INFO")
    snapshot(OLD, "main", vocab={"a": 0}, config={"vocab_size": 8})
    catalog.ingest(hf_cache=True)
    assert catalog.ingest(snapshot(NEW, "main", vocab={"a": 0}))[0].status == "unchanged"
    assert stored(catalog) == {"org/name": (OLD, 1, 8)}
    assert "the cache lacks config.json" in caplog.text


def test_of_several_snapshots_without_a_ref_none_is_main(catalog):
    snapshot(OLD, vocab={"a": 0}), snapshot(NEW, vocab={"a": 0, "b": 1})
    catalog.ingest(hf_cache=True)
    assert set(stored(catalog)) == {f"org/name@{OLD}", f"org/name@{NEW}"}


def test_a_damaged_cache_is_still_read(catalog, caplog):
    caplog.set_level("INFO")
    snapshot(OLD, vocab={"a": 0}), write("hub/models--org--name/refs/main", NEW)
    write("hub/models--only--asked/refs/main", NEW)
    assert [row.status for row in catalog.ingest(hf_cache=True)] == ["added"]
    assert "branches are unknown" in caplog.text


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("hf://org/name/", ("org/name", None, "")),
        ("hf://gpt2", ("gpt2", None, "")),
        ("hf://gpt2@v1/onnx", ("gpt2", "v1", "onnx")),
        ("hf://org/name@refs/pr/3/a/b.gguf", ("org/name", "refs/pr/3", "a/b.gguf")),
        ("hf://models/org/name@a%2Fb", ("org/name", "a/b", "")),
    ],
)
def test_hub_addresses(text, parts):
    assert HubAddress.parse(text) == HubAddress(*parts)


@pytest.mark.parametrize(("text", "cause"), [("hf://", "not a Hub address"), ("hf://datasets/a/b", "a dataset")])
def test_what_is_no_model_on_the_hub(text, cause, catalog):
    assert cause in catalog.ingest(text)[0].message


def test_ollama(catalog, monkeypatch):
    monkeypatch.setenv("OLLAMA_MODELS", "store")
    chat_gguf(f"store/blobs/sha256-{'1' * 64}")
    layers = [
        {"mediaType": f"application/vnd.ollama.image.{kind}", "digest": f"sha256:{digit * 64}"}
        for kind, digit in (("projector", "2"), ("model", "1"))
    ]
    for name in ("library/chat/7b", "me/chat/latest"):
        write(f"store/manifests/registry.ollama.ai/{name}", {"layers": layers})
    write("store/manifests/registry.ollama.ai/library/bad/latest", "{")
    assert {r.model: r.status for r in catalog.ingest(ollama=True)} == {
        "bad:latest": "failed",
        "chat:7b": "added",
        "me/chat:latest": "added",
    }
    assert catalog.models("chat:7b")[0].origin == "ollama://library/chat:7b"


def test_stdin(cli, catalog):
    assert "--name" in cli("ingest", "-", stdin="7: <a>\n", exits=2).stderr
    cli("ingest", "-", "--name", "m", stdin="7: <a>\n")
    assert [(m.name, m.origin, m.max_id) for m in catalog.models()] == [("m", "-", 7)]
