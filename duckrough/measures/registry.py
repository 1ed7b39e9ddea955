"""The measures by name."""

from duckrough.granulation.geometry.space import Space
from duckrough.measures.base import Measure
from duckrough.measures.entropy import Correlation, Entropy
from duckrough.measures.fuzzy import Fuzzy
from duckrough.measures.per_object import Information
from duckrough.measures.positive_region import PositiveRegion
from duckrough.measures.verdicts import Dependency, Error
from duckrough.options import Options

MEASURE_TYPES: dict[str, type[Measure]] = {
    kind.name: kind for kind in (Entropy, Correlation, Dependency, Error, Fuzzy, Information)
}


def metric_of(options: Options) -> str:
    """The metric that the options' measure is defined on."""
    return MEASURE_TYPES[options.measure].metric or options.metric


def make_measure(space: Space, options: Options) -> Measure:
    kind = MEASURE_TYPES[options.measure]
    return (PositiveRegion if kind is Dependency and options.beta == 1 else kind)(space, options)
