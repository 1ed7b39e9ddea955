"""Runs the code in the manual. With UPDATE_DOCS set, rewrites the results that it prints."""

import os
import re

import matplotlib
import nbformat
import pytest
from nbclient import NotebookClient

import duckrough
from duckrough.cli.output import write_rows
from duckrough.database.functions import PUBLIC_FUNCTIONS
from duckrough.database.macros import sql_value
from duckrough.options import OPTIONS
from tests.support import ROOT, create_sensors

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"(?s)(<!-- needs [^\n]*\n)?```(sql|python)\n(.*?)```\n(```text\n.*?```\n)?")


def check_or_update(page, text):
    if os.environ.get("UPDATE_DOCS"):
        page.write_text(text, encoding="utf-8")
    assert page.read_text(encoding="utf-8") == text


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples(page, fresh, tmp_path, monkeypatch, capsys):
    matplotlib.use("agg")
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    fresh.execute((ROOT / "examples/sensors.sql").read_text())

    def run(block):
        needs_more, language, code, printed = block.groups()
        if language == "python":
            program = compile(code, page.name, "exec")
            if not needs_more:
                exec(program, {"con": fresh, "duckrough": duckrough})
        elif printed:
            capsys.readouterr()
            write_rows(fresh.sql(code), "table")
            return f"```sql\n{code}```\n```text\n{capsys.readouterr().out}```\n"
        else:
            fresh.execute(code).fetchall()
        return block[0]

    check_or_update(page, BLOCK.sub(run, page.read_text(encoding="utf-8")))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for target, anchor in re.findall(
        r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")
    ):
        path = page.parent / target if target else page
        assert path.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", path.read_text(encoding="utf-8"))
            assert anchor in [
                re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings
            ]


def test_reference_follows_the_declarations():
    def code(names):
        return ", ".join(f"`{name}`" for name in names)

    common = list(PUBLIC_FUNCTIONS["columns"].options)[:7]
    functions = [
        f"The *table options* are {code(common)}.",
        "",
        "| Function | Gives or does | Columns | Options |",
        "|---|---|---|---|",
    ]
    for function in PUBLIC_FUNCTIONS.values():
        options = code(function.options) or "None"
        options = options.replace(code(common), "Table options")
        functions.append(
            f"| `{function.sql_name}` | {function.summary} | "
            f"{code(function.columns.names)} | {options} |"
        )
    options = ["| Option | Default | Meaning | Takes |", "|---|---|---|---|"]
    options += [
        f"| `{name}` | `{sql_value(item.default)}` | {item.help} | {item.kind.expected} |"
        for name, item in OPTIONS.items()
    ]
    page = ROOT / "docs/reference.md"
    text = page.read_text(encoding="utf-8")
    for name, lines in (("functions", functions), ("options", options)):
        text = re.sub(
            rf"(?s)(<!-- {name} -->).*(<!-- /{name} -->)", "\n".join([r"\1", *lines, r"\2"]), text
        )
    check_or_update(page, text)


def test_triggers_can_be_removed_as_the_manual_says(fresh):
    create_sensors(fresh)
    duckrough.track(fresh, "t")
    duckrough.unregister(fresh)
    query = BLOCK.findall((ROOT / "docs/tracking.md").read_text(encoding="utf-8"))[-1][2]
    for (statement,) in fresh.execute(query).fetchall():
        fresh.execute(statement)
    assert fresh.execute(
        "DROP SCHEMA rough CASCADE; DROP SCHEMA __rough CASCADE; DELETE FROM t"
    ).fetchall() == [(300,)]


def test_notebook(monkeypatch, tmp_path):
    monkeypatch.setenv("PLOOMBER_STATS_ENABLED", "false")
    monkeypatch.setenv("PLOOMBER_VERSION_CHECK_DISABLED", "true")
    notebook = nbformat.read(ROOT / "examples/tour.ipynb", as_version=4)
    (tmp_path / "parcels.sql").symlink_to(ROOT / "examples/parcels.sql")
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert sum("image/png" in output.get("data", {}) for output in outputs) == 5
    printed = "".join(output.get("text", "") for output in outputs)
    assert re.findall(r"March: (.*)", printed) == ["added ['weight_kg'], removed []"]
