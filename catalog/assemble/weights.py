"""Which tensors are a model's embedding and head."""

import re
from collections.abc import Callable, Sequence

from catalog.assemble.members import Member
from catalog.checks.subject import Weights
from catalog.formats.claims import Tensor, WeightClaims
from catalog.weights.matrix import Matrix

_SHARD = re.compile(r".*-\d+-of-(\d{1,6})\.safetensors")


def _only(members: list[Member], tensors_of: Callable[[WeightClaims], Sequence[Tensor]]) -> Matrix | None:
    """The first such tensor, unless others have another shape."""
    found = [Matrix(m.file, *tensor) for m in members if m.file for tensor in tensors_of(m.claims.weights)]
    return found[0] if len({(matrix.rows, matrix.width) for matrix in found}) == 1 else None


def _lacks_head(members: list[Member]) -> bool:
    headers = {member.name: member.claims.weights for member in members if member.claims.format == "safetensors"}
    if any(weights.unreadable or weights.may_hold_head for weights in headers.values()):
        return False
    for member in members:
        if member.claims.format == "safetensors-index" and not member.claims.weights.unreadable:
            # An index can promise a head that its shard does not hold.
            return all(shard in headers for shard in member.claims.weights.head_shards)
    shard_counts = {int(found[1]) for name in headers if (found := _SHARD.fullmatch(name))}
    return "model.safetensors" in headers or shard_counts == {len(headers)}


def weights_of(members: list[Member]) -> Weights:
    embedding = _only(members, lambda weights: weights.embeddings)
    head = _only(members, lambda weights: weights.heads)
    return Weights(embedding, head, lacks_head=embedding is not None and _lacks_head(members))
