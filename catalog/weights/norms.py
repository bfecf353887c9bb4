"""Untrained rows of an embedding that is not also the head.

Such a row gets a gradient only when its token is read. Without one it keeps its random start, which weight decay
shrinks, while the other rows grow by what they learn. So untrained rows point anywhere, but are all equally short.
"""

from collections.abc import Sequence

import numpy as np

from catalog.weights.clumps import Candidates, Scale
from catalog.weights.geometry import Geometry

_LEAST_ROWS = 3
# Of a typical row's squared length.
_LONGEST_REFERENCE = 0.6
_DECAYED = 0.01
# If many ordinary rows are shorter than the reference, then length does not grow with training in this model.
_MOST_SHORTER = 0.01


def _scale_from(geometry: Geometry, reference: float, label: str) -> Scale | None:
    """What is learnt is nearly at right angles to the random start, so squared lengths add."""
    squares, margin = geometry.norms**2, reference * geometry.chance
    typical = geometry.typical(squares, reference + margin)
    if typical is None or reference + margin > _LONGEST_REFERENCE * typical:
        return None
    if np.mean(squares[geometry.ordinary] < reference - margin) > _MOST_SHORTER:
        return None
    learnt = np.maximum(np.abs(squares - reference) - margin, 0)
    return Scale((learnt / (typical - reference - margin)).astype(np.float32), label)


def norm_scale(geometry: Geometry, expected: Sequence[Candidates]) -> Scale | None:
    """Distances from the length of rows that are expected to be untrained, or from no length at all."""
    squares = geometry.norms**2
    for candidates in expected:
        own = squares[candidates.ids]
        if len(own) < _LEAST_ROWS:
            continue
        reference = float(np.median(own))
        alike = np.abs(own - reference) <= reference * geometry.chance
        if alike.mean() >= 0.5 and (scale := _scale_from(geometry, reference, candidates.label)):
            return scale
    # One short row proves nothing: the pad token's is often kept near zero on purpose.
    if np.sum(squares[geometry.usable] < _DECAYED * geometry.median(squares)) >= _LEAST_ROWS:
        return _scale_from(geometry, 0, "rows that have decayed to nothing")
    return None
