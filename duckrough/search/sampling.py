"""The search on samples (after Zhang et al.'s RAR)."""

from collections.abc import Sequence

import numpy as np

from duckrough.options import Options
from duckrough.runtime.arrays import Array
from duckrough.runtime.workers import Workers
from duckrough.search.greedy import Problem, Reduct, describe, exact_reduct, prune
from duckrough.table.encoded import DecisionTable


class Sampler:
    """Draws stratified samples from a pool. `class_sizes` are those of the whole source."""

    def __init__(self, pool: DecisionTable, class_sizes: Array, seed: int) -> None:
        self.pool, self.class_sizes = pool, class_sizes
        self._members = np.split(
            np.argsort(pool.labels, kind="stable"), np.cumsum(pool.class_sizes)[:-1]
        )
        self._random = np.random.default_rng(seed)

    def quotas(self, size: int) -> Array:
        """Objects per class: in proportion, by largest remainder, and at least one."""
        ideal = size * self.class_sizes / self.class_sizes.sum()
        quotas: Array = np.maximum(ideal.astype(np.int64), 1)
        quotas[np.argsort(quotas - ideal, kind="stable")[: max(size - quotas.sum(), 0)]] += 1
        while quotas.sum() > size and quotas.max() > 1:
            quotas[quotas.argmax()] -= 1
        return quotas

    def draw(self, quotas: Array) -> DecisionTable:
        drawn = [
            self._random.choice(members, min(quota, len(members)), replace=False)
            for members, quota in zip(self._members, quotas, strict=True)
        ]
        return self.pool.take(np.sort(np.concatenate(drawn)))


def find_reduct(
    table: DecisionTable,
    class_sizes: Array,
    options: Options,
    keep: Sequence[int],
    workers: Workers,
) -> Reduct:
    if options.sample is None or options.sample >= table.size:
        return exact_reduct(Problem(table, options, workers), keep)
    sampler = Sampler(table, class_sizes, options.seed)
    quotas = sampler.quotas(options.sample)
    chosen = list(keep)
    latest: list[Problem] = []
    while len(latest) < options.patience:
        latest.append(Problem(sampler.draw(quotas), options, workers))
        if len(chosen) == options.max_attributes:
            continue
        attribute = latest[-1].next_attribute(chosen)
        if attribute is not None:
            chosen.append(attribute)
            latest.clear()
    return describe(latest, prune(latest, chosen, keep))
