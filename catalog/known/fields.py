"""The fields of one line of an entry. A field is a bare word, or a JSON string if it holds anything else."""

import json
import re

from catalog.errors import FormatError

_ABSENT = "-"
_FIELD = re.compile(r' *("(?:[^"\\]|\\.)*"|[^ "][^ ]*)(?= |\Z)')


def _field(value: object) -> str:
    if value is None:
        return _ABSENT
    text = str(value)
    if text.isprintable() and text not in ("", _ABSENT) and " " not in text and '"' not in text:
        return text
    quoted = json.dumps(text, ensure_ascii=False)
    # JSON lets invisible characters through, and they could hide or reorder what a reviewer sees.
    return "".join(character if character.isprintable() else json.dumps(character)[1:-1] for character in quoted)


def join_fields(*values: object) -> str:
    return " ".join(map(_field, values))


def split_fields(line: str) -> list[str | None]:
    """A bare `-` gives None."""
    if '"' not in line:
        return [None if word == _ABSENT else word for word in line.split()]
    fields: list[str | None] = []
    line, at = line.rstrip(), 0
    while at < len(line):
        found = _FIELD.match(line, at)
        if found is None:
            raise FormatError("a quoted field does not end with a quote and then a space; write it as a JSON string")
        word, at = found[1], found.end()
        fields.append(None if word == _ABSENT else _unquoted(word))
    return fields


def _unquoted(word: str) -> str:
    if not word.startswith('"'):
        return word
    try:
        text: str = json.loads(word)
        text.encode()
    except ValueError:
        raise FormatError(f"{word[:60]!a} is not a JSON string of Unicode text; correct its escapes") from None
    return text
