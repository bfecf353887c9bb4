"""Which id each new name gets."""

import logging
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from catalog.checks.check import quoted
from catalog.errors import UsageError
from catalog.repair.tokens import ModelTokens
from catalog.vocabulary.limits import MAX_PIECE_BYTES
from catalog.vocabulary.ranges import Span
from catalog.vocabulary.tokens import text_of

log = logging.getLogger(__name__)


class Slot(NamedTuple):
    token_id: int
    name: str
    was: str | None
    """The token that had the id. For a name that the model already has, the name itself."""


def require_usable(names: Sequence[str]) -> None:
    if not names:
        raise UsageError("nothing to assign; give the name of at least one token")
    seen = set()
    for name in names:
        if not name or "\0" in name or text_of(name.encode(errors="surrogatepass")) is None:
            raise UsageError(f"{name!a} cannot be a token's name; give UTF-8 text that is not empty and has no NUL")
        if len(name.encode()) > MAX_PIECE_BYTES:
            raise UsageError(f"{quoted(name)} is longer than the {MAX_PIECE_BYTES:,} bytes that a token may have")
        if name in seen:
            raise UsageError(f"{quoted(name)} is given twice; give each name once")
        seen.add(name)


def _own_id(tokens: ModelTokens, name: str, wanted: int | None) -> int | None:
    token_id = tokens.id_of(name)
    if token_id is None or (token := tokens.at(token_id)) is None:
        return None
    if not token.reserved and token.data.strip() != name.encode().strip():
        raise UsageError(
            f"{quoted(name)} is how the vocabulary spells id {token_id}, which is other text; choose another name"
        )
    if wanted not in (None, token_id):
        raise UsageError(
            f"{quoted(name)} already has id {token_id}, so it cannot take id {wanted}; choose another name"
        )
    log.info("%s is already token %d, and keeps that id", quoted(name), token_id)
    return token_id


def _require_takable(tokens: ModelTokens, token_id: int) -> None:
    token = tokens.at(token_id)
    if token and not token.reserved:
        raise UsageError(
            f"id {token_id} is the ordinary token {quoted(token.piece)}; `catalog free` lists the free ids"
        )
    # An id that a config names and no token has is waiting for just this.
    if token and (user := tokens.user_of(token_id)):
        raise UsageError(f"id {token_id} is used by {user}; `catalog free` lists the free ids")
    if token_id < 0:
        raise UsageError(f"{token_id} is no id; ids count from 0")


def _free_ids(tokens: ModelTokens, free: Sequence[Span], can_grow: bool, taken: set[int]) -> Iterator[int]:
    """Tokens to rename in the order offered, then the ids after the last token. A hole is taken only on request."""
    last_id = tokens.definition.ids[-1]
    for first, last in free:
        for token_id in range(first, min(last, last_id) + 1):
            is_spare = token_id in tokens.reserved and not tokens.user_of(token_id)
            if is_spare and token_id not in taken and not tokens.is_disputed(token_id):
                yield token_id
    while can_grow:
        last_id += 1
        if last_id in taken:
            continue
        if user := tokens.user_of(last_id):
            raise UsageError(
                f"the next id, {last_id}, has no token but is used by {user}, and loaders would close a gap there; "
                f"name that token first, with --id {last_id}"
            )
        yield last_id


def _refuse_gaps(tokens: ModelTokens, slots: Sequence[Slot], why_fixed: str | None) -> None:
    last_id = tokens.definition.ids[-1]
    new_ids = sorted(slot.token_id for slot in slots if slot.was is None)
    if new_ids and why_fixed:
        raise UsageError(f"id {new_ids[0]} has no token to rename, and {why_fixed}")
    for expected, token_id in enumerate((i for i in new_ids if i > last_id), last_id + 1):
        if token_id != expected:
            raise UsageError(
                f"id {token_id} would leave a gap, which loaders close by renumbering; the next id is {expected}"
            )


def choose_slots(
    tokens: ModelTokens, names: Sequence[str], ids: Sequence[int], free: Sequence[Span], why_fixed: str | None
) -> list[Slot]:
    """`ids` go to the first names. `why_fixed` says why the vocabulary cannot grow, if so."""
    if len(ids) > len(names):
        raise UsageError(f"there are {len(ids)} ids for {len(names)} name(s); give each --id a name")
    wanted = dict(zip(names, ids, strict=False))
    chosen = {name: own for name in names if (own := _own_id(tokens, name, wanted.get(name))) is not None}
    for name, token_id in wanted.items():
        if name not in chosen:
            _require_takable(tokens, token_id)
            if token_id in chosen.values():
                raise UsageError(f"id {token_id} would go to two names; give each its own")
            chosen[name] = token_id
    offered = _free_ids(tokens, free, not why_fixed, set(chosen.values()))
    for name in names:
        if name not in chosen:
            if (next_id := next(offered, None)) is None:
                raise UsageError(f"no spare slot is left for {quoted(name)}, and {why_fixed}")
            chosen[name] = next_id
    slots = [Slot(chosen[name], name, token.piece if (token := tokens.at(chosen[name])) else None) for name in names]
    _refuse_gaps(tokens, slots, why_fixed)
    return slots
