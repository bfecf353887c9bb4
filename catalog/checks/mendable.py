"""Which findings have one right answer, so that `catalog fix` mends them."""

import json
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from catalog.checks.subject import Subject
from catalog.vocabulary.limits import MAX_ID
from catalog.vocabulary.model import Finding
from catalog.vocabulary.tokens import PLACEHOLDER

Arguments = Mapping[str, Any]
BANNING_KEYS = ("bad_words_ids", "suppress_tokens", "begin_suppress_tokens", "sequence_bias")
# Not [PAD] or <PAD>: llama.cpp takes those for the padding of infill, and stops at them.
_PAD_NAMES = ("<pad>", "<|pad|>", "<|padding|>", "<|finetune_right_pad_id|>", "<|finetune_right_pad|>")


class Mend(NamedTuple):
    does: str
    """Completes "`catalog fix` ..." in the code's explanation."""
    applies: Callable[[Arguments], bool] = lambda _: True


def spare_for_padding(subject: Subject) -> int | None:
    """An unused token that is named as padding, or else the last spare slot, which `assign` would reach last."""
    size = subject.embedding_rows or subject.vocab_size or MAX_ID
    used = {*(role.token_id for role in subject.roles), *(token.id for token in subject.emitted)}
    unused = [(t.id, t) for t in subject.reserved if t.id is not None and t.id < size and t.id not in used]
    named = [token_id for token_id, token in unused if token.piece in _PAD_NAMES]
    return min(named, default=max((i for i, token in unused if token.kind == PLACEHOLDER), default=None))


def _is_eos_left_out(arguments: Arguments) -> bool:
    in_stop_list = arguments["role"] == "eos" and arguments["file"] == "generation_config.json"
    return in_stop_list and arguments["other_id"] is not None and arguments["other_file"] != "config.json"


MENDS = {
    "piece-conflict": Mend(
        "writes the vocabulary's id into the post-processor. Files that disagree are left to you.",
        lambda arguments: "path" in arguments and arguments["other_id"] is not None,
    ),
    "size-mismatch": Mend(
        "sets `vocab_size` where the embedding and the head agree.", lambda arguments: arguments["value"] is not None
    ),
    "role-unresolved": Mend(
        "drops banned, biased and suppressed ids that are past the end. All else is left to you.",
        lambda arguments: "ids" in arguments and arguments["key"] in BANNING_KEYS,
    ),
    "role-mismatch": Mend(
        "adds the tokenizer's eos to the stops in `generation_config.json`. All else is left to you.", _is_eos_left_out
    ),
    "special-flag-mismatch": Mend(
        "makes the token special in every JSON file.", lambda arguments: arguments["not_special_in"].endswith(".json")
    ),
    "pad-is-eos": Mend(
        "pads with an unused padding token, or else the last spare slot, if there is one.",
        lambda arguments: arguments["spare_id"] is not None,
    ),
    "turn-end-not-eos": Mend(
        "adds the closer to the stops; in a GGUF as its eot, or else its eom.",
        lambda arguments: arguments["id"] is not None,
    ),
    "template-token-not-special": Mend(
        "makes the marker special, at the id that it has.", lambda arguments: arguments["id"] is not None
    ),
    "special-token-splits": Mend("clears `normalized` in every file."),
    "prompt-ends-with-eos": Mend("stops the eos from being appended."),
    "length-baked-in": Mend("sets the setting to null."),
    "case-mismatch": Mend("turns lowercasing off."),
    "tied-head-differs": Mend("unties the head."),
    "loaders-disagree": Mend(
        "copies the omitted tokens into `added_tokens_decoder`.",
        lambda arguments: arguments["key"] == "added_tokens_decoder",
    ),
}


def is_mendable(finding: Finding) -> bool:
    """False for info, and for a finding that was stored without the arguments that would tell."""
    if finding.code not in MENDS or finding.severity == "info":
        return False
    try:
        return MENDS[finding.code].applies(json.loads(finding.arguments or "{}"))
    except KeyError:
        return False
