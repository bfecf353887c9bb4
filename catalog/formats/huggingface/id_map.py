"""Pieces and ids in JSON: vocab.json, added_tokens.json, and the shapes that scripts dump."""

from typing import Any

from catalog.errors import FormatError
from catalog.formats.added_tokens import added_entries, id_from_key
from catalog.formats.claims import Claims, bare_claims
from catalog.formats.columns import find_columns
from catalog.formats.document import Document, Format
from catalog.vocabulary.table import PieceTable

_WRAPPERS = ("vocab", "added_tokens", "tokens", "special_tokens", "token_to_id", "stoi", "id_to_token", "itos", "data")
_BASE_NAMES = ("vocab.json", "target_vocab.json")
_SAMPLE = 200


def _is_number(value: Any) -> bool:
    return type(id_from_key(value)) in (int, float)


def _mostly_numbers(values: Any) -> bool:
    sample = [value for value, _ in zip(values, range(_SAMPLE), strict=False)]
    return sum(map(_is_number, sample)) * 2 > len(sample)


def _whole(value: Any) -> Any:
    return int(value) if isinstance(value, float) and value.is_integer() else id_from_key(value)


def _table(ids: list[Any], pieces: list[Any]) -> PieceTable:
    if set(map(type, pieces)) != {str}:
        odd = next(piece for piece in pieces if not isinstance(piece, str))
        raise FormatError(f"the token {repr(odd)[:60]} is not a string; quote it")
    return PieceTable.from_entries(ids if set(map(type, ids)) == {int} else list(map(_whole, ids)), pieces)


def _from_object(fields: dict[str, Any]) -> Claims | None:
    values = list(fields.values())
    if _mostly_numbers(fields) and all(isinstance(value, dict) and "content" in value for value in values):
        return Claims(format="added-tokens", added=added_entries(fields.items()))
    if _mostly_numbers(fields) and isinstance(values[0], str):
        if _mostly_numbers(values):
            raise FormatError("both its keys and its values are quoted numbers, which is ambiguous; unquote the ids")
        return bare_claims(_table(list(fields), values))
    if _mostly_numbers(values):
        return bare_claims(_table(values, list(fields)))
    for key in _WRAPPERS:
        if claims := _from_value(fields.get(key)):
            if others := [k for k, value in fields.items() if k != key and isinstance(value, dict | list)]:
                claims.notes.append(f"read {key!r} and passed over {', '.join(map(repr, others[:5]))}")
            return claims
    if all(isinstance(inner, dict) and inner and set(map(type, inner.values())) == {int} for inner in values):
        return Claims(languages={name: _table(list(inner.values()), list(inner)) for name, inner in fields.items()})
    return None


def _from_array(rows: list[Any]) -> Claims | None:
    if all(isinstance(row, dict) for row in rows) and (columns := find_columns(rows[0])):
        id_key, piece_key = (list(rows[0])[at] for at in columns[:2])
        if "special" in rows[0]:
            tokens = ((row.get(id_key), {**row, "content": row.get(piece_key)}) for row in rows)
            return Claims(format="added-tokens", added=added_entries(tokens))
        return bare_claims(_table([row.get(id_key) for row in rows], [row.get(piece_key) for row in rows]))
    if all(isinstance(row, list) and len(row) == 2 for row in rows):
        for at in (0, 1):
            if all(type(row[at]) is int and isinstance(row[1 - at], str) for row in rows):
                return bare_claims(_table([row[at] for row in rows], [row[1 - at] for row in rows]))
    return None


def _from_value(value: Any) -> Claims | None:
    if not value or not isinstance(value, dict | list):
        return None
    return _from_object(value) if isinstance(value, dict) else _from_array(value)


def _read(document: Document) -> Claims:
    if claims := _from_value(document.json):
        return claims
    raise FormatError("it does not map tokens to ids; check the format")


def _read_added(document: Document) -> Claims:
    claims = Claims() if document.json in ({}, []) else _read(document)
    claims.complete = False
    return claims


def _read_vocab(document: Document) -> Claims:
    claims = _read(document)
    claims.complete |= document.name in _BASE_NAMES
    if claims.table and not claims.complete:
        claims.format = ADDED_TOKENS.name
    return claims


def _is_map(document: Document) -> bool:
    values = document.fields.values()
    # The common, large case is not built twice.
    return (_mostly_numbers(values) and not _mostly_numbers(document.fields)) or _from_value(document.json) is not None


ADDED_TOKENS = Format("added-tokens", lambda document: document.name == "added_tokens.json", _read_added)
VOCAB_JSON = Format("vocab-json", _is_map, _read_vocab)
