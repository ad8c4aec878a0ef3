"""The same answers from worker processes, whatever happens to one of them."""

import os
import re
import shlex
import signal
import socket
from itertools import count
from pathlib import Path

import dask
import numpy as np
import pytest
from numpy.testing import assert_allclose

import maxent_cvx as mx
from maxent_cvx.cli import main
from maxent_cvx.files import write_table
from maxent_cvx.solvers.control import Clock, OutOfTime
from tests.large.cases import PRIOR, ROWS, TRUTH, Computed, ends, lazy, planted_on_dask

FIT = "fit --rows out.npy --cols in.npy --prior prior.zarr -o new.zarr"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_table("prior.zarr", lazy(PRIOR, 8))
    np.save("out.npy", TRUTH.sum(1))
    np.save("in.npy", TRUTH.sum(0))


@pytest.fixture
def at_step(monkeypatch):
    """Does something once, at one of the solver's looks at the clock."""

    def at_step(step, action):
        looks = count(1)
        monkeypatch.setattr(Clock, "check", lambda _: next(looks) == step and action())

    return at_step


@pytest.mark.parametrize("seed", [s for s in range(6) if planted_on_dask(s)])
def test_conformance(client, seed):
    planted = planted_on_dask(seed)
    assert not planted.faults(Computed(mx.solve(planted.constraints, **planted.options)))


def test_the_client_reads_no_block(client):
    here = os.getpid()
    prior = lazy(PRIOR, ROWS).map_blocks(lambda block: block * (os.getpid() != here), meta=PRIOR[:0, :0])
    assert_allclose(mx.solve(ends(TRUTH), prior=prior).value(mx.diagonal()), np.diag(TRUTH), rtol=1e-7)


def test_a_nan_deep_in_the_prior(client):
    spoilt = PRIOR.copy()
    spoilt[27, 13] = np.nan
    with pytest.raises(mx.ModelError, match=r"at \(27, 13\) is missing"):
        mx.Problem(ends(TRUTH), prior=lazy(spoilt))


def test_a_chunk_that_is_lost_in_the_middle_of_a_solve(client, folder, at_step):
    at_step(2, Path("prior.zarr/values/c/2/1").unlink)
    with pytest.raises(mx.ModelError, match="c/2/1 is missing") as error:
        mx.solve(ends(TRUTH), prior="prior.zarr")
    assert error.value.option == "blank"


@pytest.mark.parametrize(("stop", "code"), [(KeyboardInterrupt(), 130), (OutOfTime("Out of time."), 4)])
def test_the_command_line_resumes(cluster, folder, at_step, capsys, stop, code):
    def interrupt():
        raise stop

    fit = f"{FIT} --scheduler {cluster.scheduler_address} --save-multipliers saved.json"
    at_step(5, interrupt)
    assert main(shlex.split(fit)) == code
    assert not Path("new.zarr").exists()
    advice = re.search(r"To resume, add (.*)", capsys.readouterr().err)[1]
    done = cluster.scheduler.n_tasks
    assert main(shlex.split(f"{fit} {advice}")) == 0
    assert cluster.scheduler.n_tasks > done
    assert_allclose(mx.read_table("new.zarr").to_numpy(), TRUTH, rtol=1e-7)
    steps = [int(re.search(r"in (\d+) step", text)[1]) for text in (capsys.readouterr().out, cold_summary())]
    assert steps[0] < steps[1]


def cold_summary():
    return mx.solve(ends(TRUTH), prior=lazy(PRIOR, ROWS)).summary()


def test_a_scheduler_that_is_not_there(folder, capsys):
    with socket.socket() as held, dask.config.set({"distributed.comm.timeouts.connect": "0.3s"}):
        held.bind(("127.0.0.1", 0))  # and never listened on
        address = f"tcp://127.0.0.1:{held.getsockname()[1]}"
        assert main(shlex.split(f"{FIT} --scheduler {address}")) == 2
    assert f"No Dask scheduler answers at {address}" in capsys.readouterr().err


def test_a_worker_that_is_killed_changes_nothing(client, tmp_path, at_step):
    order, here = tmp_path / "kill", os.getpid()

    def read(block):
        """The one worker that can take the order dies in the middle of its task."""
        try:
            os.unlink(order)
        except FileNotFoundError:
            return block
        assert os.getpid() != here
        os.kill(os.getpid(), signal.SIGKILL)

    prior = lazy(PRIOR, ROWS).map_blocks(read, meta=PRIOR[:0, :0])
    calm, before = mx.solve(ends(TRUTH), prior=prior).values.compute(), set(client.nthreads())
    at_step(3, order.touch)
    values = mx.solve(ends(TRUTH), prior=prior).values.compute()
    assert len(before - set(client.nthreads())) == 1
    assert (values == calm).all()
    assert_allclose(values, TRUTH, rtol=1e-7)
