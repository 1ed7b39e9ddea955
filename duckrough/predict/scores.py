"""How good the answers for held-out rows were."""

import numpy as np

from duckrough.predict.rows import Rows
from duckrough.runtime.arrays import Array, mid_ranks
from duckrough.table.target import Numbers

_LEAST_CHANCE = 1e-6  # A class that a fold never saw must not make the log loss infinite.

Scores = dict[str, float | None]


def class_scores(chances: Array, rows: Rows, fold_starts: Array) -> Scores:
    """From [row, class], with the rows in the order of their folds."""
    labels, counts = rows.target.labels, rows.counts
    is_right = chances.argmax(axis=1) == labels
    even = counts / rows.class_sizes[labels]
    weights = even if rows.fit.options.balanced else counts
    losses = -np.log(np.maximum(chances[np.arange(len(labels)), labels], _LEAST_CHANCE))
    # Each fold has a model of its own, so rows are only ranked within a fold.
    folds = zip(*(np.split(own, fold_starts) for own in (chances, labels, counts)), strict=True)
    areas = [area for fold in folds if (area := mean_auc(*fold)) is not None]
    return {
        "accuracy": float(np.average(is_right, weights=counts)),
        "balanced_accuracy": float(np.average(is_right, weights=even)),
        "log_loss": float(np.average(losses, weights=weights)),
        "standard_error": rows.blocks.mean(is_right, weights).error,
        "auc": float(np.mean(areas)) if areas else None,
    }


def mean_auc(chances: Array, labels: Array, weights: Array) -> float | None:
    """The chance that a row of a class ranks above another row, as a mean over the classes."""
    present, areas = np.unique(labels), []
    for label in present if len(present) > 2 or chances.shape[1] > 2 else present[1:]:
        places = np.unique(chances[:, label], return_inverse=True)[1]
        own, others = (
            np.bincount(places, weights * side) for side in (labels == label, labels != label)
        )
        if others.any():
            areas.append(own @ mid_ranks(others) / (own.sum() * others.sum()))
    return float(np.mean(areas)) if areas else None


def number_scores(estimates: Array, rows: Rows) -> Scores:
    assert isinstance(rows.target, Numbers)
    size = np.abs(rows.target.values).max() or 1.0  # Squares must not overflow.
    numbers, shares = rows.target.values / size, rows.counts / rows.counts.sum()
    errors, spreads = estimates / size - numbers, (numbers - shares @ numbers) ** 2
    scores: Scores = {"mae": float(shares @ np.abs(errors)) * float(size)}
    if not np.ptp(numbers):
        return scores
    unexplained = shares @ errors**2 / (shares @ spreads)
    pulls = (errors**2 - unexplained * spreads) / (shares @ spreads)  # The delta method.
    return scores | {
        "r2": 1 - unexplained,
        "standard_error": rows.blocks.mean(pulls, rows.counts).error,
    }
