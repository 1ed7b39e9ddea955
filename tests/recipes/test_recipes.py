"""The manual's recipes for other tools, each run from its text. `.ci/check-recipes` runs these."""

import os
import re
import runpy
import subprocess
import sys
import textwrap
from pathlib import Path

import duckdb
import pytest
from distributed import LocalCluster, get_client, get_task_stream

import duckrough
from tests.support import ROOT, attributes

MANUAL = "".join(page.read_text(encoding="utf-8") for page in sorted(ROOT.glob("docs/*.md")))
RECIPE = re.compile(r"(?s)<!-- needs ([^\n]*) -->\n```\w+\n(.*?)```")
SENSORS = (ROOT / "examples/sensors.sql").read_text()


def blocks(need):
    return [code for own, code in RECIPE.findall(MANUAL) if own == need]


@pytest.fixture
def reduct(fresh, tmp_path, monkeypatch):
    """The answer for `sensors` of a `plant.duckdb` that has never seen duckrough."""
    for name in ("DO_NOT_TRACK", "MARIMO_SERVER_SKIP_UPDATE_CHECK"):
        monkeypatch.setenv(name, "1")
    monkeypatch.chdir(tmp_path)
    with duckdb.connect("plant.duckdb") as plain:
        plain.execute(SENSORS)
    fresh.execute(SENSORS)
    names = attributes(fresh, "sensors")
    assert names
    return names


def test_each_recipe_has_a_test():
    assert {need for need, _ in RECIPE.findall(MANUAL)} == {
        "marimo",
        "sqlalchemy",
        "dbt",
        "a cluster",
    }


def test_marimo(reduct):
    cells = [f"@app.cell\ndef _():\n{textwrap.indent(code, '    ')}" for code in blocks("marimo")]
    Path("notebook.py").write_text("\n".join(["import marimo\napp = marimo.App()", *cells]))
    _, defined = runpy.run_path("notebook.py")["app"].run()
    assert list(defined["reduct"]["attribute"]) == reduct
    defined["con"].close()


def test_sqlalchemy(reduct, capsys):
    (code,) = blocks("sqlalchemy")
    exec(code, defined := {})
    assert capsys.readouterr().out == f"{reduct}\n"
    defined["engine"].dispose()


def test_dbt(reduct):
    plugin, profiles, model = blocks("dbt")
    Path("models").mkdir()
    files = {
        "rough_plugin.py": plugin,
        "profiles.yml": profiles,
        "dbt_project.yml": "name: plant\nprofile: plant\n",
        "models/readings.sql": "SELECT * FROM sensors",
        "models/kept.sql": model,
    }
    for name, text in files.items():
        Path(name).write_text(text)
    dbt = Path(sys.executable).with_name("dbt")
    command = [dbt, "run", "--profiles-dir", os.curdir, "--no-send-anonymous-usage-stats"]
    subprocess.run(command, check=True)
    with duckdb.connect("plant.duckdb") as plain:
        rows = plain.sql("SELECT attribute FROM kept ORDER BY step").fetchall()
    assert [name for (name,) in rows] == reduct


def test_dask(reduct, fresh):
    code = "".join(blocks("a cluster"))
    with LocalCluster(
        n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        code, addresses = re.subn(r"tcp://[\w.:-]+", cluster.scheduler_address, code)
        assert addresses == 1
        exec(code, {"con": fresh, "duckrough": duckrough})
        with get_client(), get_task_stream() as tasks:
            assert attributes(fresh, "sensors") == reduct
    assert tasks.data
