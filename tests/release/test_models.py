"""Models that were stored in format 3 keep their answers. The file has those as tables.

`python -m tests.release.test_models` writes it, which only a new format may need.
"""

import gzip
import tempfile
from pathlib import Path

import duckdb
import pytest

import duckrough
from tests.predict.test_stored import ODD, ROWS

SAVED = Path(__file__).with_name("models3.duckdb.gz")
MODELS = {"classes": {"key": "id"}, "number": {"decision": "bill"}}


def answers(con, name):
    wanted = {"probability_of": "left"} if name == "classes" else {}
    return f"""
        SELECT predicted, possible::VARCHAR, nearest::VARCHAR, warning, probability, estimate, low,
            high, ({duckrough.to_sql(con, model=name, **wanted)}) AS score
        FROM rough_apply('later', model := '{name}') POSITIONAL JOIN later"""


@pytest.mark.parametrize("name", MODELS)
def test_a_stored_model_answers_as_it_did(name, tmp_path):
    path = tmp_path / "models.duckdb"
    path.write_bytes(gzip.decompress(SAVED.read_bytes()))
    with duckrough.connect(path, read_only=True) as con:
        found, saved = con.sql(answers(con, name)).fetchall(), con.table(name).fetchall()
        assert len(saved) == 42
        assert found == [pytest.approx(row) for row in saved]
        assert not any(row["problem"] for row in duckrough.check(con, "later", name))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        with duckdb.connect(path := Path(folder) / "models.duckdb") as con:
            duckrough.register(con, store=False)
            con.execute(f"{ROWS} DELETE FROM later WHERE id >= 440; {ODD}")
            for name, options in MODELS.items():
                duckrough.fit(con, "t", name, **options)
                con.execute(f"CREATE TABLE {name} AS {answers(con, name)}")
            con.execute("DROP TABLE t")
        SAVED.write_bytes(gzip.compress(path.read_bytes(), mtime=0))
