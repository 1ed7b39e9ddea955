"""Scans on a Dask cluster of worker processes on this machine."""

import os
import signal
import socket
import sys
import time
from unittest import mock

import cloudpickle
import dask
import numpy as np
import pytest
from distributed import Client, Future, LocalCluster, get_task_stream

import duckrough
from duckrough.granulation.conflicts import counter, plan
from duckrough.runtime.cluster import ClusterWorkers
from tests import naive
from tests.support import call, create, refusal

VALUES = np.random.default_rng(0).random((6, 2500))
TABLE = dict(zip("abcdef", VALUES, strict=True)) | {"class": VALUES[:3].sum(axis=0) > 1.5}


def local_cluster(workers, **settings):
    return LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        **settings,
    )


@pytest.fixture(scope="module")
def client():
    # On a busy machine a killed worker is slow to come back, and Dask would give it up.
    patience = dask.config.set({"distributed.deploy.lost-worker-timeout": "300s"})
    with patience, local_cluster(2) as cluster, Client(cluster) as client:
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


def test_bitmaps_give_the_answer_of_tiles(con, spread, client, monkeypatch):
    options = {"measure": "correlation", "delta": 0.3, "keep": ["a"]}
    expected = call(con, "reduct", **options)
    monkeypatch.setattr(plan, "suits_bitmaps", lambda load: load.attributes > 0)
    monkeypatch.setattr(plan, "is_worth_sharing", lambda *costs: True)
    monkeypatch.setattr(plan, "is_worth_listing", lambda load: load.conflicts < 100_000)
    with mock.patch.object(counter, "count_by_bitmaps", wraps=counter.count_by_bitmaps) as scans:
        assert call(spread, "reduct", **options) == expected
    assert scans.called


def test_the_table_is_sent_once(spread, client, monkeypatch):
    sent, scatter = [], client.scatter
    monkeypatch.setattr(
        client, "scatter", lambda arrays, **how: sent.extend(arrays) or scatter(arrays, **how)
    )
    call(spread, "reduct", measure="error")
    assert len(sent) > 2
    assert sum(array.dtype == float and array.ndim == 2 for array in sent) == 1


def test_every_worker_takes_part(client):
    with get_task_stream(client) as stream, ClusterWorkers(client, 1) as workers:
        assert len(workers.gather(np.linspace, (VALUES,), 6)) == 6
    assert len({task["worker"] for task in stream.data if task["nbytes"] > 1000}) == 2


def test_a_paused_worker_is_passed_over(con, spread, client):
    def set_status(name, dask_worker):
        dask_worker.memory_manager.memory_pause_fraction = False  # Or it would go on by itself.
        dask_worker.status = type(dask_worker.status)[name]

    paused = list(client.nthreads())[:1]
    client.run(lambda dask_worker: set_status("paused", dask_worker), workers=paused)
    try:
        while len(client.cluster.scheduler.running) > 1:
            time.sleep(0.01)
        with get_task_stream(client) as stream:
            assert call(spread, "reduct") == call(con, "reduct")
        assert {task["worker"] for task in stream.data} == set(client.nthreads()) - set(paused)
    finally:
        client.run(lambda dask_worker: set_status("running", dask_worker), workers=paused)


@pytest.mark.parametrize("joins_late", [False, True])
@pytest.mark.parametrize("fault", ["has no duckrough", "has another version"])
def test_a_worker_with_the_wrong_package_is_named(spread, client, monkeypatch, fault, joins_late):
    def spoil():
        import duckrough.runtime.cluster as module

        sys.sound = dict(sys.modules), module, module.code_version
        module.code_version = lambda: 0
        if fault == "has no duckrough":
            sys.modules |= {name: None for name in sys.modules if name.startswith("duckrough")}

    def mend():
        modules, module, module.code_version = sys.sound
        sys.modules |= modules

    before, sent = set(client.nthreads()), []
    if joins_late:
        monkeypatch.setattr(ClusterWorkers, "_check_workers", lambda workers: True)
    else:
        monkeypatch.setattr(client, "scatter", sent.append)
    spoiled = list(before) if joins_late else list(before)[1:]
    client.run(spoil, workers=spoiled)
    try:
        assert f"{socket.gethostname()} {fault}" in refusal(spread)
    finally:
        client.run(mend, workers=spoiled)
    assert (set(client.nthreads()), sent) == (before, [])


def test_the_scheduler_needs_no_duckrough(spread, client, monkeypatch):
    """It unpickles each task, so a task may name none of our modules."""
    tasks, submit = [], client.submit

    def noting(*task, **how):
        tasks.append(cloudpickle.dumps([item for item in task if not isinstance(item, Future)]))
        return submit(*task, **how)

    monkeypatch.setattr(client, "submit", noting)
    call(spread, "reduct")
    call(spread, "granules")
    with monkeypatch.context() as hidden:
        for name in [name for name in sys.modules if name.startswith("duckrough")]:
            hidden.setitem(sys.modules, name, None)
        assert len([cloudpickle.loads(task) for task in tasks]) > 2


def test_an_adaptive_cluster_starts_from_no_worker(con, spread):
    with local_cluster(0, processes=False, protocol="tcp") as cluster:
        cluster.adapt(minimum=0, maximum=1, interval="50ms", wait_count=100)
        with Client(cluster, set_as_default=False) as other:
            duckrough.register(spread, executor=other)
            assert call(spread, "reduct") == call(con, "reduct")


def test_a_new_worker_takes_over_from_one_that_has_just_died(con, spread, monkeypatch):
    with local_cluster(1, processes=False, protocol="tcp") as cluster:
        other = Client(cluster, set_as_default=False)
        stale, submit = [other.nthreads()], other.submit
        cluster.scale(0)
        while other.nthreads():
            time.sleep(0.01)

        def submit_then_restart(*arguments, **how):
            future = submit(*arguments, **how)
            while not cluster.workers and future.key not in cluster.scheduler.tasks:
                time.sleep(0.01)
            cluster.scale(1)
            return future

        threads = other.nthreads
        monkeypatch.setattr(other, "nthreads", lambda: stale.pop() if stale else threads())
        monkeypatch.setattr(other, "submit", submit_then_restart)
        with other:
            duckrough.register(spread, executor=other)
            assert call(spread, "reduct") == call(con, "reduct")


def test_the_wait_for_a_worker_ends_as_dask_is_set(spread):
    with (
        dask.config.set({"distributed.scheduler.no-workers-timeout": "100ms"}),
        local_cluster(0) as cluster,
        Client(cluster, set_as_default=False) as other,
    ):
        duckrough.register(spread, executor=other)
        assert "Dask cluster cannot run the scan" in refusal(spread)


@pytest.mark.parametrize("step", ["run", "scatter", "submit"])
@pytest.mark.parametrize("closes_first", [False, True])
def test_closing_the_client_in_a_scan_is_named(spread, client, step, closes_first):
    with Client(client.scheduler.address, set_as_default=False) as other:
        method, calls = getattr(other, step), []

        def closing(*arguments, **how):
            calls.append(step)
            is_due = len(calls) == (3 if step == "submit" else 1)
            if is_due and closes_first:
                other.close()
            result = method(*arguments, **how)
            if is_due:
                other.close()
            return result

        setattr(other, step, closing)
        duckrough.register(spread, executor=other)
        assert "Dask client is closed" in refusal(spread, measure="error")  # It has many scans.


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
