"""From the nearest objects to the estimate of a number."""

from dataclasses import dataclass

import numpy as np

from duckrough.models.neighbors.nearest import NOBODY, Neighbors
from duckrough.models.neighbors.quadratic import bounded_minimum
from duckrough.models.neighbors.votes import ordered_means
from duckrough.runtime.arrays import Array

NEIGHBORS = 64
_SIZES = (1, 3, 8, 24, NEIGHBORS)
_SHARPNESSES = (1.0, 3.0)
_RIDGE = 0.3


def number_signs(found: Neighbors, trends: Array, numbers: Array, known_trends: Array) -> Array:
    """[object, kind]: estimates, each of which could stand alone. The numbers' mean is 0.

    Each mean of the neighbours' numbers comes twice: as it is, and moved along the trend from
    where those neighbours are to where the object is.
    """
    is_there = found.keys[:, 0] != NOBODY
    positions, distances = found.positions[:, 0], found.distances[:, 0]
    says = [np.exp(sharpness * (distances[:, :1] - distances)) for sharpness in _SHARPNESSES]
    plain = numbers[positions]
    signs = [trends]
    for cells in (plain, plain - known_trends[positions] + trends):
        cells = cells * is_there
        signs.append(ordered_means(cells, _SIZES))
        signs += [((cells * say).sum(axis=1) / say.sum(axis=1))[:, None] for say in says]
    return np.concatenate(signs, axis=1)


@dataclass(frozen=True)
class Blend:
    factors: Array  # [kind of sign], none below 0

    @classmethod
    def fitted(cls, signs: Array, numbers: Array) -> "Blend":
        kinds = signs.shape[1]
        curvature = signs.T @ signs + _RIDGE * np.eye(kinds)
        return cls(bounded_minimum(curvature, -numbers @ signs, np.zeros(kinds)))

    def __call__(self, signs: Array) -> Array:
        estimates: Array = (signs * self.factors).sum(axis=1)
        return estimates
