"""A stand-in for the Hub on this machine. Each folder `remote/ORG/NAME` is a repository.

Its routes, headers and fields are those that `huggingface_hub` asks for and reads.
"""

import hashlib
import json
import threading
from collections import Counter
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlencode, urlsplit

ROOT = Path("remote")
_LARGE = (".safetensors", ".gguf", ".bin")


def files_of(repository):
    folder = ROOT / repository
    return {str(path.relative_to(folder)): path.read_bytes() for path in sorted(folder.rglob("*")) if path.is_file()}


def commit_of(repository):
    content = [(name, hashlib.sha1(data).digest()) for name, data in files_of(repository).items()]
    return hashlib.sha1(repr((repository, content)).encode()).hexdigest()


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.address = f"http://127.0.0.1:{self.server_port}"
        self.requests, self.sent = [], 0
        """Each request as its kind (`list`, `info`, `tree` or `file`) and its subject, and the bytes of all answers."""
        self.honours_ranges, self.page_size, self.gated, self.without_hashes, self.tasks = True, 100, set(), set(), {}
        self.faults = {}
        """By kind of request, what to do at the next ones: functions that are given the handler."""
        self.headers, self.stopped = {}, threading.Event()

    def take_counts(self):
        counts, self.requests = Counter(kind for kind, _ in self.requests), []
        return dict(counts)

    def handle_error(self, *_):
        """A client may hang up in the middle of an answer."""


class _Handler(BaseHTTPRequestHandler):
    def answer(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in {"Content_Length": len(body), **self.server.headers, **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        if self.command == "GET":
            self.server.sent += len(body)
            self.wfile.write(body)

    def stall(self):
        self.server.stopped.wait(60)

    def do_GET(self):
        address = urlsplit(self.path)
        match unquote(address.path).strip("/").split("/"):
            case ["api", "models"]:
                kind, repository, rest = "list", "", parse_qs(address.query)
            case ["api", "models", owner, name, *rest]:
                kind, repository = "tree" if rest[:1] == ["tree"] else "info", f"{owner}/{name}"
            case [owner, name, "resolve", *rest]:
                kind, repository = "file", f"{owner}/{name}"
            case _:
                return self.answer(404)
        self.server.requests.append((kind, "/".join([repository, *rest[1:]]) if kind == "file" else repository))
        if self.server.faults.get(kind):
            return self.server.faults[kind].pop(0)(self)
        if not (ROOT / repository).is_dir():
            return self.answer(404, X_Error_Code="RepoNotFound")
        return getattr(self, f"_{kind}")(repository, rest)

    do_HEAD = do_GET

    def _model(self, repository):
        files = [{"rfilename": name} for name in files_of(repository)]
        return {"id": repository, "sha": commit_of(repository), "siblings": files}

    def _list(self, _, query):
        """A name that sorts first counts as downloaded more."""
        names = sorted(str(path.relative_to(ROOT)) for path in ROOT.glob(f"{query.get('author', '*')[0]}/*"))
        names = [name for name in names if query.get("pipeline_tag") in (None, [self.server.tasks.get(name)])]
        start = int(query.get("cursor", [0])[0])
        end = start + min(int(query["limit"][0]), self.server.page_size)
        following = f"{self.server.address}/api/models?{urlencode(query | {'cursor': end}, doseq=True)}"
        link = {"Link": f'<{following}>; rel="next"'} if end < len(names) else {}
        self.answer(200, json.dumps([self._model(name) for name in names[start:end]]).encode(), **link)

    def _info(self, repository, _):
        self.answer(200, json.dumps(self._model(repository)).encode())

    def _tree(self, repository, _):
        entries = []
        for name, data in files_of(repository).items():
            entry = {"type": "file", "path": name, "size": len(data)}
            if repository not in self.server.without_hashes:
                entry["oid"] = hashlib.sha1(b"blob %d\0%s" % (len(data), data)).hexdigest()
            if name.endswith(_LARGE):
                masked = repository in self.server.gated | self.server.without_hashes
                entry["lfs"] = {"oid": "*" * 64 if masked else hashlib.sha256(data).hexdigest(), "size": len(data)}
            entries.append(entry)
        self.answer(200, json.dumps(entries).encode())

    def _file(self, repository, rest):
        if repository in self.server.gated:
            return self.answer(401, X_Error_Code="GatedRepo")
        data = ROOT.joinpath(repository, *rest[1:]).read_bytes()
        if "Range" in self.headers and self.server.honours_ranges:
            first, last = map(int, self.headers["Range"].removeprefix("bytes=").split("-"))
            return self.answer(206, data[first : last + 1], Content_Range=f"bytes {first}-{last}/{len(data)}")
        return self.answer(200, data, X_Repo_Commit=rest[0], ETag=f'"{hashlib.sha1(data).hexdigest()}"')

    def log_message(self, *_):
        pass


@contextmanager
def standing_in(monkeypatch):
    """For this process, whose client has read its settings already, and for those that it starts."""
    from huggingface_hub import constants

    from catalog.sources.hub import requests

    with Hub() as server:
        monkeypatch.setenv("HF_ENDPOINT", server.address)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.delenv("HF_HUB_OFFLINE")
        monkeypatch.delenv("HF_TOKEN", raising=False)
        settings = {
            "ENDPOINT": server.address,
            "HUGGINGFACE_CO_URL_TEMPLATE": server.address + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_OFFLINE": False,
            "HF_ASSETS_CACHE": str(Path("hf/assets").absolute()),
            "HF_TOKEN_PATH": str(Path("hf/token").absolute()),
        }
        for name, value in settings.items():
            monkeypatch.setattr(constants, name, value)
        monkeypatch.setattr(requests, "_reopens_at", {})
        serving = threading.Thread(target=server.serve_forever, args=[0.01], daemon=True)
        serving.start()
        try:
            yield server
        finally:
            server.stopped.set()
            server.shutdown()
            serving.join()
