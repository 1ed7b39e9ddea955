"""`duckrough compile` leaves no kernel for a later call to compile."""

import re

from duckrough.cli import compiling
from duckrough.runtime.compiling import _Deferred
from tests.support import ROOT


def test_the_warm_up_calls_every_kernel(monkeypatch):
    called, call = set(), _Deferred.__call__

    def spy(kernel, *arguments):
        called.add((kernel.__module__, kernel.__name__))
        return call(kernel, *arguments)

    monkeypatch.setattr(_Deferred, "__call__", spy)
    for job in compiling.jobs():
        compiling.run_job(job)
    kernels = {
        (".".join(path.relative_to(ROOT).with_suffix("").parts), name)
        for path in ROOT.glob("duckrough/**/*.py")
        for name in re.findall(r"@kernel\ndef (\w+)", path.read_text())
    }
    assert len(kernels) > 40
    assert not kernels - called
