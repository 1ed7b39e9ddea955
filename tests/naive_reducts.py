"""All reducts by trying every subset, and both kinds of cuts as their papers state them."""

from fractions import Fraction
from itertools import combinations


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
