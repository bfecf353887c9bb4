"""tokenizer_config.json and special_tokens_map.json: roles, added tokens and settings."""

from typing import Any

from catalog.errors import FormatError
from catalog.formats.added_tokens import added_entries, content_of
from catalog.formats.claims import Claims, RoleClaim
from catalog.formats.document import Document, Format

_ROLE_KEYS = {f"{role}_token" for role in ("bos", "eos", "unk", "sep", "pad", "cls", "mask")}
_LIST_KEYS = ("additional_special_tokens", "extra_special_tokens")
_SETTING_KEYS = {"added_tokens_decoder", "tokenizer_class", "chat_template"}
# Saved by accident in some files. A credential is no role, and must not be stored.
_CREDENTIALS = {"use_auth_token", "auth_token", "hf_token", "hub_token", "access_token", "api_token"}


def object_in(document: Document) -> dict[str, Any]:
    if not isinstance(document.json, dict):
        raise FormatError("it is not a JSON object; check that it is the right file")
    return document.json


def text_in(fields: dict[str, Any], key: str) -> str | None:
    return fields[key] if isinstance(fields.get(key), str) else None


def read_roles(fields: dict[str, Any]) -> Claims:
    claims = Claims()
    named = {key: value for key, value in fields.items() if key.endswith("_token") and key not in _CREDENTIALS}
    for key in (*_LIST_KEYS, "model_specific_special_tokens"):
        if isinstance(tokens := fields.get(key), dict):
            named = tokens | named
        elif isinstance(tokens, list):
            claims.names |= {piece: True for token in tokens if (piece := content_of(token))}
    for key, token in named.items():
        if piece := content_of(token):
            claims.roles.append(RoleClaim(key.removesuffix("_token"), piece=piece))
        elif token is None:
            claims.unset_roles.add(key.removesuffix("_token"))
    return claims


def _templates(value: Any) -> dict[str, str]:
    if isinstance(value, list):
        value = {str(entry.get("name")): entry.get("template") for entry in value if isinstance(entry, dict)}
    named = value if isinstance(value, dict) else {"default": value}
    return {name: source for name, source in named.items() if isinstance(source, str) and source}


def _read_config(document: Document) -> Claims:
    fields = object_in(document)
    claims = read_roles(fields)
    if "added_tokens_decoder" in fields:
        decoder = fields["added_tokens_decoder"] or {}
        if not isinstance(decoder, dict):
            raise FormatError("added_tokens_decoder is not a map of ids to tokens; export it again")
        claims.added = added_entries(decoder.items())
    for end in ("bos", "eos"):
        if isinstance(flag := fields.get(f"add_{end}_token"), bool):
            claims.properties[f"add_{end}"] = str(flag).lower()
    claims.templates = _templates(fields.get("chat_template"))
    claims.tokenizer_class = text_in(fields, "tokenizer_class")
    claims.language = text_in(fields, "target_lang")
    auto_map = fields.get("auto_map")
    claims.custom_tokenizer = bool(auto_map.get("AutoTokenizer") if isinstance(auto_map, dict) else auto_map)
    if type(extra_ids := fields.get("extra_ids")) is int and extra_ids >= 0:
        claims.extra_ids = extra_ids
    if document.name == "chat_template.json":
        claims.format = "chat-template"
    return claims


def _declares(document: Document, keys: set[str]) -> bool:
    """A vocabulary may hold these very words as tokens, but then their values are ids."""
    return any(isinstance(document.fields.get(key), str | list | dict) for key in keys)


def _is_config(document: Document) -> bool:
    return document.name == "tokenizer_config.json" or _declares(document, {*_SETTING_KEYS, *_ROLE_KEYS, *_LIST_KEYS})


def _is_map(document: Document) -> bool:
    if document.name in ("special_tokens_map.json", "tokenizer_config.json"):
        return document.name == "special_tokens_map.json"
    only_roles = all(key.endswith(("_token", "_special_tokens")) for key in document.fields)
    return only_roles and _declares(document, {*_ROLE_KEYS, *_LIST_KEYS})


TOKENIZER_CONFIG = Format("tokenizer-config", _is_config, _read_config)
SPECIAL_TOKENS_MAP = Format("special-tokens-map", _is_map, lambda document: read_roles(object_in(document)))
