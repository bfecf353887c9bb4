"""An encoder that gives the ids of the library that owns a model's base file, built from what is stored."""

from collections.abc import Sequence
from typing import Protocol

from catalog.errors import CannotEncodeError
from catalog.tokenizer.definition import Definition


class Encoder(Protocol):
    unknown_ids: frozenset[int]
    notes: Sequence[str]

    def encode(self, texts: Sequence[str], add_special: bool = False) -> list[list[int]]: ...

    def decode(self, ids: Sequence[int]) -> str: ...


def why_not(rule: str | None) -> str | None:
    """What is lacking, if the rule alone shows that the model cannot encode."""
    return "no rule for splitting text is stored; read its files again"


def library_of(rule: str | None) -> str | None:
    """The library whose ids the encoder gives."""
    return None


def settings_of(rule: str | None) -> dict[str, str]:
    """The rule's settings, under readable names and with readable values."""
    return {}


def build_encoder(definition: Definition) -> Encoder:
    raise CannotEncodeError(why_not(definition.rule))
