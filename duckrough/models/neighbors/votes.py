"""From the nearest objects of each class to probabilities.

The mean distance to a class, with ordered weights, is the complement of an object's membership in
the class's fuzzy-rough upper approximation (Cornelis et al.'s OWA model). A logistic model weighs
such means, over few and over many neighbours, against each other.
"""

from dataclasses import dataclass

import numpy as np

from duckrough.models.neighbors.nearest import NOBODY, Neighbors
from duckrough.models.neighbors.quadratic import bounded_minimum
from duckrough.runtime.arrays import Array
from duckrough.runtime.workers import Workers

PER_CLASS = 32
_SIZES = (1, 3, 8, PER_CLASS)
_SOFTNESS = 0.1
_RIDGE = 1.0
_MOST_STEPS = 50


def ordered_means(terms: Array, sizes: tuple[int, ...]) -> Array:
    """[..., size]: means of the first terms along the last axis, with linearly falling weights."""
    counts = np.array(sizes)
    sums = terms.cumsum(axis=-1).cumsum(axis=-1)[..., counts - 1]
    means: Array = sums / (counts * (counts + 1) / 2)
    return means


def class_signs(found: Neighbors, trends: Array) -> Array:
    """[object, class, kind]: signs that an object is of a class. Greater is likelier."""
    is_there = found.keys != NOBODY
    distances = np.where(is_there, found.distances, 0)
    # A class with too few objects is filled up with its farthest, and an empty one with any's.
    farthest = distances.max(axis=2, keepdims=True)
    farthest = np.where(is_there[..., :1], farthest, farthest.max(axis=1, keepdims=True))
    means = ordered_means(np.where(is_there, distances, farthest), _SIZES)
    # Where many objects are equal, all classes are at distance 0, and only their counts differ.
    last = found.of_any_class(PER_CLASS).keys[:, -1:, None]
    counts = ((found.keys <= last) & is_there).sum(axis=2)
    others = np.stack([np.log(counts + 0.5), 4 * trends], axis=2)
    signs: Array = np.concatenate([-means, -3 * np.log(means + _SOFTNESS), others], axis=2)
    signs -= signs.mean(axis=1, keepdims=True)
    return signs


def _log_softmax(scores: Array) -> Array:
    shifted: Array = scores - scores.max(axis=1, keepdims=True)
    shifted -= np.log(np.exp(shifted).sum(axis=1, keepdims=True))
    return shifted


@dataclass(frozen=True)
class Votes:
    factors: Array  # [kind of sign], none below 0
    biases: Array  # [class]

    @classmethod
    def fitted(cls, signs: Array, labels: Array, weights: Array, workers: Workers) -> "Votes":
        """By Newton's method, with a ridge, and with steps halved until the loss falls."""
        _, classes, kinds = signs.shape
        truth = labels[:, None] == np.arange(classes)

        def loss(point: Array) -> tuple[float, Array]:
            logs = _log_softmax(signs @ point[:kinds] + point[kinds:])
            return _RIDGE * point @ point / 2 - weights @ logs[truth], np.exp(logs)

        point = np.zeros(kinds + classes)
        lowest = np.where(np.arange(len(point)) < kinds, 0, -np.inf)
        current, chances = loss(point)
        for _ in range(_MOST_STEPS):
            workers.check()
            errors = (chances - truth) * weights[:, None]
            slope = np.append(errors.ravel() @ signs.reshape(-1, kinds), errors.sum(axis=0))
            slope += _RIDGE * point
            step = bounded_minimum(_curvature(signs, chances, weights), slope, lowest - point)
            if -slope @ step < 1e-6:
                break
            while (tried := loss(point + step))[0] > current:
                step /= 2
            point, (current, chances) = point + step, tried
        return cls(point[:kinds], point[kinds:])

    def __call__(self, signs: Array) -> Array:
        """The probabilities, as [object, class]."""
        chances: Array = np.exp(_log_softmax((signs * self.factors).sum(axis=2) + self.biases))
        return chances


def _curvature(signs: Array, chances: Array, weights: Array) -> Array:
    kinds, weighted = signs.shape[2], chances * weights[:, None]
    centred = signs - chances[:, None] @ signs
    scaled = centred * weighted[..., None]
    mixed = scaled.sum(axis=0)
    among_signs = scaled.reshape(-1, kinds).T @ centred.reshape(-1, kinds)
    among_classes = np.diag(weighted.sum(axis=0)) - weighted.T @ chances
    whole: Array = np.block([[among_signs, mixed.T], [mixed, among_classes]])
    return whole + _RIDGE * np.eye(len(whole))
