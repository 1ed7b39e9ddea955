"""All reducts by trying every subset, and both kinds of cuts as their papers state them."""

import math
from collections import Counter
from fractions import Fraction
from itertools import combinations, pairwise


def all_reducts(table, measure="entropy", keep=(), costs=None):
    """(names, cost) of each, in the order promised. `table` is a `naive.Table`."""
    goal, found = table.goal(measure), []
    for size in range(len(table.names) + 1):
        for names in combinations(table.names, size):
            is_new = set(keep) <= set(names) and not any(set(old) < set(names) for old in found)
            if is_new and table.merit(measure, names) >= goal:
                found.append(names)

    def cost(names):
        return sum(Fraction(str((costs or {}).get(name, 1))) for name in names)

    return [(list(names), float(cost(names))) for names in sorted(found, key=cost)]


def _midpoints(cells):
    values = sorted({cell for cell in cells if cell is not None})
    return [(low + high) / 2 for low, high in pairwise(values)]


def _entropy(rows):
    shares = [count / len(rows) for count in Counter(label for _, label in rows).values()]
    return -math.fsum(share * math.log2(share) for share in shares)


def _classes(rows):
    return len({label for _, label in rows})


def mdl_cuts(cells, labels):
    rows = [row for row in zip(cells, labels, strict=True) if row[0] is not None]
    splits = [
        (cut, [row for row in rows if row[0] < cut], [row for row in rows if row[0] > cut])
        for cut in _midpoints(cells)
    ]
    if not splits:
        return []
    n = len(rows)
    entropies = [sum(len(side) / n * _entropy(side) for side in split[1:]) for split in splits]
    best = next(at for at, entropy in enumerate(entropies) if entropy < min(entropies) + 1e-10)
    cut, low, high = splits[best]
    delta = math.log2(3 ** _classes(rows) - 2) - (
        _classes(rows) * _entropy(rows)
        - _classes(low) * _entropy(low)
        - _classes(high) * _entropy(high)
    )
    if _entropy(rows) - entropies[best] <= (math.log2(n - 1) + delta) / n:
        return []
    return [*mdl_cuts(*zip(*low, strict=True)), cut, *mdl_cuts(*zip(*high, strict=True))]


def differ(first, second, missing):
    return first != second and (missing != "match" or None not in (first, second))


def unparted_pairs(columns, labels, missing):
    return {
        (x, y)
        for x, y in combinations(range(len(labels)), 2)
        if labels[x] != labels[y]
        and not any(differ(cells[x], cells[y], missing) for cells in columns.values())
    }


def discernibility_cuts(columns, numeric, labels, missing):
    uncut = {
        name: [None if cell is None else 0 for cell in cells] if name in numeric else cells
        for name, cells in columns.items()
    }
    left = unparted_pairs(uncut, labels, missing)
    parted = {
        (name, cut): {
            (x, y)
            for x, y in left
            if None not in (cells[x], cells[y]) and (cells[x] < cut) != (cells[y] < cut)
        }
        for name, cells in columns.items()
        if name in numeric
        for cut in _midpoints(cells)
    }
    chosen = []
    while any(pairs & left for pairs in parted.values()):
        chosen.append(max(parted, key=lambda key: len(parted[key] & left)))
        left -= parted[chosen[-1]]
    return {name: sorted(cut for own, cut in chosen if own == name) for name in numeric}
