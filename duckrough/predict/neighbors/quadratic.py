"""Least squares with lower bounds."""

import numpy as np

from duckrough.runtime.arrays import Array

_MOST_STEPS = 100  # Each frees or binds one unknown. Only rounding could make them cycle.


def bounded_minimum(curvature: Array, slope: Array, least: Array) -> Array:
    """The x >= least that minimises x'Cx / 2 + slope'x, by Lawson and Hanson's method.

    0 must be within the bounds.
    """
    step, free = np.zeros(len(slope)), least < 0
    for _ in range(_MOST_STEPS):
        goal = np.where(free, 0, least)
        pull = slope + curvature @ goal
        goal[free] = np.linalg.solve(curvature[np.ix_(free, free)], -pull[free])
        blocked = np.flatnonzero(goal < least)
        if len(blocked):
            shares = (least - step)[blocked] / (goal - step)[blocked]
            step = np.maximum(step + shares.min() * (goal - step), least)
            free[blocked[shares.argmin()]] = False
            continue
        step, pull = goal, np.where(free, 0, slope + curvature @ goal)
        if pull.min() > -1e-9:
            break
        free[pull.argmin()] = True
    return step
