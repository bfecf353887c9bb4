"""PEFT's adapter_config.json: which model an adapter was trained on."""

from catalog.formats.claims import Claims, SettingClaims
from catalog.formats.document import Document
from catalog.formats.format import Content, Format
from catalog.formats.huggingface.tokenizer_config import object_in, text_in


def _recognize(document: Document) -> bool:
    return document.name == "adapter_config.json" or text_in(document.fields, "peft_type") is not None


def _read(document: Document) -> Claims:
    base = text_in(object_in(document), "base_model_name_or_path")
    return Claims(settings=SettingClaims({"adapter_base": base} if base else {}))


FORMAT = Format("adapter-config", Content.JSON, _recognize, _read, adds_properties=True)
