"""hf:// against a stand-in Hub on this machine."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tests.models import base_model, chat_gguf, chat_model
from tests.writers import safetensors, write

COMMIT = "c" * 40
REFUSALS = {"gated": (403, "GatedRepo"), "missing": (404, "RepoNotFound"), "busy": (429, "")}


class Hub(BaseHTTPRequestHandler):
    def answer(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in {"Content_Length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        if self.command == "GET":
            self.server.sent += len(body)
            self.wfile.write(body)

    def do_GET(self):
        path = self.path.partition("?")[0]
        if path.startswith("/api/models/org/"):
            name = path.split("/")[4]
            if name in REFUSALS:
                return self.answer(REFUSALS[name][0], X_Error_Code=REFUSALS[name][1])
            files = [{"rfilename": str(p.relative_to("repo"))} for p in Path("repo").rglob("*") if p.is_file()]
            return self.answer(200, json.dumps({"id": "org/m", "sha": COMMIT, "siblings": files}).encode())
        if COMMIT not in path:
            return self.answer(404)
        data = Path("repo", path.partition(f"{COMMIT}/")[2]).read_bytes()
        if "Range" in self.headers and self.server.honours_ranges:
            first, last = map(int, self.headers["Range"].removeprefix("bytes=").split("-"))
            return self.answer(206, data[first : last + 1], Content_Range=f"bytes {first}-{last}/{len(data)}")
        return self.answer(200, data, X_Repo_Commit=COMMIT, ETag=f'"{hashlib.sha1(data).hexdigest()}"')

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.sent, server.honours_ranges = 0, True
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.delenv("HF_HUB_OFFLINE")
        monkeypatch.delenv("HF_TOKEN", raising=False)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_only_tokenizer_files_and_headers_are_fetched(hub, process, catalog, monkeypatch):
    weights = bytes(20 * 2**20)
    chat_model("repo", model_safetensors=safetensors(wte__weight=416) + weights)
    write("repo/q4.gguf", chat_gguf("q4.gguf").read_bytes() + weights)
    write("repo/pytorch_model.bin", weights), base_model("repo/onnx")
    process("ingest", "hf://org/m")
    assert [(m.name, m.revision, m.embedding_rows) for m in catalog.models()] == [
        ("org/m", COMMIT, 416),
        ("org/m/q4", COMMIT, 416),
    ]
    assert hub.sent < 3 * 2**20
    assert "2 unchanged" in process("ingest", "hf://org/m").stderr
    process("ingest", "hf://org/m@v1/onnx")
    assert catalog.models("*@v1")[0].origin == "hf://org/m@v1/onnx"
    catalog.remove("org/m")
    assert catalog.ingest(hf_cache=True)[0].model == "org/m"


def test_the_cache_never_takes_away_or_rolls_back(hub, process, catalog):
    def stored():
        return catalog.models("org/m"), catalog.check("org/m")

    chat_model("repo", model_safetensors=safetensors(wte__weight=400))
    older = chat_model(f"hub/models--org--m/snapshots/{'a' * 40}", model_safetensors=safetensors(wte__weight=416))
    ref = write("hub/models--org--m/refs/main", older.name)
    process("ingest", "hf://org/m")
    before = stored()
    assert (before[0][0].embedding_rows, before[1][0].code) == (400, "id-beyond-embedding")
    assert "not known to be newer" in process("ingest", "--hf-cache").stderr
    ref.write_text(COMMIT)
    assert "lacks model.safetensors" in process("ingest", "--hf-cache").stderr
    assert stored() == before


def test_each_failure_has_its_own_message(hub, process, monkeypatch):
    chat_gguf("repo/q4.gguf")
    hub.honours_ranges = False
    said = process("ingest", *(f"hf://org/{name}" for name in (*REFUSALS, "m/absent", "m/q4.gguf")), exits=2).stderr
    causes = ["gated", "not found on the Hub", "rate-limiting", "no such file", "ignores range requests"]
    assert [cause in line for cause, line in zip(causes, said.splitlines(), strict=False)] == [True] * 5
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert "offline mode" in process("show", "hf://org/m", exits=2).stderr
