"""The product's values for a brute-force table, and the pairs that they hold."""

import numpy as np

from duckrough.granulation.conflicts.conflict_list import list_conflicts
from duckrough.granulation.geometry.space import Space
from duckrough.granulation.geometry.tiles import make_tiles
from duckrough.granulation.scans.tile_scan import TileScan
from duckrough.runtime.workers import Workers
from duckrough.table.encoded import DecisionTable
from duckrough.table.target import Classes
from tests import naive
from tests.support import random_case


def brute_force(seed, size=450, **options):
    case = random_case(seed, sizes=[size])
    return naive.Table(case.columns, case.labels, **case.options | options)


def space_of(brute):
    values = np.array([brute.values[name] for name in brute.names])
    categorical = np.array([name not in brute.numeric for name in brute.names])
    classes, labels = np.unique(brute.labels, return_inverse=True)
    target = Classes(labels.astype(np.int32), list(classes))
    origins = np.fmin.reduce(values, axis=1)
    table = DecisionTable(
        brute.names, values, categorical, origins, target, brute.missing == "match"
    )
    return Space(table, brute.delta, brute.metric, Workers())


def numeric_space(values, labels, delta=0.15):
    names, flags = [f"c{index}" for index in range(len(values))], np.zeros(len(values), bool)
    target = Classes(labels.astype(np.int32), [str(label) for label in range(labels.max() + 1)])
    table = DecisionTable(names, values, flags, np.zeros(len(values)), target, False)
    return Space(table, delta, "euclidean", Workers())


def conflict_matrix(brute, attributes):
    return np.triu(brute.neighbors([brute.names[item] for item in attributes]) & ~brute.same)


def pair_matrix(parts, size):
    """How often each pair is listed."""
    matrix = np.zeros((size, size), int)
    for first, second, _, count in parts:
        ends = first[:count], second[:count]
        np.add.at(matrix, (np.minimum(*ends), np.maximum(*ends)), 1)
    return matrix


def scan_of(space, attributes, rounds=()):
    return TileScan(space, attributes, make_tiles(space, attributes), rounds=rounds)


def list_of(space, attributes):
    return list_conflicts(space, attributes)
