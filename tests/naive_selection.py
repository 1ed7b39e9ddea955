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


def nested_means(squared, observed, sample, radii, prior_weight):
    """[channel, object]: from the other objects of the sample."""
    serves = np.isin(np.arange(len(squared)), sample) & ~np.eye(len(squared), dtype=bool)
    estimates = observed[:, sample].mean(axis=1, keepdims=True)
    for radius in range(radii):
        near = (squared < 2.0**-radius) & serves
        estimates = (observed @ near.T + prior_weight * estimates) / (
            near.sum(axis=1) + prior_weight
        )
    return estimates


def error_slopes(coordinates, caps, labels, attributes):
    """[attribute], where every object has all objects at distance 0 for its nearest."""
    together = distances(coordinates, caps, attributes, "euclidean") == 0
    slopes = np.zeros(len(caps))
    for own, label in enumerate(labels):
        others = [other for other in np.flatnonzero(together[own]) if other != own]
        same = labels[others] == label
        gaps = np.minimum(np.abs(coordinates[:, others].T - coordinates[:, own]), caps)
        slopes += (1 - same.mean()) * (same.mean() - same) @ gaps / len(others)
    return slopes
