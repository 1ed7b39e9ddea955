import shutil
import subprocess
import sys
import venv

import pytest

from tests.support import ROOT


@pytest.mark.skipif(sys.platform == "win32" or not shutil.which("make"), reason="needs make")
def test_a_half_made_venv_is_made_again(tmp_path):
    def make(*arguments):
        command = ["make", f"PYTHON={sys.executable}", *arguments]
        return subprocess.check_output(command, cwd=tmp_path, text=True)

    for name in ("Makefile", "pyproject.toml"):
        shutil.copy(ROOT / name, tmp_path)
    venv.create(tmp_path / ".venv", symlinks=True, with_pip=False)
    (tmp_path / ".venv/.runtime").touch()
    plan = make("--dry-run", "demo")
    assert plan.index("-m venv") < plan.index("pip install")
    make("venv")
    plan = make("--dry-run", "demo")
    assert "-m venv" not in plan
    assert "pip install" in plan
