"""What a chat template emits, learned by running it in a child process.

Fuel bounds neither time nor memory, and one line can abort the process that runs it.
"""

import json
import re
import subprocess
import sys
import threading
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cachetools import LRUCache

TIME_LIMIT_SECONDS = 5.0
_CHILD = Path(__file__).with_name("render_child.py")
_GENERATION = re.compile(r"(\{%[-+]?\s*)(end)?generation(\s*[-+]?%\})")
# transformers' own tojson takes these, and they change no marker.
_JSON_OPTIONS = re.compile(r"(\btojson)\((?=[^()]*(?:ensure_ascii|sort_keys|separators))(?:[^()]|\([^()]*\))*\)")
_ASKED, _REPLY, _ASKED_AGAIN, _LAST_REPLY = "first0question", "first0reply", "second0question", "second0reply"
_TURNS = [("user", _ASKED), ("assistant", _REPLY), ("user", _ASKED_AGAIN), ("assistant", _LAST_REPLY)]


@dataclass(frozen=True)
class Rendering:
    source: str
    text: str = ""
    """All that the conversations gave."""
    between: str = ""
    """From a reply to the next user message."""
    after: str = ""
    """After a final reply."""
    error: str | None = None


def _contexts(source: str, tokens: dict[str, str], *, in_parts: bool) -> list[dict[str, Any]]:
    conversations = [(_TURNS, False), (_TURNS[:2], False), (_TURNS[:3], True)]
    # A template that never mentions a system message was not written for one.
    if "system" in source:
        conversations.append(([("system", "instructions"), _TURNS[0]], True))
    return [
        tokens
        | {
            "messages": [
                {"role": role, "content": [{"type": "text", "text": text}] if in_parts else text}
                for role, text in turns
            ],
            "add_generation_prompt": prompts,
        }
        for turns, prompts in conversations
    ]


def _rendering(source: str, results: list[dict[str, str]]) -> Rendering:
    whole, short, prompted = (result.get("text", "") for result in results[:3])
    if all("error" in result for result in results):
        return Rendering(source, error=results[0]["error"])
    between, closed, _ = (whole or prompted).partition(_REPLY)[2].partition(_ASKED_AGAIN)
    after = whole.partition(_LAST_REPLY)[2] if whole else short.partition(_REPLY)[2]
    return Rendering(source, "\n".join(result.get("text", "") for result in results), between if closed else "", after)


class Renderer:
    """Runs each distinct template once. One child serves them all, until a template kills it."""

    def __init__(self) -> None:
        self._child: subprocess.Popen[bytes] | None = None
        self._done: LRUCache[object, Rendering] = LRUCache(256)

    def render(self, source: str, tokens: dict[str, str]) -> Rendering:
        """`tokens` are the variables such as `bos_token`."""
        tokens = {name: piece for name, piece in tokens.items() if name in source}
        key = (source, *sorted(tokens.items()))
        if key not in self._done:
            self._done[key] = self._render(source, tokens)
        return self._done[key]

    def _render(self, source: str, tokens: dict[str, str]) -> Rendering:
        runnable = _GENERATION.sub(lambda tag: f"{tag[1]}{'endif' if tag[2] else 'if true'}{tag[3]}", source)
        runnable = _JSON_OPTIONS.sub(r"\1", runnable)
        attempts = []
        # Templates of vision models take a message's content only as a list of parts.
        for in_parts in (False, True):
            results = self._ask({"template": runnable, "contexts": _contexts(source, tokens, in_parts=in_parts)})
            if results is None:
                return Rendering(source, error="it passed the limit on time or memory")
            attempts.append(_rendering(source, results))
            if _ASKED in attempts[-1].text:
                return attempts[-1]
        return next((attempt for attempt in attempts if not attempt.error), attempts[0])

    def _ask(self, request: dict[str, Any]) -> list[dict[str, str]] | None:
        if self._child is None:
            # -P keeps this folder's modules from hiding the standard library's.
            pipe = subprocess.PIPE
            self._child = subprocess.Popen(
                [sys.executable, "-P", _CHILD], stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL
            )
        child = self._child
        timer = threading.Timer(TIME_LIMIT_SECONDS, child.kill)
        timer.daemon = True
        timer.start()
        try:
            if child.stdin and child.stdout:
                child.stdin.write(json.dumps(request).encode() + b"\n")
                child.stdin.flush()
                results: list[dict[str, str]] = json.loads(child.stdout.readline())
                return results
        except (OSError, ValueError):
            self.close()
        finally:
            timer.cancel()
        return None

    def close(self) -> None:
        if child := self._child:
            self._child = None
            child.kill()
            with suppress(OSError, ValueError):
                child.communicate()
