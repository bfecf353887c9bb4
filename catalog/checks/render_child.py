"""The child process that runs chat templates: one JSON request a line in, one answer a line out.

Templates get plain data only: no Python function, and no loader that could read a file.
"""

import json
import signal
import sys
from contextlib import suppress
from typing import Any

import minijinja

MEMORY_LIMIT = 512 * 2**20
OUTPUT_LIMIT = 2**20
FUEL = 1_000_000
ORPHAN_SECONDS = 30
# transformers gives templates this function. raise_exception is left undefined, so calling it fails as it should.
PRELUDE = "{% macro strftime_now(format) %}01 Jan 2025{% endmacro %}"


def limit_process() -> None:
    if sys.platform != "win32":
        import resource

        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            resource.setrlimit(resource.RLIMIT_AS, (MEMORY_LIMIT, MEMORY_LIMIT))
        # Ctrl-C is the parent's to handle; dying of it here would look like the template's fault.
        signal.signal(signal.SIGINT, signal.SIG_IGN)


def set_alarm(seconds: int) -> None:
    """Ends a runaway template even if the parent, which times it, was killed."""
    if sys.platform != "win32":
        signal.alarm(seconds)


def render(template: str, context: dict[str, Any]) -> dict[str, str]:
    environment = minijinja.Environment(fuel=FUEL, pycompat=True, trim_blocks=True, lstrip_blocks=True, debug=False)
    try:
        text = environment.render_str(PRELUDE + template, "template", **context)
    except minijinja.TemplateError as error:
        refused = "raise_exception" in error.message
        return {"error": "it raises an exception for a plain conversation" if refused else error.message[:200]}
    return {"text": text} if len(text) <= OUTPUT_LIMIT else {"error": "its output passed the limit of 1 MiB"}


def serve() -> None:
    limit_process()
    for line in sys.stdin.buffer:
        set_alarm(ORPHAN_SECONDS)
        request = json.loads(line)
        print(json.dumps([render(request["template"], context) for context in request["contexts"]]), flush=True)
        set_alarm(0)


if __name__ == "__main__":
    serve()
