"""A solve that is stopped goes on from its last multipliers."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import maxent_cvx as mx
from maxent_cvx.solvers.control import Clock, OutOfTime

RANDOM = np.random.default_rng(0)
PLACES = RANDOM.random(300)
PRIOR = np.exp(-40 * np.abs(PLACES[:, None] - PLACES))
PLANTED = PRIOR * np.outer(*RANDOM.lognormal(size=(2, 300)))
ENDS = [(mx.row_sum() == PLANTED.sum(1)).named("out"), (mx.col_sum() == PLANTED.sum(0)).named("in")]
FIT = "fit --rows out.csv --cols in.csv --prior prior.npy -o new.npy"


@pytest.fixture
def stop(monkeypatch):
    """Raises an error, once, three quarters of the way through the looks at the clock that a call takes."""

    def stop(error, call):
        looks = []
        monkeypatch.setattr(Clock, "check", lambda _: looks.append(None))
        result = call()
        left = iter(range(len(looks) * 3 // 4, -(10**9), -1))

        def check(_):
            if next(left) == 0:
                raise error

        monkeypatch.setattr(Clock, "check", check)
        return result

    return stop


@pytest.mark.parametrize(("error", "code"), [(KeyboardInterrupt(), 130), (OutOfTime("Out of time."), 4)])
def test_on_the_command_line(run, stop, error, code):
    np.save("prior.npy", PRIOR)
    for name, axis in (("out.csv", 1), ("in.csv", 0)):
        pd.Series(PLANTED.sum(axis), pd.Index([f"z{k}" for k in range(300)], name="zone"), name="n").to_csv(
            name
        )
    line = f"{FIT} --save-multipliers run.json --json"
    whole = json.loads(stop(error, lambda: run(line)).out)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    [advice] = re.findall("--start .*", run(line, code=code).err)
    assert {path: path.read_bytes() for path in before} == before
    resumed = json.loads(run(f"{line} {advice}").out)
    assert_allclose(np.load("new.npy"), PLANTED, rtol=1e-5)
    assert resumed["steps"] < whole["steps"]


def test_in_python(stop, tmp_path):
    problem = mx.Problem(ENDS, prior=PRIOR)
    stop(KeyboardInterrupt(), problem.solve)
    with pytest.raises(KeyboardInterrupt) as caught:
        problem.solve()
    caught.value.start.save(path := tmp_path / "run.json")
    for start in (caught.value.start, path):
        assert_allclose(problem.solve(start=start).values, PLANTED, rtol=1e-5)
    with pytest.raises(mx.ModelError, match="unfinished"):
        mx.read_multipliers(path)["out"]
    with pytest.raises(mx.ModelError, match="No constraint is named 'in'"):
        mx.solve(ENDS[:1], prior=PRIOR, start=path)


def test_a_command_that_cannot_save_multipliers_does_not_advise_it(run, monkeypatch):
    def stopped(*_, **__):
        error = mx.ConvergenceError("Out of time.")
        error.start = {"tenure": 0.0}
        raise error

    monkeypatch.setattr(mx.Problem, "solve", stopped)
    Path("targets.csv").write_text("variable,level,count\ntenure,own,1\ntenure,rent,1\n")
    assert "--save-multipliers" not in run("rake --records cols.csv --targets targets.csv", code=4).err
    assert "--save-multipliers" in run("fit --rows rows.csv --cols cols.csv", code=4).err
