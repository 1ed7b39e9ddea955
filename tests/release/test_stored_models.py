"""Models that a release stored, and estimators that it pickled, keep their answers."""

import gzip
import pickle

import duckdb
import pytest

import duckrough
from duckrough.database.bridge import models as bridge
from duckrough.predict.stored import loading
from duckrough.runtime.parking import Parking
from tests.release import record, record_models

COMMIT = "59b03e4"


@pytest.fixture(scope="module")
def opened(tmp_path_factory):
    path = tmp_path_factory.mktemp("release") / "plant.duckdb"
    path.write_bytes(gzip.decompress((record.FOLDER / f"{COMMIT}.duckdb.gz").read_bytes()))
    with duckrough.connect(path, read_only=True) as con:
        yield con


def scoring(con, name):
    """The release gave a probability by its scorecard, or by its rules if it had none."""
    try:
        duckrough.to_sql(con, model=name, form="points")
    except duckdb.Error as error:
        assert "has the form 'neighbors' or 'rules', not 'points'" in str(error)
        return "rules"
    return "points"


def flat(value):
    """The cells of nested rows, so that `approx` reaches each number."""
    if isinstance(value, dict):
        return flat(list(value.items()))
    if isinstance(value, list | tuple):
        return [cell for item in value for cell in flat(item)]
    return [value]


@pytest.mark.parametrize("name", record_models.MODELS)
def test_a_stored_model_answers_as_it_did(opened, name):
    saved = opened.table(f"expected.{name}_answers")
    found = duckrough.apply(opened, f"expected.{name}_rows", name).select(*saved.columns)
    assert len(saved) == 40
    assert flat(found.fetchall()) == pytest.approx(flat(saved.fetchall()))


@pytest.mark.parametrize("name", record_models.MODELS)
def test_a_stored_models_sql_gives_what_it_did(opened, name):
    saved = opened.table(f"expected.{name}_sql").select("* EXCLUDE (object)")
    classes = saved.columns[1:]
    expressions = [
        duckrough.to_sql(opened, model=name, form="rules" if classes else "points"),
        *(
            duckrough.to_sql(opened, model=name, form=scoring(opened, name), probability_of=word)
            for word in classes
        ),
    ]
    columns = record_models.TYPED.get(name, "*")
    rows = f"SELECT {columns} FROM expected.{name}_rows"
    found = opened.sql(f"SELECT {', '.join(expressions)} FROM ({rows})")
    assert flat(found.fetchall()) == pytest.approx(flat(saved.fetchall()))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("name", record_models.ESTIMATORS)
def test_a_pickled_estimator_answers_as_it_did(name):
    packed = (record.FOLDER / f"{COMMIT}.pickles.gz").read_bytes()
    pickled, saved = pickle.loads(gzip.decompress(packed))[name]
    with duckdb.connect() as con:
        con.execute(record_models.CUSTOMERS)
        columns = record_models.ESTIMATORS[name][1]
        found = record_models.estimator_answers(con, pickle.loads(pickled), columns)
    assert flat({key: found[key] for key in saved}) == pytest.approx(flat(saved), nan_ok=True)


def test_a_writable_file_lists_its_models_as_neighbours_and_takes_new_ones(tmp_path):
    path = tmp_path / "plant.duckdb"
    path.write_bytes(gzip.decompress((record.FOLDER / f"{COMMIT}.duckdb.gz").read_bytes()))
    with duckrough.connect(path) as con:
        listed = con.sql("SELECT name, form, expression, len(scores) FROM rough.models").fetchall()
        assert set(listed) == {(name, "neighbors", None, 3) for name in record_models.MODELS}
        duckrough.fit(con, "t", "new")
        saved = con.table("expected.number_answers")
        found = duckrough.apply(con, "expected.number_rows", "number").select(*saved.columns)
        assert flat(found.fetchall()) == pytest.approx(flat(saved.fetchall()))
        effects = "rough_effects(model := 'number', form := 'points')"
        totals = f"SELECT DISTINCT sum(objects) FROM {effects} GROUP BY term"
        assert len(con.sql(totals).fetchall()) == 1


def test_the_sql_that_a_model_holds_for_its_dates_is_never_run(opened, monkeypatch):
    edited, migrated = [], loading.migrated

    def with_planted_sql(document, types):
        for pair in document["model"]["model"]["date_readers"]["pairs"]:
            pair[1] += " || error('this was run')"
            edited.append(pair)
        return migrated(document, types)

    monkeypatch.setattr(loading, "migrated", with_planted_sql)
    monkeypatch.setattr(bridge, "loaded", Parking())
    test_a_stored_model_answers_as_it_did(opened, "day_first")
    assert edited
