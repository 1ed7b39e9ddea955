"""From the nearest objects of each class to probabilities.

The mean distance to a class, with ordered weights, is the complement of an object's membership in
the class's fuzzy-rough upper approximation (Cornelis et al.'s OWA model). A logistic model weighs
such means, over few and over many neighbours, against each other.

Among many classes, only those of an object's nearest neighbours are told apart by distance.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from duckrough.predict.neighbors.nearest import NOBODY, Neighbors
from duckrough.predict.neighbors.quadratic import bounded_minimum
from duckrough.runtime.arrays import Array
from duckrough.runtime.workers import Workers

# Stored models have a factor for each feature, so a change to the next five changes their answers.
PER_CLASS = 32
MOST_CLASSES = 26  # Up to so many, each is searched for its nearest objects.
OF_ANY_CLASS = 3 * PER_CLASS
_SIZES = (1, 3, 8, PER_CLASS)  # Of the means.
_SOFTNESS = 0.1  # It keeps the logarithm of a distance of 0 finite.
_RIDGE = 1.0  # It keeps the factors finite where the classes are told without error.
_MOST_STEPS = 50  # Newton's method needs about ten.


def ordered_means(terms: Array, sizes: tuple[int, ...]) -> Array:
    """[..., size]: means of the first terms along the last axis, with linearly falling weights."""
    counts = np.array(sizes)
    sums = terms.cumsum(axis=-1).cumsum(axis=-1)[..., counts - 1]
    means: Array = sums / (counts * (counts + 1) / 2)
    return means


def class_features(found: Neighbors, trends: Array) -> Array:
    """[object, class, kind]: the greater a feature, the likelier the class."""
    is_there = found.keys != NOBODY
    distances = np.where(is_there, found.distances, 0)
    # A class with too few objects is filled up with its farthest, and an empty one with any's.
    farthest = distances.max(axis=2, keepdims=True)
    farthest = np.where(is_there[..., :1], farthest, farthest.max(axis=1, keepdims=True))
    means = ordered_means(np.where(is_there, distances, farthest), _SIZES)
    # Where many objects are equal, all classes are at distance 0, and only their counts differ.
    last = found.of_any_class(PER_CLASS).keys[:, -1:, None]
    counts = ((found.keys <= last) & is_there).sum(axis=2)
    features: Array = np.concatenate([_nearness(means, counts), trends[..., None]], axis=2)
    features -= features.mean(axis=1, keepdims=True)
    return features


def _nearness(means: Array, counts: Array) -> Array:
    kinds = [-means, -3 * np.log(means + _SOFTNESS), np.log(counts + 0.5)[..., None]]
    return np.concatenate(kinds, axis=2)


class NearClasses(NamedTuple):
    """Features of many classes. Those nearest an object get a slot each, and the rest the last."""

    nearness: Array  # [object, slot, kind]
    slots: Array  # [object, class]
    trends: Array  # [object, class]

    @classmethod
    def of(cls, found: Neighbors, labels: Array, trends: Array) -> "NearClasses":
        """From neighbours of any class."""
        is_there, classes = found.keys[:, 0] != NOBODY, labels[found.positions[:, 0]]
        size, count = classes.shape
        rows, taken = np.arange(size), np.zeros(size, np.int8)
        slots = np.full(trends.shape, MOST_CLASSES, np.int8)
        counts = np.zeros((size, MOST_CLASSES + 1), np.int64)
        # Whoever was not found is at least as far away as the last who was.
        ranks = np.full((*counts.shape, count), count - 1, np.int16)
        for rank, label in enumerate(classes.T):
            is_new = (slots[rows, label] == MOST_CLASSES) & (taken < MOST_CLASSES)
            slots[rows[is_new], label[is_new]] = taken[is_new]
            taken += is_new
            slot = slots[rows, label]
            listed = rows[is_there[:, rank] & (slot < MOST_CLASSES)]
            at = listed, slot[listed]
            ranks[*at, counts[at]] = rank
            counts[at] += 1
        distances = np.maximum.accumulate(np.where(is_there, found.distances[:, 0], 0), axis=1)
        ranks = ranks[..., :PER_CLASS]
        means = distances[rows[:, None, None], ranks] @ ordered_means(np.eye(PER_CLASS), _SIZES)
        votes = (ranks < PER_CLASS).sum(axis=2)
        return cls(_nearness(means, votes), slots, trends)

    def by_class(self, by_slot: Array) -> Array:
        spread: Array = by_slot[np.arange(len(by_slot))[:, None], self.slots]
        return spread

    def scores(self, factors: Array) -> Array:
        scores: Array = self.by_class(self.nearness @ factors[:-1]) + self.trends * factors[-1]
        return scores


def in_full(features: Array | NearClasses) -> Array:
    """[object, class, kind]"""
    if isinstance(features, NearClasses):
        return np.concatenate(
            [features.by_class(features.nearness), features.trends[..., None]], axis=2
        )
    return features


def _log_softmax(scores: Array) -> Array:
    shifted: Array = scores - scores.max(axis=1, keepdims=True)
    shifted -= np.log(np.exp(shifted).sum(axis=1, keepdims=True))
    return shifted


@dataclass(frozen=True)
class Votes:
    """A conditional logit model: all classes share the factors of their features."""

    factors: Array  # [feature], none below 0
    biases: Array  # [class]

    @classmethod
    def fitted(cls, features: Array, labels: Array, weights: Array, workers: Workers) -> "Votes":
        """By Newton's method, with a ridge, and with steps halved until the loss falls."""
        _, classes, kinds = features.shape
        truth = labels[:, None] == np.arange(classes)

        def loss(point: Array) -> tuple[float, Array]:
            logs = _log_softmax(features @ point[:kinds] + point[kinds:])
            return _RIDGE * point @ point / 2 - weights @ logs[truth], np.exp(logs)

        point = np.zeros(kinds + classes)
        lowest = np.where(np.arange(len(point)) < kinds, 0, -np.inf)
        current, chances = loss(point)
        for _ in range(_MOST_STEPS):
            workers.check()
            errors = (chances - truth) * weights[:, None]
            slope = np.append(errors.ravel() @ features.reshape(-1, kinds), errors.sum(axis=0))
            slope += _RIDGE * point
            step = bounded_minimum(_curvature(features, chances, weights), slope, lowest - point)
            if -slope @ step < 1e-6:
                break
            while (tried := loss(point + step))[0] > current:
                step /= 2
            point, (current, chances) = point + step, tried
        return cls(point[:kinds], point[kinds:])

    def __call__(self, features: Array | NearClasses) -> Array:
        """The probabilities, as [object, class]."""
        if isinstance(features, NearClasses):
            scores = features.scores(self.factors)
        else:
            scores = (features * self.factors).sum(axis=2)
        chances: Array = np.exp(_log_softmax(scores + self.biases))
        return chances


def _curvature(features: Array, chances: Array, weights: Array) -> Array:
    kinds, weighted = features.shape[2], chances * weights[:, None]
    centred = features - chances[:, None] @ features
    scaled = centred * weighted[..., None]
    mixed = scaled.sum(axis=0)
    among_features = scaled.reshape(-1, kinds).T @ centred.reshape(-1, kinds)
    among_classes = np.diag(weighted.sum(axis=0)) - weighted.T @ chances
    whole: Array = np.block([[among_features, mixed.T], [mixed, among_classes]])
    return whole + _RIDGE * np.eye(len(whole))
