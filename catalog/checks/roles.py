"""Roles and names that point at nothing, or at different things."""

from collections.abc import Iterator

from catalog.checks.check import ERROR, INFO, WARNING, Check, quoted
from catalog.checks.subject import ResolvedRole, Subject
from catalog.formats.format import ClaimSource
from catalog.vocabulary.model import Finding

ROLE_UNRESOLVED = Check(
    "role-unresolved",
    ERROR,
    fault="A role names a token or an id that a complete model lacks.",
    consequence="Loaders append a missing token at an untrained or absent row, and a missing id matches no token.",
    remedy="Name a token that the vocabulary has, or add this one and resize the embedding.",
    example="`tokenizer_config.json` names a padding token that no vocabulary file contains.",
    sound="A pad id of -1; anything in a partial model, or in one that keeps tokens in code.",
)
ROLE_MISMATCH = Check(
    "role-mismatch",
    WARNING,
    fault="Files disagree on a role, or a stop list leaves out the tokenizer's eos.",
    consequence="Training takes the tokenizer's token and generation the config's, "
    "so the model pads, starts or stops wrongly.",
    remedy="Name the same token in every file; for eos, a list in `generation_config.json` can hold both.",
    example="Chat tuning moves the tokenizer's eos to `<|im_end|>`, and `config.json` keeps the base model's id.",
    sound="A stop list that includes the eos, even where `config.json` names another of its entries; a pad that is a "
    "second stop; a bos that only `config.json` has; a SentencePiece role that `tokenizer_config.json` overrides.",
)
PAD_IS_EOS = Check(
    "pad-is-eos",
    WARNING,
    fault="The only stop token is also the padding. Without a chat template this is only info.",
    consequence="Training that masks the padding masks every stop too, so the model never learns to stop.",
    remedy="Pad with another token; `catalog free` lists spare slots.",
    example="`tokenizer.pad_token = tokenizer.eos_token` is saved with a chat model.",
    sound="A pad that is one of several stop tokens.",
)
NAME_UNRESOLVED = Check(
    "name-unresolved",
    WARNING,
    fault="A file names a token without an id, and the vocabulary lacks it.",
    consequence="Loaders append it at an id that no file declares, which may lie past the embedding.",
    remedy="Load the tokenizer and save it again, so that the id is written down, or remove the name.",
    example="`additional_special_tokens` lists a token that was never added.",
)
CHECKS = (ROLE_UNRESOLVED, ROLE_MISMATCH, PAD_IS_EOS, NAME_UNRESOLVED)

_SHOWN = 5


def _label(claim: ResolvedRole) -> str:
    if claim.piece is None:
        return f"id {claim.token_id}"
    return quoted(claim.piece) + ("" if claim.token_id is None else f" (id {claim.token_id})")


def _differ(one: ResolvedRole, other: ResolvedRole) -> bool:
    """A name without an id may well be the id that has no name."""
    if one.token_id is not None and other.token_id is not None:
        return one.token_id != other.token_id
    return one.piece is not None and other.piece is not None and one.piece != other.piece


def _includes(claims: list[ResolvedRole], claim: ResolvedRole) -> bool:
    return not all(_differ(other, claim) for other in claims)


def _unresolved(subject: Subject) -> Iterator[Finding]:
    missing: dict[tuple[str, int | None, str | None], list[ResolvedRole]] = {}
    for claim in subject.checked_roles():
        if claim.token_id is None:
            # CTranslate2 writes a bos into its config whether or not the model has one.
            lacking = not (claim.role == "bos" and claim.claimed_by is ClaimSource.CONFIG)
        else:
            lacking = subject.token_at(claim.token_id) is None and claim.token_id not in subject.media_ids
        if lacking:
            missing.setdefault((claim.role, claim.token_id, claim.piece), []).append(claim)
    for claims in missing.values():
        claim, files = claims[0], " and ".join(dict.fromkeys(c.source for c in claims))
        fact = f"{claim.role} is {_label(claim)} in {files}, but the vocabulary has no such token"
        yield ROLE_UNRESOLVED.finding(fact, claim.source, claim.token_id)


def _is_sound_stop(subject: Subject, reference: ResolvedRole, claims: list[ResolvedRole]) -> bool:
    stop_list = [claim for claim in subject.checked_roles("eos") if claim.claimed_by is ClaimSource.GENERATION]
    if reference.role == "eos":
        listed = all(_includes(stop_list, claim) for claim in (reference, *claims))
        return claims[0].claimed_by is ClaimSource.CONFIG and listed
    if reference.role == "pad" and claims[0].claimed_by is not ClaimSource.TOKENIZER:
        second_stops = [stop for stop in subject.stops if all(_differ(stop, c) for c in subject.stops if c.effective)]
        return len(_stop_tokens(subject)) > 1 and all(_includes(second_stops, claim) for claim in claims)
    return False


def _mismatches(subject: Subject) -> Iterator[Finding]:
    by_role: dict[str, dict[str, list[ResolvedRole]]] = {}
    for claim in subject.checked_roles():
        by_role.setdefault(claim.role, {}).setdefault(claim.source, []).append(claim)
    for role, by_file in by_role.items():
        every = [claim for claims in by_file.values() for claim in claims]
        references = [claim for claim in every if claim.effective] or next(iter(by_file.values()))
        for source, claims in by_file.items():
            if any(_includes(claims, reference) for reference in references):
                continue
            if not _is_sound_stop(subject, references[0], claims):
                theirs = ", ".join(map(_label, claims[:_SHOWN]))
                fact = f"{role} is {_label(references[0])} in {references[0].source}, but {theirs} in {source}"
                yield ROLE_MISMATCH.finding(fact, source, claims[0].token_id)


def _stop_tokens(subject: Subject) -> list[ResolvedRole]:
    distinct: list[ResolvedRole] = []
    for stop in subject.stops:
        distinct += [] if _includes(distinct, stop) else [stop]
    return distinct


def _pad_is_eos(subject: Subject) -> Iterator[Finding]:
    # The pad of generation_config.json only fills a batch's outputs, and plays no part in training.
    pads = [c for c in subject.checked_roles("pad") if c.effective] or [
        c for c in subject.checked_roles("pad") if c.claimed_by is ClaimSource.CONFIG
    ]
    stops = _stop_tokens(subject)
    if pads and len(stops) == 1 and (pads[0].token_id, pads[0].piece) == (stops[0].token_id, stops[0].piece):
        fact = f"{pads[0].source} pads with {_label(pads[0])}, the only stop token"
        yield PAD_IS_EOS.finding(fact, pads[0].source, pads[0].token_id, severity="" if subject.template else INFO)


def _names(subject: Subject) -> Iterator[Finding]:
    by_file: dict[str, list[str]] = {}
    for name, source in subject.disputes.names:
        by_file.setdefault(source, []).append(name)
    for source, names in by_file.items():
        fact = f"{source} names {', '.join(map(quoted, names))}, which the vocabulary lacks"
        yield NAME_UNRESOLVED.finding(fact, source)


def findings(subject: Subject) -> Iterator[Finding]:
    if subject.all_tokens_known:
        yield from _unresolved(subject)
        yield from _names(subject)
    yield from _mismatches(subject)
    yield from _pad_is_eos(subject)
