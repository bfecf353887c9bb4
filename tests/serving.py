"""A server in a thread of this process, and a client for it."""

import html
import json
import re
import threading
from contextlib import closing, contextmanager
from http.client import HTTPConnection, HTTPMessage
from typing import NamedTuple
from urllib.parse import urlencode, urlsplit

from catalog.web.server import Server


class Reply(NamedTuple):
    status: int
    headers: HTTPMessage
    body: str

    @property
    def text(self):
        """What the page says, without its frame and its markup."""
        main = self.body.partition("<main")[2].partition("</main>")[0]
        inline = re.sub(r"</?(?:a|code|span|strong|wbr)\b[^>]*>", "", f"<{main}")
        return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", inline)).split())

    def links(self, label=""):
        found = re.findall(r'<a [^>]*?href="(/[^"]*)"[^>]*>(.*?)</a>', self.body, re.DOTALL)
        return [html.unescape(address) for address, text in found if label in html.unescape(text)]

    @property
    def commands(self):
        return [html.unescape(line) for line in re.findall(r'<code tabindex="0">(.*?)</code>', self.body)]


class Client:
    def __init__(self, address):
        self.address, self._port = address.removesuffix("/"), urlsplit(address).port

    def get(self, path, *, headers=(), method="GET", **query):
        with closing(HTTPConnection("127.0.0.1", self._port, timeout=60)) as connection:
            connection.request(method, f"{path}?{urlencode(query, True)}" if query else path, headers=dict(headers))
            reply = connection.getresponse()
            return Reply(reply.status, reply.headers, reply.read().decode())

    def rows(self, path, **query):
        reply = self.get(path, format="json", **query)
        assert reply.status == 200, reply.body
        return json.loads(reply.body)


@contextmanager
def served(path, host="127.0.0.1"):
    server = Server(path, host, 0)
    thread = threading.Thread(target=server.run)
    thread.start()
    try:
        yield Client(server.address)
    finally:
        server.stop()
        thread.join()
