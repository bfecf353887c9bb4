"""The Hugging Face cache, Ollama's store and standard input."""

from pathlib import Path

from tests.models import base_model, chat_gguf
from tests.writers import write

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
