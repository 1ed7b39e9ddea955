"""Scans on a Dask cluster of worker processes on this machine."""

import os
import signal

import numpy as np
import pytest
from distributed import Client, LocalCluster, get_task_stream

import duckrough
from duckrough.runtime.cluster import ClusterWorkers
from tests import naive
from tests.support import call, create, refusal

VALUES = np.random.default_rng(0).random((6, 2500))
TABLE = dict(zip("abcdef", VALUES, strict=True)) | {"class": VALUES[:3].sum(axis=0) > 1.5}


@pytest.fixture(scope="module")
def client():
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.fixture
def spread(fresh, con, client):
    """A connection that uses the cluster. `con` has the same table, and does not."""
    for connection in (fresh, con):
        create(connection, TABLE)
    duckrough.register(fresh, executor=client)
    return fresh


@pytest.mark.parametrize(
    ("function", "options"),
    [
        *(("reduct", {"measure": measure}) for measure in naive.MEASURES[:5]),
        ("granules", {}),
        ("select", {}),
    ],
)
def test_same_answer_as_on_threads(con, spread, client, function, options):
    with get_task_stream(client) as stream:
        assert call(spread, function, **options) == call(con, function, **options)
    assert any("duckrough" in str(task["key"]) for task in stream.data)


def test_the_table_is_sent_once(spread, client, monkeypatch):
    sent, scatter = [], client.scatter
    monkeypatch.setattr(
        client, "scatter", lambda arrays, **how: sent.extend(arrays) or scatter(arrays, **how)
    )
    call(spread, "reduct", measure="error")
    assert len(sent) > 2
    assert sum(array.dtype == float and array.ndim == 2 for array in sent) == 1


@pytest.mark.parametrize("victims", [1, 2])
def test_same_answer_when_workers_are_killed(con, spread, client, monkeypatch, victims):
    client.wait_for_workers(2)
    doomed, submit, calls = list(client.run(os.getpid).values())[:victims], client.submit, []

    def submit_then_kill(*args, **kwargs):
        calls.append(submit(*args, **kwargs))
        while len(calls) == 4 and doomed:
            os.kill(doomed.pop(), signal.SIGKILL)
        return calls[-1]

    monkeypatch.setattr(client, "submit", submit_then_kill)
    assert call(spread, "reduct", measure="error") == call(con, "reduct", measure="error")
    assert not doomed


def test_a_closed_client_is_named(spread, client):
    with Client(client.scheduler.address, set_as_default=False) as other:
        duckrough.register(spread, executor=other)
    assert "Dask client is closed" in refusal(spread)
    with pytest.raises(TypeError, match="Dask Client"):
        duckrough.register(spread, executor=ClusterWorkers)
