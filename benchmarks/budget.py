"""The warnings of rough_reduct, and rough_budget against a greedy search and against all subsets.

Run it as `python -m benchmarks.budget [part ...]`. Times are CPU seconds on one thread, except in
the part `scale`, so the other parts may run two at a time.
"""

import itertools
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from duckdb import DuckDBPyConnection

from benchmarks.data import available, load
from benchmarks.harness import heading, median_time, row, run_parts, statement, timed
from duckrough.options import Options
from duckrough.runtime.arrays import Array
from duckrough.runtime.workers import Workers
from duckrough.search.analysis import Analysis
from duckrough.search.warnings import NO_SIGN, reduct_warnings
from duckrough.table.source import Source

_WARNED = ["business/churn", "business/attrition", "business/credit", "credit_approval", "heart"]
_WARNED += ["horse_colic", "messidor", "segment", "thoracic", "wdbc", "wilt", "yeast"]
# The bundle of a column, from its place: the statistics of one measure, or one sensor's readings.
_BUNDLED: dict[str, Callable[[int], int]] = {
    "wdbc": lambda place: place % 10,
    "ionosphere": lambda place: place // 4,
    "sonar": lambda place: place // 6,
    "messidor": lambda place: place // 2,
    "numeric/grid_stability": lambda place: place % 4,
    "spambase": lambda place: place // 6,
}
_DECISIONS = ["cooler", "valve", "pump", "accumulator", "stable"]
_MOST_ROWS, _UNSEEN, _FOLDS = 3000, 0.3, 5
_PATTERN = "^([^_]+)_"


def _create(connection: DuckDBPyConnection, frame: pd.DataFrame, name: str = "t") -> None:
    connection.execute(f"DROP TABLE IF EXISTS {name}")
    connection.from_df(frame).create(name)


def _rows(connection: DuckDBPyConnection, function: str, **options: Any) -> list[dict[str, Any]]:
    return connection.sql(statement(function, **options)).to_arrow_table().to_pylist()


def _enough(rows: list[dict[str, Any]]) -> dict[str, Any]:
    return next(own for own in rows if own["enough"])


def _cpu_timed(work: Callable[[], Any]) -> tuple[float, Any]:
    started = time.process_time()
    result = work()
    return time.process_time() - started, result


def warnings(connection: DuckDBPyConnection) -> None:
    columns = ("Noise named", "Selected columns named", "Call ms", "Of that, the warnings")
    heading("Warnings on a reduct, with six planted columns", "Table", *columns)
    random, sums = np.random.default_rng(0), np.zeros(4, int)
    for name in available(_WARNED):
        frame = load(name).to_pandas()
        size, decision = len(frame), frame.columns[-1]
        _create(connection, frame)
        selected = {own["attribute"] for own in _rows(connection, "select")}
        noise = [*random.random((2, size)), *random.normal(size=(2, size))]
        noise += [random.lognormal(size=size), random.choice(list("abcdefgh"), size)]
        planted = {f"noise{at}": own for at, own in enumerate(noise)}
        _create(connection, frame.assign(**planted))
        seconds, found = median_time(lambda: _rows(connection, "reduct", decision=decision), 0.3)  # noqa: B023
        is_named = {own["attribute"]: NO_SIGN in (own["warning"] or "") for own in found}
        own = [[is_named[at] for at in is_named.keys() & side] for side in (planted, selected)]
        counts = [sum(own[0]), len(own[0]), sum(own[1]), len(own[1])]
        sums += counts
        added = _warning_seconds(connection, decision)
        row(name, "{} of {} | {} of {}".format(*counts), 1000 * seconds, 1000 * added)
    row("All", "{} of {} | {} of {}".format(*sums), "", "")


def _warning_seconds(connection: DuckDBPyConnection, decision: str) -> float:
    table = connection.table("t")
    source = Source.of(table.to_arrow_table().to_struct_array(), list(map(str, table.types)))
    with Workers() as workers:
        analysis = Analysis(source, Options(decision=decision), workers)
        chosen = analysis.reduct().attributes
        return median_time(lambda: reduct_warnings(analysis.table, chosen, workers), 0.1)[0]


@dataclass
class _Task:
    known: pd.DataFrame
    unseen: pd.DataFrame
    bundles: Mapping[str, list[str]]
    is_series: bool = False
    _fits: dict[tuple[str, frozenset[str]], tuple[float, Array]] = field(default_factory=dict)

    @classmethod
    def shuffled(cls, frame: pd.DataFrame, bundles: Mapping[str, list[str]]) -> "_Task":
        frame = frame.sample(frac=1, random_state=0)
        known = min(int(len(frame) * (1 - _UNSEEN)), _MOST_ROWS)
        return cls(frame[:known], frame[known:], bundles)

    @property
    def costs(self) -> dict[str, float]:
        prices = np.random.default_rng(0).integers(1, 6, len(self.bundles)).tolist()
        return dict(zip(self.bundles, prices, strict=True))

    def is_number(self, decision: str) -> bool:
        return bool(self.known[decision].nunique() > 20)

    def _splits(self) -> Iterator[tuple[Array, Array]]:
        """As rough_budget has them: stretches of the later half of a series, or else any rows."""
        places = np.arange(len(self.known))
        for tested in np.array_split(places[len(places) // 2 * self.is_series :], _FOLDS):
            yield (places[: tested[0]] if self.is_series else np.delete(places, tested)), tested

    def losses(self, decision: str, chosen: frozenset[str]) -> tuple[float, Array]:
        """The CPU seconds of LightGBM with its defaults, and each held-out row's squared error."""
        if (decision, chosen) not in self._fits:
            self._fits[decision, chosen] = _cpu_timed(lambda: self._losses(decision, chosen))
        return self._fits[decision, chosen]

    def _losses(self, decision: str, chosen: frozenset[str]) -> Array:
        from lightgbm import LGBMClassifier, LGBMRegressor

        names = [name for bundle in sorted(chosen) for name in self.bundles[bundle]]
        values, cells = self.known[names].to_numpy(float), self.known[decision].to_numpy()
        classes, is_number = np.unique(cells), self.is_number(decision)
        truth, losses = cells[:, None] if is_number else (cells[:, None] == classes) * 1.0, []
        for learned, tested in self._splits():
            answers = np.tile(truth[learned].mean(axis=0), (len(tested), 1))
            if names and len(np.unique(cells[learned])) > 1:
                model = (LGBMRegressor if is_number else LGBMClassifier)(n_jobs=1, verbose=-1)
                model.fit(values[learned], cells[learned])
                if is_number:
                    answers[:, 0] = model.predict(values[tested])
                else:
                    is_seen = np.isin(classes, model.classes_)
                    answers[:, is_seen] = model.predict_proba(values[tested])
            losses.append(np.square(answers - truth[tested]).sum(axis=1))
        return np.concatenate(losses)


def _greedy(task: _Task, decisions: Sequence[str]) -> tuple[float, frozenset[str]]:
    """Its CPU seconds, and its first set that is enough by the rule of rough_budget.

    It adds the bundle that gains most for its cost, until that gains under 0.5%.
    """
    seconds: dict[frozenset[str], float] = {}

    def losses(chosen: frozenset[str]) -> Array:
        found = [task.losses(decision, chosen) for decision in decisions]
        seconds[chosen] = sum(taken for taken, _ in found)
        return np.array([own for _, own in found])

    path, costs = [frozenset[str]()], task.costs
    baseline = losses(path[0]).mean(axis=1)
    while rest := [name for name in costs if name not in path[-1]]:
        last = losses(path[-1]).mean(axis=1)
        gains = {
            name: np.mean((last - losses(path[-1] | {name}).mean(axis=1)) / baseline)
            for name in rest
        }
        if not (worthwhile := [name for name in rest if gains[name] > 0.005]):
            break
        path.append(path[-1] | {max(worthwhile, key=lambda name: gains[name] / costs[name])})
    each = np.array([losses(own) for own in (*path, frozenset(costs))])  # [set, decision, row]
    behind = each - each[each.mean(axis=2).argmin(axis=0), np.arange(len(decisions))]
    errors = behind.std(axis=2) * ((1 + _FOLDS / (_FOLDS - 1)) / behind.shape[2]) ** 0.5
    slack = np.maximum(errors, 0.02 * behind[0].mean(axis=1))
    is_enough = [*(behind.mean(axis=2) <= slack).all(axis=1)[:-1], True]
    return sum(seconds.values()), [*path, frozenset(costs)][is_enough.index(True)]


def _true_score(connection: DuckDBPyConnection, task: _Task, decision: str, used: Any) -> float:
    """The accuracy or R² on the unseen rows, of a points model on some columns."""
    known, truth, is_number = task.known[decision], task.unseen[decision], task.is_number(decision)
    answers = np.full(len(truth), known.mean() if is_number else known.mode()[0])
    if used:
        options = {"attributes": used, "form": "points", "independent": not task.is_series}
        found = _rows(connection, "predict", decision=decision, new="unseen", **options)
        answers = np.array([own["estimate" if is_number else "predicted"] for own in found])
    if is_number:
        return float(1 - np.mean((answers - truth) ** 2) / truth.var(ddof=0))
    return float(np.mean(np.char.lower(answers.astype(str)) == truth.astype(str).str.lower()))


def _compare(connection: DuckDBPyConnection, name: str, task: _Task, decisions: list[str]) -> None:
    names = [own for members in task.bundles.values() for own in members]
    _create(connection, task.known[[*names, *decisions]])
    _create(connection, task.unseen, "unseen")
    options = {"bundles": task.bundles, "costs": task.costs, "independent": not task.is_series}
    seconds, rows = _cpu_timed(lambda: _rows(connection, "budget", decision=decisions, **options))
    own, (their_seconds, theirs) = _enough(rows), _greedy(task, decisions)
    their_names = [column for bundle in theirs for column in task.bundles[bundle]]
    truth, their_truth = (
        _true_score(connection, task, own["decision"], used)
        for used in (own["attributes"], their_names)
    )
    # Each search calls a set enough by its own best score, so their costs buy different things.
    error = (abs(their_truth * (1 - their_truth)) / len(task.unseen)) ** 0.5
    as_good = (
        found["cost"]
        for found in rows
        if _true_score(connection, task, own["decision"], found["attributes"])
        >= their_truth - error
    )
    costs = own["cost"], sum(task.costs[bundle] for bundle in theirs), next(as_good, "none")
    claimed = own["r2"] if own["accuracy"] is None else own["accuracy"]
    row(name, *costs, seconds, f"{their_seconds / seconds:.1f}x", claimed, truth, their_truth)


def _begin_comparing(connection: DuckDBPyConnection, title: str) -> None:
    connection.execute("SET threads = 1")
    for is_number in (False, True):  # To load the kernels.
        frame = _made(np.random.default_rng(0), 300)
        _create(connection, frame if is_number else frame.assign(y=(frame.y // 2).clip(-1, 1)))
        _rows(connection, "budget", decision="y", bundles=_PATTERN)
    columns = [
        "Cost",
        "Greedy's",
        "As good as that",
        "CPU s",
        "Faster",
        "Claimed",
        "True",
        "Greedy's",
    ]
    heading(f"{title}: the first set that is enough", "Table", *columns)


def tables(connection: DuckDBPyConnection) -> None:
    _begin_comparing(connection, "Tables with bundles at random prices")
    for name in available(list(_BUNDLED)):
        frame = load(name).to_pandas()
        bundles: dict[str, list[str]] = {}
        for place, column in enumerate(frame.columns[:-1]):
            bundles.setdefault(f"bundle{_BUNDLED[name](place)}", []).append(column)
        _compare(connection, name, _Task.shuffled(frame, bundles), [frame.columns[-1]])


def _hydraulic(connection: DuckDBPyConnection, is_series: bool) -> None:
    """Both searches learn from every third cycle, to keep the greedy one within minutes."""
    _begin_comparing(connection, f"The hydraulic rig, {'in order' if is_series else 'shuffled'}")
    for name in available(["sensors/hydraulic"]):
        frame = load(name).to_pandas()
        bundles: dict[str, list[str]] = {}
        for column in frame.columns.drop(_DECISIONS):
            bundles.setdefault(column.partition("_")[0], []).append(column)
        shuffled, known = _Task.shuffled(frame, bundles), int(len(frame) * (1 - _UNSEEN))
        task = _Task(shuffled.known[::3], shuffled.unseen, bundles)
        if is_series:
            task = _Task(frame[:known:3], frame[known:], bundles, is_series=True)
        for decisions in (*([own] for own in _DECISIONS), _DECISIONS):
            _compare(connection, ", ".join(decisions), task, decisions)


def _made(random: np.random.Generator, size: int, count: int = 8, width: int = 2) -> pd.DataFrame:
    """Each bundle reads one of a few causes, with an error of its own, and has idle columns."""
    causes = random.normal(size=(count // 2, size))
    columns = {}
    for bundle in range(count):
        cells = random.normal(size=(width, size))
        cells[0] = causes[bundle % len(causes)] + cells[0] * random.uniform(0.05, 0.6)
        columns |= {f"s{bundle}_{at}": own for at, own in enumerate(cells)}
    weights = random.uniform(0, 1.5, len(causes))
    return pd.DataFrame(columns | {"y": weights @ causes + random.normal(size=size) / 2})


def _least_squares(frame: pd.DataFrame, bundles: Sequence[str]) -> float:
    """The R² of the best model of these bundles, since in a made table that is linear."""
    values = frame[[f"{bundle}_0" for bundle in bundles]].assign(base=1).to_numpy()
    fitted = values @ np.linalg.solve(values.T @ values, values.T @ frame.y)
    return float(1 - np.var(frame.y - fitted) / np.var(frame.y))


def subsets(connection: DuckDBPyConnection) -> None:
    columns = ("Cost", "True R²", "Best at that cost", "Claimed", "Standard error")
    spares = ("With spare: claimed", "True, after the worst failure")
    heading("Made tables of 2,000 rows, against all subsets", "Bundles", *columns, *spares)
    for seed, count in enumerate((6, 8, 8, 10, 10, 10)):
        random = np.random.default_rng(seed)
        frame = _made(random, 12_000, count)
        _create(connection, frame[:2000])
        costs = {f"s{at}": int(random.integers(1, 6)) for at in range(count)}
        options, unseen = {"decision": "y", "bundles": _PATTERN, "costs": costs}, frame[2000:]
        own, spare = (
            _enough(_rows(connection, "budget", spare=has_spare, **options))
            for has_spare in (False, True)
        )
        sets = (own for size in range(count + 1) for own in itertools.combinations(costs, size))
        affordable = (
            chosen for chosen in sets if sum(map(costs.__getitem__, chosen)) <= own["cost"]
        )
        best = max(_least_squares(unseen, chosen) for chosen in affordable)
        left = itertools.combinations(spare["bundles"], len(spare["bundles"]) - 1)
        worst = min(_least_squares(unseen, chosen) for chosen in left)
        truth, error = _least_squares(unseen, own["bundles"]), own["standard_error"] * own["r2"]
        row(count, own["cost"], truth, best, own["r2"], error, spare["r2"], worst)


def nothing(connection: DuckDBPyConnection) -> None:
    heading("Where nothing predicts", "Rows", "The empty set is enough")
    random = np.random.default_rng(0)
    for kind, size in (("random", 200), ("random", 2000), ("random walks", 1000)):
        found = []
        for turn in range(10):
            cells = random.normal(size=(size, 13))
            frame = pd.DataFrame(cells if kind == "random" else cells.cumsum(axis=0))
            frame = frame.rename(columns=lambda at: f"s{at // 2}_{at}" if at < 12 else "y")
            _create(connection, frame.assign(y=frame.y > frame.y.median()) if turn % 2 else frame)
            found.append(_rows(connection, "budget", decision="y", bundles=_PATTERN)[0]["enough"])
        row(f"{size:,}, {kind}", f"{sum(found)} of {len(found)}")


def scale(connection: DuckDBPyConnection) -> None:
    heading("100,000 x 200 in 40 bundles", "Decision", "Seconds", "Sets", "Bundles that are enough")
    connection.execute("RESET threads")
    frame = _made(np.random.default_rng(0), 100_000, 40, 5)
    for name, own in (("A number", frame), ("Two classes", frame.assign(y=frame.y > 0))):
        for part in (own.iloc[:300, -11:], own):  # The first only loads the kernels.
            _create(connection, part)
            seconds, rows = timed(
                lambda: _rows(connection, "budget", decision="y", bundles=_PATTERN)
            )
        row(name, seconds, len(rows), len(_enough(rows)["bundles"]))


if __name__ == "__main__":
    run_parts(
        {
            "warnings": warnings,
            "tables": tables,
            "shuffled": lambda connection: _hydraulic(connection, is_series=False),
            "series": lambda connection: _hydraulic(connection, is_series=True),
            "subsets": subsets,
            "nothing": nothing,
            "scale": scale,
        }
    )
