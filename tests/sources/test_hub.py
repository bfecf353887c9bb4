"""hf:// against a stand-in Hub on this machine."""

import pytest
from huggingface_hub import constants

from catalog.sources.hub import requests
from tests.hub import commit_of
from tests.models import base_model, chat_gguf, chat_model
from tests.writers import safetensors, write


@pytest.fixture
def waits(monkeypatch):
    """The seconds of each wait for the Hub, none of which is really waited."""
    seconds = []
    monkeypatch.setattr(requests, "sleep", lambda wait: seconds.append(round(wait)))
    return seconds


def test_only_tokenizer_files_and_headers_are_fetched(hub, cli, catalog):
    weights = bytes(20 * 2**20)
    chat_model("remote/org/m", model_safetensors=safetensors(wte__weight=416) + weights)
    write("remote/org/m/q4.gguf", chat_gguf("q4.gguf").read_bytes() + weights)
    write("remote/org/m/pytorch_model.bin", weights), base_model("remote/org/m/onnx")
    cli("ingest", "hf://org/m")
    assert [(m.name, m.revision, m.embedding_rows) for m in catalog.models()] == [
        ("org/m", commit_of("org/m"), 416),
        ("org/m/q4", commit_of("org/m"), 416),
    ]
    assert hub.sent < 3 * 2**20
    assert "2 unchanged" in cli("ingest", "hf://org/m").stderr
    cli("ingest", "hf://org/m@v1/onnx")
    assert catalog.models("*@v1")[0].origin == "hf://org/m@v1/onnx"
    catalog.remove("org/m")
    assert catalog.ingest(hf_cache=True)[0].model == "org/m"


def test_the_cache_never_takes_away_or_rolls_back(hub, cli, catalog):
    def stored():
        return catalog.models("org/m"), catalog.check("org/m")

    chat_model("remote/org/m", model_safetensors=safetensors(wte__weight=400))
    older = chat_model(f"hub/models--org--m/snapshots/{'a' * 40}", model_safetensors=safetensors(wte__weight=416))
    ref = write("hub/models--org--m/refs/main", older.name)
    cli("ingest", "hf://org/m")
    before = stored()
    assert (before[0][0].embedding_rows, before[1][0].code) == (400, "id-beyond-embedding")
    assert "not known to be newer" in cli("ingest", "--hf-cache").stderr
    ref.write_text(commit_of("org/m"))
    assert "lacks model.safetensors" in cli("ingest", "--hf-cache").stderr
    assert stored() == before


def test_each_failure_has_its_own_message(hub, cli, process, monkeypatch):
    chat_gguf("remote/org/m/q4.gguf"), chat_model("remote/org/gated")
    hub.honours_ranges, hub.gated = False, {"org/gated"}
    causes = {
        "gated": "is gated",
        "missing": "not found on the Hub",
        "m/absent": "no such file",
        "m/q4.gguf": "ignores range requests",
    }
    for name, cause in causes.items():
        assert cause in cli("ingest", f"hf://org/{name}", exits=2).stderr
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert "offline mode" in process("show", "hf://org/m", exits=2).stderr


def test_an_invalid_token_is_not_a_missing_model(hub, cli, monkeypatch):
    hub.faults["info"] = [lambda reply: reply.answer(401)] * 2
    assert "not found on the Hub, or private" in cli("ingest", "hf://org/m", exits=2).stderr
    monkeypatch.setenv("HF_TOKEN", "hf_expired")
    assert "refuses your token" in cli("ingest", "hf://org/m", exits=2).stderr


@pytest.mark.parametrize("kind", ["info", "file"])
def test_a_web_page_is_not_being_offline(hub, cli, kind):
    write("remote/org/m/vocab.json", {"a": 0, "b": 1})
    hub.faults[kind] = [lambda reply: reply.answer(200, b"<html>Log in</html>", Content_Type="text/html")] * 9
    said = cli("ingest", "hf://org/m", exits=2).stderr
    assert "answered with a web page" in said
    assert "offline" not in said


def test_one_refusal_is_waited_out(hub, cli, waits):
    base_model("remote/org/m")
    hub.faults["info"] = [lambda reply: reply.answer(429, RateLimit='"api";r=0;t=41'), lambda reply: reply.answer(503)]
    said = cli("ingest", "hf://org/m").stderr
    assert "HTTP 429; try 2 of 4" in said
    assert "waiting 42 s" in said
    assert "HTTP 503; try 3 of 4 follows in 2 s" in said
    assert 42 in waits


def test_waiting_has_limits(hub, cli, waits):
    hub.faults["info"] = [lambda reply: reply.answer(429)] * 9
    assert "rate-limiting" in cli("ingest", "hf://org/m", exits=2).stderr
    assert (hub.take_counts(), waits) == ({"info": 4}, [1, 2, 4])
    hub.faults["info"] = [lambda reply: reply.answer(429, Retry_After=86400)]
    assert "the longest wait is 360 s" in cli("ingest", "hf://org/m", exits=2).stderr
    assert max(waits) == 4


def test_silence_is_told_and_ends(hub, cli, waits, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_DOWNLOAD_TIMEOUT", 0.2)
    monkeypatch.setattr(requests, "_SILENT_SECONDS", 0.02)
    hub.faults["info"] = [lambda reply: reply.stall()] * 9
    said = cli("ingest", "hf://org/m", exits=2).stderr
    assert "still waiting for the Hub" in said
    assert "sent nothing for 0.2 s, on every try" in said


def refuse_weights(hub, status, **headers):
    def answer(handler):
        hub.faults["file"].append(answer)
        if handler.path.endswith(".safetensors"):
            return handler.answer(status, **headers)
        return handler._file("org/m", handler.path.split("/")[4:])

    hub.faults["file"] = [answer]


@pytest.mark.parametrize("tokenizer_folder", ["remote/org/m", "remote/org/m/tokenizer"])
@pytest.mark.parametrize(
    ("status", "headers", "cause"), [(401, {"X_Error_Code": "GatedRepo"}, "gated"), (500, {}, "HTTP 500")]
)
def test_a_failed_request_is_no_finding(hub, waits, catalog, tokenizer_folder, status, headers, cause):
    chat_model(tokenizer_folder, config=None)
    write("remote/org/m/model.safetensors", safetensors(wte__weight=416))
    refuse_weights(hub, status, **headers)
    [row] = catalog.ingest("hf://org/m")
    assert row.token_count is None
    assert cause in row.message


def test_a_damaged_header_on_the_hub_is_a_finding(hub, catalog):
    chat_model("remote/org/m", model_safetensors=b"cut short")
    assert "weights-unreadable" in [row.code for row in catalog.check("hf://org/m")]
