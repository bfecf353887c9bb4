"""What the text in the search box may mean."""

import re

_ID_LIKE = re.compile(r"[\[(\s]*+[0-9][0-9\s,;–.\[\]()-]*+", re.ASCII)
_WRAPPED = re.compile(r"\s*+(?:tensor|array)\((\[[^a-z]*\])[^\[\]]*+")
_DASH = re.compile(r"\s*+(?:-|–|\.\.)\s*+")
_ITEM = re.compile(r"[0-9][0-9,.-]*+")
_THOUSANDS = re.compile(r"[1-9][0-9]{0,2}(?:,[0-9]{3})++")
_SPAN = re.compile(r"[0-9,]++(?:-[0-9,]++)?")
_ESCAPE = re.compile(
    r"\\(?:[nrt]|x[0-9a-fA-F]{2}|u(?![dD][89a-fA-F])[0-9a-fA-F]{4}|U00(?:0[1-9a-fA-F]|10)[0-9a-fA-F]{4})"
)


def id_items(text: str) -> list[str]:
    """The ids and ranges in it, in order, as `catalog id` takes them. Empty if it is something else.

    A comma groups thousands where it can, as in 128,000, and otherwise separates. In brackets it always separates.
    """
    if wrapped := _WRAPPED.fullmatch(text):
        text = wrapped[1]
    if not _ID_LIKE.fullmatch(text):
        return []
    items: list[str] = []
    for found in _ITEM.findall(_DASH.sub("-", text)):
        item = found.rstrip(",")
        is_grouped = "[" not in text and all("," not in end or _THOUSANDS.fullmatch(end) for end in item.split("-"))
        items += [item] if is_grouped else filter(None, item.split(","))
    return items if all(map(_SPAN.fullmatch, items)) else []


def reversed_item(items: list[str]) -> str | None:
    for item in items:
        first, _, last = item.replace(",", "").partition("-")
        if last and int(first) > int(last):
            return item
    return None


def spellings(text: str) -> list[str]:
    """The tokens that someone who types this may mean: with its escapes read, and as a word after a space."""
    unescaped = _ESCAPE.sub(lambda found: found[0].encode().decode("unicode_escape"), text).replace("␣", " ")
    word = text.strip()
    return list(dict.fromkeys([unescaped, text, *([word, f" {word}"] if word and unescaped == text else [])]))
