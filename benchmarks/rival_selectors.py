"""Well-known feature selectors. Each gives the columns from best to worst."""

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import f_classif, mutual_info_classif
from sklearn.preprocessing import minmax_scale

from duckrough.runtime.arrays import Array


def random_forest(values: Array, labels: Array) -> Array:
    forest = RandomForestClassifier(200, random_state=0, n_jobs=-1).fit(values, labels)
    return np.argsort(-forest.feature_importances_, kind="stable")


def mutual_information(values: Array, labels: Array) -> Array:
    return np.argsort(-mutual_info_classif(values, labels, random_state=0), kind="stable")


def mrmr(values: Array, labels: Array) -> Array:
    """Ding and Peng's form for numbers: the F statistic over the mean absolute correlation."""
    relevance = np.nan_to_num(f_classif(values, labels)[0])
    correlation = np.nan_to_num(np.abs(np.corrcoef(values.T)), nan=1.0).clip(0.001)
    order = [int(relevance.argmax())]
    while len(order) < len(relevance):
        quotient = relevance / correlation[order].mean(axis=0)
        quotient[order] = -1
        order.append(int(quotient.argmax()))
    return np.array(order)


def relieff(values: Array, labels: Array, neighbors: int = 10) -> Array:
    """Kononenko's ReliefF, with every object as a probe."""
    scaled = minmax_scale(values)
    distances = cdist(scaled, scaled, "cityblock")
    np.fill_diagonal(distances, np.inf)
    shares = np.bincount(labels) / len(labels)
    weights = np.zeros(values.shape[1])
    for label in np.flatnonzero(shares):
        members = np.flatnonzero(labels == label)
        count = max(min(neighbors, len(members) - 1), 1)
        nearest = members[np.argsort(distances[:, members], axis=1)[:, :count]]
        gaps = np.abs(scaled[:, None] - scaled[nearest]).mean(axis=1)
        weights += np.where(labels == label, -1, shares[label] / (1 - shares[labels])) @ gaps
    return np.argsort(-weights, kind="stable")


SELECTORS = {
    "random-forest importance": random_forest,
    "mutual information": mutual_information,
    "mRMR": mrmr,
    "ReliefF": relieff,
}
