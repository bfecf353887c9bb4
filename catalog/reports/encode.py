"""How each model splits some texts, or a conversation."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import closing
from datetime import datetime
from functools import partial
from typing import Any

from catalog.errors import CannotEncodeError
from catalog.inputs.texts import Text, in_batches
from catalog.records import EncodeRow
from catalog.reports.encoders import Group, able_to_encode, alike_on, names_of, with_each_encoder
from catalog.reports.tokenizers import StoredTokenizer, tokens_at
from catalog.tokenizer.bounded import BoundedEncoder
from catalog.tokenizer.templates import Rendered, TemplateRunner

log = logging.getLogger(__name__)


def _rows(
    work: Sequence[tuple[Group, Sequence[Text]]], order: Sequence[StoredTokenizer], add_special: bool
) -> list[EncodeRow]:
    """`work` pairs some models with the texts for them."""
    texts_of = {model: texts for models, texts in work for model in models}

    def encode_all(group: Group, encoder: BoundedEncoder) -> list[list[int]]:
        if add_special and encoder.add_special_note:
            log.info("%s: %s", names_of(group), encoder.add_special_note)
        batches = ([text for _, text in batch] for batch in in_batches(texts_of[group[0]]))
        return [ids for batch in batches for ids in encoder.encode(batch, add_special)]

    groups = [
        group for models, texts in work for group in alike_on(models, partial(_joined, texts), add_special=add_special)
    ]
    rows: dict[StoredTokenizer, list[EncodeRow]] = {}
    for group, encoded in with_each_encoder(groups, encode_all):
        for model, tokens in zip(group, tokens_at(group, set().union(*encoded)), strict=True):
            pieces = {token_id: token.piece for token_id, token in tokens.items()}
            rows[model] = [
                EncodeRow(model.name, line, len(ids), ids, list(map(pieces.get, ids)))
                for (line, _), ids in zip(texts_of[model], encoded, strict=True)
            ]
    return [row for model in order for row in rows.get(model, ())]


def _joined(texts: Sequence[Text]) -> list[str]:
    return ["\n".join(text for _, text in texts)]


def encode(models: Sequence[StoredTokenizer], texts: Sequence[Text], add_special: bool) -> list[EncodeRow]:
    return _rows([(able_to_encode(models), texts)], models, add_special)


def render_chat(model: StoredTokenizer, chat: Mapping[str, Any], runner: TemplateRunner, now: datetime) -> Rendered:
    templates = model.templates
    # transformers picks its template in the same way.
    template = templates.get("tool_use" if chat.get("tools") and "tool_use" in templates else "default")
    if template is None:
        named = f" by default, only {', '.join(templates)}" if templates else ""
        return Rendered(error=f"it has no chat template{named}; give --text or --file")
    variables = {f"{role}_token": piece for role, piece in model.role_pieces.items()}
    [rendered] = runner.render(template.text, [{**variables, **chat}], now)
    if rendered.error:
        fault = "refuses this conversation" if rendered.refused else "fails"
        return Rendered(error=f"its template in {template.source} {fault}: {rendered.error}")
    return rendered


def encode_chat(models: Sequence[StoredTokenizer], chat: Mapping[str, Any], add_special: bool) -> list[EncodeRow]:
    """`chat` holds the template's variables, such as `messages`."""
    by_template: dict[object, Group] = defaultdict(list)
    for model in able_to_encode(models):
        by_template[model.tables, model.row.templates_id, *model.role_pieces.items()].append(model)
    by_text: dict[str, Group] = defaultdict(list)
    by_error: dict[str, Group] = defaultdict(list)
    now = datetime.now()
    with closing(TemplateRunner()) as runner:
        for group in by_template.values():
            text, error, _ = render_chat(group[0], chat, runner, now)
            (by_error[error] if error else by_text[text]).extend(group)
    for error, group in by_error.items():
        if required := [model for model in group if model.required]:
            raise CannotEncodeError(f"{names_of(required)}: {error}")
        log.info("passed over %s: %s", names_of(group), error)
    return _rows([(group, [Text(1, text)]) for text, group in by_text.items()], models, add_special)
