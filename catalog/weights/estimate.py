"""Which rows were never learnt, from the embedding and the head together. docs/weights.md explains the method."""

from collections.abc import Sequence

import numpy as np

from catalog.weights import fresh, states
from catalog.weights.clumps import SEARCHED_ROWS, Candidates, Scale, clump_scale
from catalog.weights.geometry import Geometry, Mask, lowest
from catalog.weights.hints import Hints
from catalog.weights.norms import norm_scale
from catalog.weights.rows import Floats, Rows
from catalog.weights.states import Estimate, RowState

_COMPARED_ROWS = 64
# Two quantizations of one matrix are this alike, and no two matrices that were trained apart.
_COPY_COSINE = 0.95


def _is_copy(head: Rows, embedding: Rows) -> bool:
    if head.matrix.width != embedding.matrix.width:
        return False
    ids = np.linspace(0, min(len(head), len(embedding)) - 1, _COMPARED_ROWS, dtype=np.intp)
    a, b = head.take(ids), embedding.take(ids)
    cosines = (a * b).sum(axis=1) / (np.linalg.norm(a, axis=1) * np.linalg.norm(b, axis=1))
    return bool(np.mean(cosines > _COPY_COSINE) > 0.5)


def _within(searches: Sequence[Candidates], allowed: Mask) -> list[Candidates]:
    return [search._replace(ids=np.intersect1d(search.ids, np.flatnonzero(allowed))) for search in searches]


def _clump_scale(output: Geometry, embedding: Geometry, hints: Hints) -> Scale | None:
    # Rows at the mean are a clump too, but one that says nothing about where training pushed the others.
    allowed = output.usable & ~fresh.at_the_mean(output)
    shortest = lowest(embedding.norms, ~embedding.not_finite, SEARCHED_ROWS)
    searches = [
        *hints.expected,
        Candidates("a clump of rows near the mean", lowest(-output.cosine_to_mean, allowed, SEARCHED_ROWS)),
        Candidates("a clump of short rows", shortest),
    ]
    return clump_scale(output, _within(searches, allowed))


def _norm_scale(embedding: Geometry, hints: Hints, by_head: Scale | None) -> Scale | None:
    expected = list(hints.expected)
    if by_head:
        expected.append(Candidates("the same rows", np.flatnonzero(by_head.distances < states.UNTOUCHED_BELOW)))
    return norm_scale(embedding, _within(expected, ~embedding.not_finite & ~fresh.at_the_mean(embedding)))


def _distances(embedding: Geometry, head: Geometry | None, hints: Hints) -> tuple[Scale | None, bool]:
    """Every row's distance, and whether it rests on the head alone."""
    if not embedding.usable.any():
        return None, False
    by_clump = None if head and not head.usable.any() else _clump_scale(head or embedding, embedding, hints)
    if by_clump and not head:
        return Scale(by_clump.distances, f"the direction of {by_clump.reference}"), False
    by_norm = _norm_scale(embedding, hints, by_clump)
    if not by_clump:
        return by_norm and Scale(by_norm.distances, f"the length of {by_norm.reference}"), False
    distances: Floats = np.full(len(embedding.rows), np.nan, np.float32)
    shared = min(len(distances), len(by_clump.distances))
    distances[:shared] = by_clump.distances[:shared]
    reference = f"the direction of {by_clump.reference} in the head"
    if not by_norm:
        return Scale(distances, reference), True
    # A token that is only read, such as a bos, or only predicted, has been learnt. So both sides have to agree.
    both = np.fmax(distances, by_norm.distances)
    return Scale(both, f"{reference}, and the length of {by_norm.reference} in the embedding"), False


def _in_either(masks: Sequence[Mask]) -> Mask:
    """The first mask is the embedding's. A head may have a few rows more or fewer."""
    found = masks[0].copy()
    for mask in masks[1:]:
        found[: len(mask)] |= mask[: len(found)]
    return found


def estimate(embedding_rows: Rows, head_rows: Rows | None, hints: Hints, initializer_range: float) -> Estimate:
    """`head_rows` is None if the head is tied, or is not stored."""
    with np.errstate(all="ignore"):
        embedding, head = Geometry(embedding_rows, hints.ordinary), None
        if head_rows and not _is_copy(head_rows, embedding_rows):
            head = Geometry(head_rows, np.pad(hints.ordinary, (0, max(0, len(head_rows) - len(embedding_rows)))))
        sides = [embedding, head] if head else [embedding]
        scale, head_only = _distances(embedding, head, hints)
        distances = scale.distances if scale else np.full(len(embedding_rows), np.nan, np.float32)
        nowhere = np.zeros(len(distances), np.bool_)
        measured = [side for side in sides if side.usable.any()]
        random = [fresh.beyond_chance(fresh.as_if_random(s, initializer_range), s.ordinary) for s in measured]
        # The first rule that holds names a row's state. An unread row of an untied embedding looks random too.
        rules = [
            (states.NOT_FINITE, _in_either([side.not_finite for side in sides])),
            (states.ZERO, _in_either([side.zero for side in sides])),
            (states.FRESH, _in_either([nowhere, *map(fresh.at_the_mean, measured)])),
            (states.UNTRAINED, distances < states.UNTRAINED_BELOW),
            (states.FRESH, _in_either([nowhere, *random])),
            (states.UNDERTRAINED, distances < states.UNDERTRAINED_BELOW),
        ]
    holds = np.stack([mask for _, mask in rules])
    first_rule, rows = holds.argmax(axis=0), []
    for token_id in np.flatnonzero(holds.any(axis=0)).tolist():
        state, distance = rules[first_rule[token_id]][0], float(distances[token_id])
        has_distance = state not in (states.NOT_FINITE, states.ZERO) and np.isfinite(distance)
        rows.append(RowState(token_id, state, round(distance, 4) if has_distance else None))
    return Estimate(rows, scale.reference if scale else None, head_only)
