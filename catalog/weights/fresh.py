"""Rows that are still as a resize left them: at the mean of the old rows, or drawn at random."""

import math

import numpy as np

from catalog.weights.geometry import Geometry, Mask

_NEAR_MEAN = 0.05
_ALONG_MEAN = 0.9
_SIGMAS = 4
_MOST_BY_CHANCE = 1e-3


def at_the_mean(geometry: Geometry) -> Mask:
    distances = geometry.distance_to_mean
    near: Mask = distances < _NEAR_MEAN * geometry.median(distances)
    # Where the mean is nearly zero, a row that has decayed lies near it too, though not in its direction.
    return near & geometry.usable & (geometry.cosine_to_mean > _ALONG_MEAN)


def _looks_random(geometry: Geometry, deviation: float) -> Mask:
    """Rows with the length of a draw from a normal distribution, and no more of the common direction than chance."""
    width = geometry.width
    as_long = np.abs(geometry.norms / (deviation * math.sqrt(width)) - 1) < _SIGMAS / math.sqrt(2 * width)
    unrelated = np.abs(geometry.cosine_to_mean) < _SIGMAS / math.sqrt(width)
    passing: Mask = as_long & unrelated & geometry.usable
    return passing


def random(geometry: Geometry, deviation: float) -> Mask:
    """Of the rows that look random, those that a resize explains better than luck does.

    In some models a share of the trained rows looks random too. A resize appends rows, so an unbroken run at the end
    counts once it is too long for luck. A reserved row elsewhere counts only if hardly any ordinary row passes.
    """
    passing, ordinary = _looks_random(geometry, deviation), geometry.ordinary
    failing = np.flatnonzero(~passing)
    tail = int(failing[-1]) + 1 if len(failing) else 0
    found = np.zeros_like(passing)
    old = passing[:tail][ordinary[:tail]]
    # Where most rows look random, the model has hardly been trained, and a resize leaves no mark.
    if not len(old) or (luck := float(old.mean())) > 0.5:
        return found
    if luck < _MOST_BY_CHANCE:
        found |= passing & ~ordinary
    if luck ** (len(passing) - tail) < _MOST_BY_CHANCE:
        found[tail:] = True
    return found
