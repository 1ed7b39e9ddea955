import ast
import os
import shutil
import subprocess
import sys
from functools import cache
from graphlib import TopologicalSorter

from duckrough.runtime.compiling import imported_modules
from tests.support import ROOT

LAYERS = [
    *("errors", "options", "runtime", "sql", "table", "files", "conditions", "granulation"),
    *("measures", "search", "predict", "drift", "store", "tracking", "database"),
]
PACKAGE = ROOT / "duckrough"


def height(module):
    """What is in no layer is a front end."""
    name = module.partition(".")[2].partition(".")[0]
    return LAYERS.index(name) if name in LAYERS else len(LAYERS)


@cache
def imports(path):
    found = []
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            found += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            found += [f"{node.module}.{alias.name}" for alias in node.names]
    return found


def modules():
    return {
        ".".join(path.relative_to(ROOT).with_suffix("").parts): path
        for path in PACKAGE.rglob("*.py")
    }


def test_imports_point_one_way():
    upward = [
        (module, imported)
        for module, path in modules().items()
        for imported in imports(path)
        if imported.split(".")[0] == "duckrough" and height(imported) > height(module)
    ]
    assert upward == []


def test_no_modules_import_each_other():
    paths = modules()
    used = {
        module: {item if item in paths else item.rpartition(".")[0] for item in imports(path)}
        - {module}
        for module, path in paths.items()
    }
    order = list(TopologicalSorter(used).static_order())  # It raises on a circle.
    assert paths.keys() <= set(order)


def test_a_kernel_is_compiled_anew_when_any_module_below_it_changes():
    paths = modules()
    with_kernels = [name for name, path in paths.items() if "\n@kernel" in path.read_text("utf-8")]
    assert len(with_kernels) > 10
    for module in with_kernels:
        covered = set(imported_modules(module))
        for name in covered:
            used = {
                item if item in paths else item.rpartition(".")[0] for item in imports(paths[name])
            }
            assert used & paths.keys() <= covered


def test_works_where_no_cache_can_be_written(tmp_path):
    """Files stand where the cache folders would go, which stops even root."""
    ignored = shutil.ignore_patterns("__pycache__")
    shutil.copytree(ROOT / "duckrough", tmp_path / "duckrough", ignore=ignored)
    shutil.copytree(ROOT / "sql", tmp_path / "sql")
    for path in list(tmp_path.rglob("__init__.py")):
        path.with_name("__pycache__").touch()
    (tmp_path / "home").touch()
    environment = {"PATH": os.environ["PATH"], "HOME": str(tmp_path / "home")}
    query = """WITH t AS (FROM (VALUES (0, 'a'), (1, 'b')))
        SELECT score FROM rough_score('t', measure := 'entropy')"""
    command = [sys.executable, "-m", "duckrough", "sql", query, "--format", "csv"]
    finished = subprocess.run(
        command, cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert (finished.stdout, finished.stderr) == ("score\n0.0\n", "")
    assert not list(tmp_path.rglob("*.nbi"))
