"""config.json and generation_config.json: the configured size, and roles by id."""

import re
from collections.abc import Iterator
from typing import Any

from catalog.formats.claims import Claims, LoaderClaims, RoleClaim, RoleClaims, SizeClaims
from catalog.formats.document import Document
from catalog.formats.format import ClaimSource, Content, Format
from catalog.formats.huggingface.tokenizer_config import object_in, text_in
from catalog.vocabulary.limits import checked_id, checked_piece, valid_size

_TEXT_CONFIGS = (
    "text_config",
    "llm_config",
    "language_config",
    "thinker_config",
    "decoder",
    "generator",
    "text_encoder",
)
_ROLE_KEY = re.compile(r"(.+)_token_(?:id|index)")
_FEW_KEYS = 200


def _vocab_size(fields: dict[str, Any]) -> int | None:
    """The language model's own size comes first: LLaVA keeps a stale one at the top."""
    nested = (_vocab_size(fields[key]) for key in _TEXT_CONFIGS if isinstance(fields.get(key), dict))
    return next(filter(None, nested), None) or valid_size(fields.get("vocab_size"))


def _role_claims(fields: dict[str, Any], foreign: bool = False) -> Iterator[RoleClaim]:
    for key, value in fields.items():
        if isinstance(value, dict):
            yield from _role_claims(value, foreign or key not in _TEXT_CONFIGS)
        elif role := _ROLE_KEY.fullmatch(key):
            for token_id in value if isinstance(value, list) else [value]:
                # A negative id means that the role is unset.
                if type(token_id) is int and token_id >= 0:
                    yield RoleClaim(role[1], checked_id(token_id, key), foreign=foreign)


def _read_config(document: Document) -> Claims:
    fields = object_in(document)
    auto_map = fields.get("auto_map")
    loader = LoaderClaims(
        tokenizer_class=text_in(fields, "tokenizer_class"),
        model_type=text_in(fields, "model_type"),
        custom_code=isinstance(auto_map, dict) and bool(auto_map.get("AutoTokenizer")),
    )
    roles = list(_role_claims(fields))
    if loader.model_type is None:
        # CTranslate2 names its roles by piece.
        pieces = {role: text_in(fields, f"{role}_token") for role in ("bos", "eos", "unk")}
        roles += [RoleClaim(role, piece=checked_piece(piece)) for role, piece in pieces.items() if piece]
    sizes = SizeClaims(_vocab_size(fields), target_vocab_size=valid_size(fields.get("decoder_vocab_size")))
    return Claims(roles=RoleClaims(roles), sizes=sizes, loader=loader)


def _read_generation(document: Document) -> Claims:
    fields = object_in(document)
    stops = fields.get("stop_strings")
    stop_strings = [stop for stop in (stops if isinstance(stops, list) else [stops]) if isinstance(stop, str)]
    return Claims(roles=RoleClaims(list(_role_claims(fields)), stop_strings=stop_strings))


def _is_settings(document: Document) -> bool:
    """A few settings, as against a vocabulary that has the same words among its tokens."""
    return len(document.fields) < _FEW_KEYS and document.name not in ("tokenizer_config.json", "added_tokens.json")


def _is_config(document: Document) -> bool:
    fields = document.fields
    declares = isinstance(fields.get("model_type"), str) or {"vocab_size", "hidden_size"} & set(fields)
    holds_tokens = any(isinstance(fields.get(key), dict | list) for key in ("vocab", "tokens", "added_tokens_decoder"))
    return document.name == "config.json" or (_is_settings(document) and bool(declares) and not holds_tokens)


def _is_generation(document: Document) -> bool:
    if document.name == "generation_config.json":
        return True
    return _is_settings(document) and "eos_token_id" in document.fields and not _is_config(document)


CONFIG = Format("config", Content.JSON, _is_config, _read_config, role_precedence=4, claim_source=ClaimSource.CONFIG)
GENERATION_CONFIG = Format(
    "generation-config",
    Content.JSON,
    _is_generation,
    _read_generation,
    role_precedence=3,
    claim_source=ClaimSource.GENERATION,
)
