"""scikit-learn estimators. Needs the `sklearn` extra."""

from importlib.util import find_spec

from duckrough.errors import missing_extra

if find_spec("sklearn") is None:
    raise missing_extra("duckrough.sklearn", "sklearn")

from duckrough.sklearn.models import (
    RoughNeighborsClassifier,
    RoughNeighborsRegressor,
    RoughPointsClassifier,
    RoughPointsRegressor,
    RoughRuleClassifier,
)
from duckrough.sklearn.selector import RoughSelector

__all__ = [
    "RoughNeighborsClassifier",
    "RoughNeighborsRegressor",
    "RoughPointsClassifier",
    "RoughPointsRegressor",
    "RoughRuleClassifier",
    "RoughSelector",
]
