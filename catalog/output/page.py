"""The one-page report: a single file that opens offline."""

import base64
import hashlib
from pathlib import Path
from typing import Any

import jinja2

from catalog.atomic import written_whole
from catalog.errors import UsageError

_ASSETS = Path(__file__).with_name("page_assets")
_SCRIPTS = ("catalog.js", "search.js", "maps.js", "sections.js")


def write_page(overview: dict[str, Any], path: Path) -> Path:
    environment = jinja2.Environment(loader=jinja2.FileSystemLoader(_ASSETS), autoescape=True)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    script = "\n".join((_ASSETS / name).read_text(encoding="utf-8") for name in _SCRIPTS)
    page = environment.get_template("page.html").render(
        overview=overview,
        style=(_ASSETS / "page.css").read_text(encoding="utf-8"),
        script=script,
        # The page's policy lets this script run, and no other.
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    try:
        with written_whole(path) as unfinished:
            unfinished.write_bytes(page.encode())
    except OSError as error:
        raise UsageError(
            f"{path}: the report cannot be written ({error.strerror}); choose another place with -o"
        ) from None
    return path
