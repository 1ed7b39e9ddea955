"""The estimates of `rough_select`, by their definitions."""

import numpy as np


def distances(coordinates, caps, attributes, metric):
    """[object, other], squared. A NaN matches anything."""
    gaps = np.zeros((1 + len(attributes), *[coordinates.shape[1]] * 2))
    for gap, attribute in zip(gaps[1:], attributes, strict=True):
        apart = np.abs(np.subtract.outer(coordinates[attribute], coordinates[attribute]))
        gap[:] = np.minimum(np.nan_to_num(apart), caps[attribute])
    if metric == "euclidean":
        return (gaps**2).sum(axis=0)
    return (gaps.sum(axis=0) if metric == "manhattan" else gaps.max(axis=0)) ** 2


def nested_means(squared, observed, sample, radii, prior_weight, is_alike=None):
    """[channel, object]: from the objects of the sample that are not alike, or else the others."""
    serves = np.isin(np.arange(len(squared)), sample)
    serves = serves & ~(np.eye(len(squared), dtype=bool) if is_alike is None else is_alike)
    estimates = observed[:, sample].mean(axis=1, keepdims=True)
    if is_alike is not None:
        estimates = (observed @ serves.T + estimates) / (serves.sum(axis=1) + 1)
    for radius in range(radii):
        near = (squared < 2.0**-radius) & serves
        estimates = (observed @ near.T + prior_weight * estimates) / (
            near.sum(axis=1) + prior_weight
        )
    return estimates
