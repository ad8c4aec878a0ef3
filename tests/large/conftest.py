import dask
import pytest
from distributed import Client, LocalCluster

from maxent_cvx import limits


@pytest.fixture(scope="module")
def cluster():
    """Two worker processes, on the loopback address alone."""
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard": False}}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    with Client(cluster) as client:
        yield client


@pytest.fixture
def one_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.fixture
def nothing_gathered(monkeypatch):
    """A table of 900 cells is then treated as one that is too large for memory."""
    monkeypatch.setattr(limits, "MAX_GATHERED", 850)
    monkeypatch.setattr("maxent_cvx.report.account.READ_UP_TO", 200)
    monkeypatch.setattr("maxent_cvx.report.account.SAMPLE", 100)
