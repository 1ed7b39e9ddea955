import ast
import os
import shutil
import subprocess
import sys

from tests.support import ROOT

FRONT_ENDS = ("__init__", "__main__", "cli", "output", "plot", "sklearn")
LAYERS = ("table", "granulation", "reduction", "statements", "tracking", "database")


def height(module):
    name = module.split(".")[0]
    return len(LAYERS) if name in FRONT_ENDS else LAYERS.index(name) if name in LAYERS else -1


def test_imports_point_one_way():
    upward = []
    for path in (ROOT / "duckrough").rglob("*.py"):
        module = ".".join(path.relative_to(ROOT / "duckrough").with_suffix("").parts)
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            is_ours = isinstance(node, ast.ImportFrom) and node.module.startswith("duckrough.")
            if is_ours and height(node.module.removeprefix("duckrough.")) > height(module):
                upward.append((module, node.module))
    assert upward == []


def test_works_where_no_cache_can_be_written(tmp_path):
    """Files stand where the cache folders would go, which stops even root."""
    ignored = shutil.ignore_patterns("__pycache__")
    shutil.copytree(ROOT / "duckrough", tmp_path / "duckrough", ignore=ignored)
    shutil.copytree(ROOT / "sql", tmp_path / "duckrough/sql", ignore=ignored)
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
