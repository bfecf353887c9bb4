"""Rows that are still as a resize left them: at the mean of the old rows, or drawn at random."""

import math

import numpy as np

from catalog.weights.geometry import Geometry, Mask

_NEAR_MEAN = 0.05
_SIGMAS = 4
_MOST_BY_CHANCE = 1e-3


def at_the_mean(geometry: Geometry) -> Mask:
    distances = geometry.distance_to_mean
    near: Mask = distances < _NEAR_MEAN * np.median(distances[geometry.ordinary])
    # Where the mean is nearly zero, a row that has decayed lies near it too, though not in its direction.
    return near & geometry.usable & (geometry.cosine_to_mean > 0.9)


def as_if_random(geometry: Geometry, deviation: float) -> Mask:
    """Rows with the length of a draw from a normal distribution, and no more of the common direction than chance."""
    width = geometry.width
    as_long = np.abs(geometry.norms / (deviation * math.sqrt(width)) - 1) < _SIGMAS / math.sqrt(2 * width)
    unrelated = np.abs(geometry.cosine_to_mean) < _SIGMAS / math.sqrt(width)
    passing: Mask = as_long & unrelated & geometry.usable
    return passing


def beyond_chance(passing: Mask, ordinary: Mask) -> Mask:
    """Of the rows that look random, those that a resize explains better than luck does.

    In some models a share of the trained rows looks random too. A resize appends rows, so an unbroken run at the end
    counts once it is too long for luck. A reserved row elsewhere counts only if hardly any ordinary row passes.
    """
    failing = np.flatnonzero(~passing)
    tail = int(failing[-1]) + 1 if len(failing) else 0
    found = np.zeros_like(passing)
    old = passing[:tail][ordinary[:tail]]
    if not len(old):
        return found
    luck = float(old.mean())
    if luck < _MOST_BY_CHANCE:
        found |= passing & ~ordinary
    if luck < 0.5 and luck ** (len(passing) - tail) < _MOST_BY_CHANCE:
        found[tail:] = True
    return found
