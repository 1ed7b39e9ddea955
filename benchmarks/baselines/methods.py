"""The methods. They share one greedy search, and differ in how they score a set of attributes."""

import math
import os
import time
from concurrent.futures import ThreadPoolExecutor
from typing import ClassVar

import numpy as np
from scipy.spatial import cKDTree

from benchmarks.baselines import kernels
from benchmarks.data import Prepared
from duckrough.runtime.arrays import Array


class Baseline:
    """`options` make `rough_reduct` answer the same question. Higher merits are better."""

    options: ClassVar[dict[str, object]]
    chebyshev = needs_class_order = False
    slack = 0.0

    def __init__(self, table: Prepared, delta: float = 0.15, seconds: float = math.inf) -> None:
        order = np.argsort(table.labels, kind="stable") if self.needs_class_order else slice(None)
        self.names, self.delta, self.limit = table.names, delta, delta * (1 + 1e-9)
        self.values, self.labels = np.ascontiguousarray(table.values[:, order]), table.labels[order]
        self.starts = np.concatenate([[0], np.cumsum(np.bincount(self.labels))])
        self.distances = 0  # How many it has computed.
        self._deadline = time.perf_counter() + seconds

    def merit(self, attributes: list[int]) -> float:
        raise NotImplementedError

    def merits(self, chosen: list[int], candidates: list[int]) -> list[float]:
        return [self._timely_merit([*chosen, candidate]) for candidate in candidates]

    def accept(self, chosen: list[int]) -> None:
        """The search has added an attribute."""

    def run(self) -> list[str]:
        """Raises TimeoutError once its seconds are up."""
        everything = list(range(len(self.names)))
        goal, chosen, merit = self.merit(everything) - self.slack, [], self.merit([])
        while merit < goal:
            candidates = [attribute for attribute in everything if attribute not in chosen]
            merits = self.merits(chosen, candidates)
            best = next(
                index for index, found in enumerate(merits) if found >= max(merits) - self.slack
            )
            # Most papers give up here. Going on as duckrough does makes the answers comparable.
            if merits[best] <= merit + self.slack:
                best = int(np.argmin([self.conflicts([*chosen, item]) for item in candidates]))
            chosen, merit = [*chosen, candidates[best]], merits[best]
            self.accept(chosen)
        for attribute in chosen if self.options["prune"] else []:
            rest = [other for other in chosen if other != attribute]
            chosen = rest if self._timely_merit(rest) >= goal else chosen
        return [self.names[attribute] for attribute in chosen]

    def layer_order(self, values: Array) -> tuple[Array, Array]:
        """The objects in order of layer, and their layers."""
        norms = values.max(axis=0, initial=0) if self.chebyshev else np.linalg.norm(values, axis=0)
        layers = np.ceil(norms / (self.delta * (1 + 1e-6) or np.inf))
        order = np.argsort(layers, kind="stable")
        return order, layers[order]

    def conflicts(self, attributes: list[int]) -> int:
        if not attributes:
            return (len(self.labels) ** 2 - int((np.diff(self.starts) ** 2).sum())) // 2
        order, layers = self.layer_order(self.values[attributes])
        ends = np.searchsorted(layers, layers + 1, "right")
        self.distances += int((ends - np.arange(1, len(ends) + 1)).sum())
        values = self.values[attributes].take(order, axis=1)
        return kernels.layered_conflicts(
            values, self.labels[order], ends, self.limit, self.chebyshev
        )

    def _timely_merit(self, attributes: list[int]) -> float:
        if time.perf_counter() > self._deadline:
            raise TimeoutError
        return self.merit(attributes)


class ARNGCE(Baseline):
    """One scan of adjacent layers for each candidate, over unordered pairs."""

    options: ClassVar = {"measure": "entropy", "prune": False}

    def merit(self, attributes: list[int]) -> float:
        return -self.conflicts(attributes)


class Threaded(Baseline):
    """Where one evaluation is sequential, the candidates share the cores."""

    def merits(self, chosen: list[int], candidates: list[int]) -> list[float]:
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            return list(pool.map(lambda item: self._timely_merit([*chosen, item]), candidates))


class KDTree(Threaded):
    """ARNGCE's search on SciPy's cKDTree."""

    options = ARNGCE.options

    def merit(self, attributes: list[int]) -> float:
        if not attributes:
            return -self.conflicts([])
        rows = self.values[attributes].T
        pairs = (
            (rows[self.labels == label], rows[self.labels > label])
            for label in range(self.labels.max())
        )
        return -sum(
            cKDTree(own).count_neighbors(cKDTree(later), self.limit) for own, later in pairs
        )


class F2HARNRS(Threaded):
    """Retests only the objects that are not yet positive, each until its first conflict."""

    options: ClassVar = {"measure": "dependency", "prune": False}

    def run(self) -> list[str]:
        self._undecided, self._found, self._computed = np.arange(len(self.labels)), {}, []
        names = super().run()
        self.distances += sum(self._computed)
        return names

    def spans(self, values: Array) -> tuple[Array, Array]:
        """An order of the objects, and for each the runs of that order in which it looks."""
        size = values.shape[1]
        return np.arange(size), np.tile([[0, size]], (size, 1, 1))

    def merit(self, attributes: list[int]) -> float:
        if not attributes:
            return 0
        order, spans = self.spans(self.values[np.ix_(attributes, self._undecided)])
        objects = self._undecided[order]
        rows = np.ascontiguousarray(self.values[np.ix_(attributes, objects)].T)
        is_easi = isinstance(self, EasiFFRA)
        in_boundary, computed = kernels.find_boundary(
            rows, self.labels[objects], spans, self.limit, is_easi
        )
        self._computed.append(computed)
        self._found[attributes[-1]] = objects[in_boundary]
        return len(self.labels) - int(in_boundary.sum())

    def accept(self, chosen: list[int]) -> None:
        self._undecided = np.sort(self._found[chosen[-1]])


class FHARA(F2HARNRS):
    """Looks only in the previous, the own and the next layer."""

    shifts = (-1, 0, 1)

    def spans(self, values: Array) -> tuple[Array, Array]:
        order, layers = self.layer_order(values)
        wanted = layers[:, None] + self.shifts
        return order, np.stack(
            [np.searchsorted(layers, wanted, side) for side in ("left", "right")], axis=2
        )


class EasiFFRA(FHARA):
    """Own layer first, no pairs of one class, and a conflict settles both of its objects."""

    shifts = (0, -1, 1)


class NRMAR(Baseline):
    """A bit matrix for each attribute's relation, combined with AND."""

    options: ClassVar = {"measure": "correlation", "prune": False}
    chebyshev = True

    def run(self) -> list[str]:
        built = [kernels.relation_matrix(values, self.limit) for values in self.values]
        self._relations = [matrix for matrix, _ in built]
        self.distances += sum(computed for _, computed in built)
        self._chosen = 0
        self._enemies = ~kernels.relation_matrix(self.labels.astype(float), 0.0)[0]
        self._enemies &= kernels.relation_matrix(np.zeros(len(self.labels)), 0.0)[0]
        return super().run()

    def merit(self, attributes: list[int]) -> float:
        related = self._enemies
        for attribute in attributes[self._chosen :]:
            related = related & self._relations[attribute]
        return -int(np.bitwise_count(related).sum())

    def accept(self, chosen: list[int]) -> None:
        self._enemies &= self._relations[chosen[-1]]
        self._chosen = len(chosen)


class NDEM(Baseline):
    """Each object's neighbours vote on its class."""

    options: ClassVar = {"measure": "error", "prune": False}
    needs_class_order = True

    def merit(self, attributes: list[int]) -> float:
        self.distances += len(self.labels) ** 2 * bool(attributes)
        return -kernels.decision_errors(
            self.values[attributes], self.labels, self.starts, self.limit
        )


class CAR(Baseline):
    """Each object's distance to every object of another class."""

    options: ClassVar = {"measure": "fuzzy", "prune": True}
    needs_class_order = chebyshev = True
    slack = 1e-13

    def merit(self, attributes: list[int]) -> float:
        if not attributes:
            return 0
        self.distances += 2 * self.conflicts([])
        return math.fsum(
            kernels.nearest_enemies(self.values[attributes], self.labels, self.starts)
        ) / len(self.labels)
