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
            rows = fresh.execute(code).fetchall()
            assert rows or page.name != "reference.md", code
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


OPTION_SETS = {
    "table": "decision attributes exclude categorical scale bins missing missing_values",
    "distance": "delta metric measure radii max_objects",
    "learning": "decision_kind sample seed time groups independent weight",
}


def quoted(names):
    return [f"`{name}`" for name in names]


def options_of(function):
    sets = [
        name for name, own in OPTION_SETS.items() if set(own.split()) <= function.options.keys()
    ]
    in_sets = [option for name in sets for option in OPTION_SETS[name].split()]
    others = [name for name in function.options if name not in in_sets]
    return ", ".join([*(f"*{name}*" for name in sets), *quoted(others)])


def entry(function, earlier):
    twins = [own.sql_name for own in earlier if own.columns == function.columns]
    columns = f"as `{twins[0]}`" if twins else ", ".join(quoted(function.columns.names))
    options = f"- Options: {options_of(function)}\n" if function.options else ""
    return (
        f"### {function.sql_name}\n\n{function.summary}\n\n```sql\n{function.example};\n```\n\n"
        f"- Columns: {columns}\n{options}\n"
    )


def option_row(name, option):
    """A default shows the kind of a value, but not its choices or the form of a map."""
    shown = re.search(r"(?<=one of )'.*|(?<=such as )(MAP|'\^).*", option.kind.expected)
    values = f" `{shown[0]}`".replace(", or a map such as ", "` or `") if shown else ""
    default = "" if option.default is None else f"`{sql_value(option.default)}`"
    return f"| `{name}` | {default} | {option.help}{values} |"


def test_reference_follows_the_declarations():
    """The page gives the order of the functions, and their declarations all the rest."""
    page, listed = ROOT / "docs/reference.md", []

    def rewrite(found):
        listed.append(PUBLIC_FUNCTIONS[found[1]])
        return entry(listed[-1], listed[:-1])

    text = re.sub(r"(?ms)^### rough_(\w+)\n.*?(?=^##)", rewrite, page.read_text(encoding="utf-8"))
    assert sorted(function.name for function in listed) == sorted(PUBLIC_FUNCTIONS)
    assert all(f"{function.sql_name}(" in function.example for function in listed)
    sets = [f"- *{name}*: {', '.join(quoted(own.split()))}" for name, own in OPTION_SETS.items()]
    options = ["| Option | Default | Meaning |", "|---|---|---|"]
    options += [option_row(name, OPTIONS[name]) for name in sorted(OPTIONS)]
    for name, lines in (("sets", sets), ("options", options)):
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
    assert sum("image/png" in output.get("data", {}) for output in outputs) == 6
    printed = "".join(output.get("text", "") for output in outputs)
    assert re.findall(r"March: (.*)", printed) == ["added ['weight_kg'], removed []"]
