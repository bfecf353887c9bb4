"""The embedding and the head whose every row is to be judged. Unlike a check, this may not pass over a doubt."""

import logging
import re
from collections.abc import Callable, Sequence

import numpy as np

from catalog.assemble.members import Member
from catalog.errors import FormatError
from catalog.formats.claims import NetworkClaims, Tensor, WeightClaims
from catalog.weights.matrix import Matrix
from catalog.weights.rows import read_rows

log = logging.getLogger(__name__)

_COMPARED_ROWS = 4
# An embedding may have a few rows that the head lacks, as mllama's has.
_MOST_ROWS_APART = 0.05
_PREFERRED: tuple[Callable[[str], object], ...] = (
    # PEFT's trained copy, over the frozen original.
    lambda name: "modules_to_save" in name,
    # The model's own, over that of a layer which predicts further tokens.
    lambda name: not re.search(r"(^|\.)(layers\.\d+|mtp)\.", name),
    # An encoder-decoder's, over its aliases in both halves.
    lambda name: re.search(r"(^|\.)shared\.", name),
)


def _are_copies(a: Matrix, b: Matrix) -> bool:
    if (a.rows, a.width) != (b.rows, b.width):
        return False
    ids = range(a.rows // 2, min(a.rows, a.rows // 2 + _COMPARED_ROWS))
    return np.array_equal(read_rows(a, ids), read_rows(b, ids), equal_nan=True)


def _only(members: Sequence[Member], what: str, tensors: Callable[[WeightClaims], Sequence[Tensor]]) -> Matrix | None:
    found = [Matrix(m.file, *tensor) for m in members if m.file for tensor in tensors(m.claims.weights)]
    for is_preferred in _PREFERRED:
        found = [matrix for matrix in found if is_preferred(matrix.name)] or found
    for other in found[1:]:
        if not _are_copies(found[0], other):
            both = " and ".join(f"{m.name!r} in {m.file.name} ({m.rows:,} by {m.width:,})" for m in (found[0], other))
            raise FormatError(
                f"{other.file.origin}: two tensors could be the {what}, and they differ: {both}; "
                "give a folder with the weights of one model only"
            )
    return found[0] if found else None


def embedding_in(members: Sequence[Member]) -> Matrix | None:
    for member in members:
        if cause := member.claims.weights.unreadable:
            raise FormatError(f"{member.source.path}: {cause}")
    return _only(members, "token embedding", lambda weights: weights.embeddings)


def head_in(members: Sequence[Member], embedding: Matrix, network: NetworkClaims) -> Matrix | None:
    """None where loaders use the embedding in its place, or where it cannot be compared with that."""
    if network.tied and all(network.tied.values()):
        return None
    head = _only(members, "head", lambda weights: weights.heads)
    if head is None:
        return None
    if isinstance(head.dtype, str) and not head.float_type:
        obstacle = f"its type {head.dtype!r} cannot be read"
    elif abs(head.rows - embedding.rows) > _MOST_ROWS_APART * embedding.rows:
        obstacle = f"it has {head.rows:,} rows, and the embedding {embedding.rows:,}"
    else:
        return head
    log.info("%s: only the embedding is judged, and not %s, since %s", head.file.origin, head.name, obstacle)
    return None
