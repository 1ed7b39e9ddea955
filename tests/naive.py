"""The definitions, by brute force on n x n matrices. It shares no code with the product."""

import math
from collections import Counter, defaultdict
from fractions import Fraction
from itertools import combinations

import numpy as np

LOWER_IS_BETTER = ("entropy", "error")
MEASURES = ("entropy", "correlation", "dependency", "error", "fuzzy", "information")


def is_missing(cell):
    return cell is None or (isinstance(cell, float) and not math.isfinite(cell))


class Table:
    """`columns` maps names to lists: text is categorical. `ranges` overrides the fitted ones."""

    def __init__(self, columns, labels, ranges=None, **options):
        self.delta = options.get("delta", 0.15)
        self.metric = options.get("metric", "euclidean")
        self.beta = options.get("beta", 1.0)
        self.missing = options.get("missing", "value")
        rows = [row for row, label in enumerate(labels) if label is not None]
        if ranges is None:
            columns = {
                name: cells
                for name, cells in columns.items()
                if self._varies([cells[row] for row in rows])
            }
        skips = any if self.missing == "drop" else all
        if columns:
            rows = [
                row
                for row in rows
                if not skips(is_missing(cells[row]) for cells in columns.values())
            ]
        self.rows, self.names, self.n = rows, list(columns), len(rows)
        self.labels = np.array([str(labels[row]) for row in rows])
        self.same = self.labels[:, None] == self.labels
        self.values, self.numeric = {}, []
        for name, cells in columns.items():
            self._encode(name, [cells[row] for row in rows], (ranges or {}).get(name), options)
        self.gaps = {name: self._gaps(name) for name in self.names}

    def copies(self):
        """Each numeric attribute that has the gaps of an earlier one, with that one."""
        found = {}
        for at, name in enumerate(self.numeric if self.n >= 20 else ()):
            slack = 1e-6 * (np.nanmax(self.values[name]) - np.nanmin(self.values[name]))
            for other in self.numeric[:at]:
                if np.allclose(self.gaps[name], self.gaps[other], 0, slack):
                    found.setdefault(name, other)
        return found

    def _varies(self, cells):
        present = {cell for cell in cells if not is_missing(cell)}
        has_gaps = any(is_missing(cell) for cell in cells)
        return len(present) > 1 or (len(present) == 1 and has_gaps and self.missing == "value")

    def _encode(self, name, cells, fitted, options):
        if any(isinstance(cell, str) for cell in cells):
            words = sorted({cell for cell in cells if cell is not None})
            self.values[name] = np.array(
                [np.nan if c is None else words.index(c) for c in cells], float
            )
            return
        values = np.array([np.nan if is_missing(cell) else cell for cell in cells], float)
        present = values[~np.isnan(values)]
        scale, bins = options.get("scale", "minmax"), options.get("bins")
        if name in options.get("radii", ()):
            low = fitted[0] if fitted else present.min()
            values = (values - low) / (options["radii"][name] / self.delta)
        elif scale == "minmax" and len(present):
            low, high = fitted or (present.min(), present.max())
            values = (values - low) / ((high - low) or 1)
        elif scale == "rank":
            ranks = [(present < v).sum() + ((present == v).sum() - 1) / 2 for v in values]
            values = np.where(np.isnan(values), np.nan, np.array(ranks) / max(len(present) - 1, 1))
        if bins:
            values = np.clip(np.floor(values * bins + 1e-9), 0, bins - 1)
        else:
            self.numeric.append(name)
        self.values[name] = values

    def _gaps(self, name):
        values = self.values[name]
        gaps = np.abs(values[:, None] - values)
        if name not in self.numeric:
            gaps = np.where(gaps > 0, np.inf, 0.0)
        absent = np.isnan(values)
        gaps[absent[:, None] | absent] = 0 if self.missing == "match" else np.inf
        gaps[absent[:, None] & absent] = 0
        return gaps

    def distances(self, names, metric=None):
        return _norm([self.gaps[name] for name in names], metric or self.metric, (self.n, self.n))

    def neighbors(self, names, metric=None):
        return self.distances(names, metric) <= self.delta * (1 + 1e-9)

    def counts(self, names, metric=None):
        near = self.neighbors(names, metric)
        return near.sum(axis=1), (near & self.same).sum(axis=1)

    def conflicts(self, names, metric=None):
        return int((self.neighbors(names, metric) & ~self.same).sum()) // 2

    def layers(self, names, origin=None):
        columns = [self.values[name] for name in names if name in self.numeric]
        if self.delta == 0:
            return [0] * self.n
        gaps = [
            np.nan_to_num(np.abs(c - (np.fmin.reduce(c) if origin is None else origin)))
            for c in columns
        ]
        keys = np.ceil(_norm(gaps, self.metric, (self.n,)) / (self.delta * (1 + 1e-6)))
        for column in columns if self.missing == "match" else []:
            keys[np.isnan(column)] = np.inf
        return [None if key > 1e8 else int(key) for key in keys]

    def nearest(self, names, among):
        """The capped Chebyshev distance from each object to those that `among` marks."""
        return np.where(among, self.distances(names, "chebyshev"), 1).min(axis=1).clip(max=1)

    def score(self, measure, names):
        """An exact fraction, except for `fuzzy` and `information`."""
        n = self.n
        if measure == "fuzzy":
            return math.fsum(self.nearest(names, ~self.same)) / n
        if measure == "correlation":
            related = int((self.neighbors(names, "chebyshev") | self.same).sum())
            return Fraction(n * n - related, max(n * n - n, 1))
        near = self.neighbors(names)
        total, own = near.sum(axis=1), (near & self.same).sum(axis=1)
        if measure == "entropy":
            return Fraction(int((total - own).sum()), max(n * n, 1))
        if measure == "dependency":
            return Fraction(int((own >= self.beta * total - 1e-9).sum()), max(n, 1))
        if measure == "error":
            wrong = np.zeros(n, bool)
            for label in set(self.labels):
                wrong |= (self.labels != label) & (near[:, self.labels == label].sum(axis=1) >= own)
            return Fraction(int(wrong.sum()), n)
        share = self.same.mean(axis=1)
        return math.fsum(np.log2((own - 1 + share) / (total * share))) / n

    def merit(self, measure, names):
        return self.score(measure, names) * (-1 if measure in LOWER_IS_BETTER else 1)

    def goal(self, measure, tolerance=0):
        full, empty = self.merit(measure, self.names), self.merit(measure, [])
        slack = 1e-13 if measure == "fuzzy" else 0
        return full - Fraction(str(tolerance)) * abs(full - empty) - slack

    def reduct(self, measure="entropy", tolerance=0, max_attributes=None, keep=(), prune=True, **_):
        goal, slack = self.goal(measure, tolerance), 1e-13 if measure == "fuzzy" else 0
        metric = "chebyshev" if measure in ("correlation", "fuzzy") else self.metric
        chosen = list(keep)
        while self.merit(measure, chosen) < goal:
            if len(chosen) == max_attributes:
                return chosen
            merits = {
                name: self.merit(measure, [*chosen, name])
                for name in self.names
                if name not in chosen
            }
            best = next(name for name in merits if merits[name] >= max(merits.values()) - slack)
            if merits[best] <= self.merit(measure, chosen) + slack:
                best = min(merits, key=lambda name: self.conflicts([*chosen, name], metric))
            chosen.append(best)
        for name in list(chosen) if prune else []:
            rest = [other for other in chosen if other != name]
            if name not in keep and self.merit(measure, rest) >= goal:
                chosen = rest
        return chosen


def _norm(gaps, metric, shape):
    total = np.zeros(shape)
    for gap in gaps:
        if metric == "chebyshev":
            total = np.maximum(total, gap)
        else:
            total += gap * gap if metric == "euclidean" else gap
    return np.sqrt(total) if metric == "euclidean" else total


def duplicates(rows, columns):
    """The rows that would have to go for these columns to be a key."""
    return len(rows) - len({tuple(row[column] for column in columns) for row in rows})


def exceptions(rows, columns, decision):
    """The rows that would have to go for these columns to determine another."""
    groups = defaultdict(Counter)
    for row in rows:
        groups[tuple(row[column] for column in columns)][row[decision]] += 1
    return len(rows) - sum(max(counts.values()) for counts in groups.values())


def minimal_sets(columns, faults, allowed, max_size=None):
    """Each minimal set that has at most so many faults, with its faults."""
    found = {}
    for size in range((max_size or len(columns)) + 1):
        for chosen in combinations(columns, size):
            if not any(set(known) <= set(chosen) for known in found) and faults(chosen) <= allowed:
                found[chosen] = faults(chosen)
    return found
