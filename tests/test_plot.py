"""Each chart shows the figures of the function behind it."""

import duckdb
import matplotlib
import pytest
from matplotlib import pyplot

import duckrough
from duckrough import plot
from duckrough.plot.budget import _label as set_label
from duckrough.plot.effects import _label
from tests.support import call, column, create_sensors

matplotlib.use("agg")


@pytest.fixture
def sensors(fresh):
    create_sensors(fresh)
    fresh.execute('ALTER TABLE t RENAME b TO "$b^$"')
    yield fresh
    for number in pyplot.get_fignums():
        pyplot.figure(number).canvas.draw()
    pyplot.close("all")


@pytest.mark.parametrize("function", ["reduct", "select"])
def test_steps(sensors, function):
    axes = plot.steps(sensors, "t", select=function == "select", delta=0.2)
    assert list(axes.lines[0].get_ydata()) == column(call(sensors, function, delta=0.2), "score")


def test_sweep(sensors):
    information, sizes = plot.sweep(sensors, "t", deltas=[0.3, 0.01]).figure.axes
    rows = call(sensors, "sweep", deltas=[0.01, 0.3])
    assert list(information.lines[0].get_ydata()) == column(rows, "information")
    assert list(sizes.lines[0].get_ydata()) == column(rows, "size")


def test_boundary(sensors):
    rings = plot.boundary(sensors, "t", "a", "$b^$").collections[-1].get_offsets()
    regions = column(call(sensors, "granules", attributes=["a", "$b^$"]), "region")
    points = sensors.sql('SELECT a, "$b^$" FROM t').fetchall()
    assert list(map(tuple, rings)) == [
        point for point, region in zip(points, regions, strict=True) if region == "boundary"
    ]


def test_history(sensors):
    duckrough.track(sensors, "t")
    sensors.execute("DELETE FROM t WHERE id = 1")
    axes = plot.history(sensors, "t")
    labels = [label.get_text().replace("\\", "") for label in axes.get_yticklabels()]
    assert labels == column(call(sensors, "current"), "attribute")
    spans = [
        [tuple(bar.get_extents().intervalx) for bar in bars.get_paths()]
        for bars in axes.collections
    ]
    assert spans == [[(0.5, 1.5), (1.5, 2.5)]] * len(labels)
    assert not axes.lines


def test_history_marks_alerts(sensors):
    duckrough.track(sensors, "t", method="select")
    sensors.execute("UPDATE t SET status = hash(id) % 2")
    axes = plot.history(sensors, "t")
    assert [(line.get_label(), line.get_xdata()[0]) for line in axes.lines] == [("alert", 2)]


def test_importance(sensors):
    bars, dots = plot.importance(sensors, "t", top=2, seed=1).figure.axes
    rows = call(sensors, "importance", seed=1)[:2]
    assert [bar.get_width() for bar in bars.patches] == column(rows, "importance")
    assert list(dots.lines[0].get_xdata()) == column(rows, "stability")
    labels = [label.get_text().replace("\\", "") for label in bars.get_yticklabels()]
    assert labels == column(rows, "attribute")
    with pytest.raises(duckrough.RoughError, match="at least 1"):
        plot.importance(sensors, "t", top=0)


def points_by_class(axes):
    return {dots.get_label(): dots.get_offsets() for dots in axes.collections[:-1]}


def test_boundary_of_a_view_with_other_rows_in_each_scan(sensors):
    sensors.execute("CREATE VIEW part AS FROM t USING SAMPLE 200")
    points = points_by_class(plot.boundary(sensors, "part", "a", "$b^$"))
    assert len(points["fault"]) + len(points["ok"]) == 200
    assert points["fault"].sum(axis=1).min() > 1 >= points["ok"].sum(axis=1).max()


def test_boundary_names_every_class_in_its_legend(sensors):
    sensors.execute("UPDATE t SET status = '_other' WHERE status = 'ok'")
    legend = plot.boundary(sensors, "t", "a", "$b^$").get_legend()
    assert [text.get_text() for text in legend.get_texts()] == ["_other", "fault", "boundary"]


def test_boundary_gives_numbers_in_text_a_numeric_axis(sensors):
    sensors.execute("UPDATE t SET a = NULL WHERE id = 7")
    clean = points_by_class(plot.boundary(sensors, "t", "a", "$b^$"))
    sensors.execute("ALTER TABLE t ALTER a TYPE VARCHAR USING coalesce(a::VARCHAR, '?')")
    as_text = points_by_class(plot.boundary(sensors, "t", "a", "$b^$"))
    assert as_text["ok"].tolist() == clean["ok"].tolist()


def test_boundary_suggests_the_nearest_column(sensors):
    with pytest.raises(duckdb.InvalidInputException, match="did you mean 'twin'"):
        plot.boundary(sensors, "t", "a", "twim")


def test_effects_tell_the_two_attributes_of_a_pair_apart():
    def label(condition):
        return _label({"attributes": ["plan", "plan cost"], "condition": condition})

    assert label('"plan cost" >= 3 AND "plan cost" < 7') == "any | >= 3, < 7"
    assert label("""(plan <> 'pro' OR plan IS NULL) AND "plan cost" < 3""") == "not pro | < 3"


def test_a_long_set_of_bundles_is_named_by_its_change():
    assert set_label(list("abc"), list("ab")) == "a, b, c"
    assert set_label(list("abde"), list("abc")) == "+ d, + e, − c"
