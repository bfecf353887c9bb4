"""What the chat template emits, against the vocabulary and the stop settings."""

import re
from collections.abc import Iterator

from catalog.checks.check import ERROR, WARNING, Check, quoted
from catalog.checks.rendering import Rendering
from catalog.checks.subject import Subject
from catalog.vocabulary.model import Finding
from catalog.vocabulary.tokens import Token

TEMPLATE_TOKEN_MISSING = Check(
    "template-token-missing",
    ERROR,
    fault="The chat template emits a marker that a complete model lacks.",
    consequence="Every prompt splits the marker into ordinary pieces, which the model cannot tell from text.",
    remedy="Use the template that was made for this vocabulary, or add the marker as a special token and train it.",
    example="A ChatML template is copied to a model that has no `<|im_start|>`.",
    not_reported="A marker inside a comment; bracketed plain text such as Llama 2's `[INST]` or an HTML tag. "
    "A marker is `<|...|>`, with ASCII or full-width bars, or a well-known one such as `<start_of_turn>`.",
)
TEMPLATE_TOKEN_NOT_SPECIAL = Check(
    "template-token-not-special",
    WARNING,
    fault="A marker of the chat template is only an ordinary piece.",
    consequence="Prompts split it into fragments, so the model never sees the id that it was trained on.",
    remedy="List it among the added tokens as special, or type it control in GGUF.",
    example="A GGUF export types `<|im_start|>` as a normal piece.",
)
TURN_END_NOT_EOS = Check(
    "turn-end-not-eos",
    WARNING,
    fault="The token that closes the assistant's reply is in no stop setting.",
    consequence="The model ends its reply and generation runs on.",
    remedy="Add its id to `eos_token_id` in `generation_config.json`, or make it the eos or eot token in GGUF.",
    example="The template closes replies with `<|eot_id|>`, and the only eos is `<|end_of_text|>`.",
    not_reported="A stop token anywhere between a reply and the next user message, or directly after a final reply.",
)
TEMPLATE_UNRENDERABLE = Check(
    "template-unrenderable",
    WARNING,
    fault="The chat template cannot be run, so it was not checked.",
    consequence="Servers may fail on it too, and its markers and stop token went unchecked.",
    remedy="Make it render a plain user and assistant conversation in minijinja.",
    example="A syntax error, or a loop that passes the limits on time or memory.",
)
CHECKS = (TEMPLATE_TOKEN_MISSING, TEMPLATE_TOKEN_NOT_SPECIAL, TURN_END_NOT_EOS, TEMPLATE_UNRENDERABLE)

_MARKER = re.compile(
    r"<[|｜][^\s<>|｜]{1,100}[|｜]>|<(?:start|end)_of_turn>|<\|turn>|<turn\|>|<(?:beginning|end)_of_sentence>"
)


def _markers_inside_tokens(subject: Subject, text: str) -> set[str]:
    """Markers that the text has as a reserved token, or as part of a longer one."""
    return {marker for token in subject.reserved for marker in _MARKER.findall(token.piece) if token.piece in text}


def _markers(subject: Subject, template: Rendering) -> Iterator[Finding]:
    source = subject.template_source
    tokens = {marker: subject.token_named(marker) for marker in _MARKER.findall(template.text)}
    suspects = {marker: token for marker, token in tokens.items() if not (token and token.reserved)}
    inside_tokens = _markers_inside_tokens(subject, template.text) if suspects else set()
    role_pieces = {role.piece for role in subject.roles}
    for marker, token in suspects.items():
        if marker in inside_tokens:
            continue
        fact = f"the template in {source} emits {quoted(marker)}"
        arguments: dict[str, object] = {"file": source, "piece": marker}
        if token:
            fact += f", which {subject.base_source} has only as an ordinary piece, id {token.id}"
            arguments |= {"id": token.id, "base_file": subject.base_source}
            yield TEMPLATE_TOKEN_NOT_SPECIAL.finding(fact, source, token.id, arguments=arguments)
        # A marker that comes from a role is that role's fault.
        elif subject.all_tokens_known and (marker not in role_pieces or marker in template.source):
            yield TEMPLATE_TOKEN_MISSING.finding(f"{fact}, which the vocabulary lacks", source, arguments=arguments)


def _first_token(subject: Subject, text: str) -> Token | None:
    """The first marker or reserved token, unless the vocabulary lacks it."""
    pieces = [token.piece for token in subject.reserved if token.piece in text and token.data.strip()]
    if marker := _MARKER.search(text):
        pieces.append(marker[0])
    return subject.token_named(min(pieces, key=lambda piece: (text.index(piece), -len(piece)))) if pieces else None


def _turn_end(subject: Subject, template: Rendering) -> Iterator[Finding]:
    stops = {*filter(None, (stop.piece for stop in subject.stops)), *subject.stop_strings}
    if any(stop in template.between or template.after.lstrip().startswith(stop) for stop in stops):
        return
    closer = _first_token(subject, template.between or template.after)
    # Where the stops are not all known by name, one of them may be the closer.
    unsure = not subject.all_tokens_known and (not stops or any(stop.piece is None for stop in subject.stops))
    if closer and not unsure:
        settings = ", ".join(map(quoted, sorted(stops))) or "nothing"
        where = "" if closer.id is None else f" (id {closer.id})"
        fact = f"the template in {subject.template_source} closes a reply with {quoted(closer.piece)}{where}"
        arguments = {
            "file": subject.template_source,
            "id": closer.id,
            "piece": closer.piece,
            "stops": sorted(stops),
            "stop_ids": sorted({stop.token_id for stop in subject.stops if stop.token_id is not None}),
        }
        yield TURN_END_NOT_EOS.finding(
            f"{fact}, but generation stops at {settings}", subject.template_source, closer.id, arguments=arguments
        )


def findings(subject: Subject) -> Iterator[Finding]:
    template, source = subject.template, subject.template_source
    if template and template.error:
        yield TEMPLATE_UNRENDERABLE.finding(
            f"the template in {source} failed: {template.error}",
            source,
            arguments={"file": source, "error": template.error},
        )
    elif template:
        yield from _markers(subject, template)
        yield from _turn_end(subject, template)
