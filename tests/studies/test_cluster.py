"""A real Dask scheduler and two worker processes, all on loopback."""

import socket
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from distributed import Client, LocalCluster

from uqlib.studies import _members, _plans
from uqlib.studies._kmnist import Settings, plans


@pytest.fixture
def one_thread():
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


@pytest.mark.usefixtures("one_thread")
def test_a_cluster_that_loses_a_worker_gives_the_local_results(
    run_tiny, tiny, tmp_path, monkeypatch
):
    options = {"seeds": 6, "settings": tiny | {"epochs": 30}}
    local = run_tiny(**options)
    monkeypatch.setenv("UQLIB_CACHE", str(tmp_path / "another"))
    on_loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **on_loopback) as cluster,
        Client(cluster, set_as_default=False) as client,
        ThreadPoolExecutor() as background,
    ):
        running = background.submit(run_tiny, scheduler=cluster.scheduler_address, **options)
        while not (list(tmp_path.glob("another/members/*.safetensors")) or running.done()):
            time.sleep(0.01)
        busy = next(address for address, tasks in client.processing().items() if tasks)
        victim = next(n for n in cluster.workers.values() if n.worker_address == busy)
        cluster.loop.add_callback(victim.process.process.kill)
        spread = running.result()
        assert busy not in client.processing()
    assert spread.results == local.results
    assert spread.hardware == local.hardware


def test_a_missing_scheduler_is_explained(run_tiny, monkeypatch):
    monkeypatch.setattr(_members, "CONNECT_SECONDS", 0.2)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        with pytest.raises(OSError, match="There is no Dask scheduler"):
            run_tiny(scheduler=f"tcp://127.0.0.1:{silent.getsockname()[1]}")


def test_a_worker_with_other_code_or_data_refuses(tiny):
    (plan,) = plans(Settings(**tiny), 0)["low-rank"]
    conditions = _plans.Conditions(_plans.uqlib.__version__, 1, "cpu", progress=False)
    with pytest.raises(ValueError, match="same version"):
        _plans.train(plan, plan.train.fingerprint(), conditions._replace(version="0.0"))
    with pytest.raises(ValueError, match="copy of fashion-mnist/train"):
        _plans.train(plan, "another fingerprint", conditions)
