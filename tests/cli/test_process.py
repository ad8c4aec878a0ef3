"""What shows only in a process of its own: imports, signals, pipes and the pytest plugin."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from maxent_cvx.files import write_table
from maxent_cvx.model.data import Grid

COMMAND = [sys.executable, "-m", "maxent_cvx"]


def python(code, *arguments):
    return subprocess.run(
        [sys.executable, "-c", code, *arguments], capture_output=True, text=True, timeout=120
    )


def modules_after(*lines):
    code = "import sys; from maxent_cvx.cli import main\n"
    code += "assert not any([main(line.split()) for line in sys.argv[1:]]); print(*sys.modules)"
    done = python(code, *lines)
    assert done.returncode == 0, done.stderr
    return set(done.stdout.splitlines()[-1].split())


def test_help_loads_no_library():
    assert not modules_after("--help", "--version") & {"numpy", "scipy", "yaml"}


def test_a_large_fit_loads_neither_pandas_nor_cvxpy(run):
    zones, prior = tuple(map(str, range(1, 401))), np.random.default_rng(0).random((400, 400))
    write_table("ends.csv", Grid(np.full(400, 5.0), (zones,), ("zone",)))
    for suffix in ("csv", "omx"):
        write_table(f"prior.{suffix}", Grid(prior, (zones, zones), ("origin", "destination")))
    lines = [f"fit --rows ends.csv --cols ends.csv --prior prior.{x} -o out.{x}" for x in ("csv", "omx")]
    assert not modules_after(*lines) & {"pandas", "cvxpy", "matplotlib", "scipy.stats", "highspy"}


def test_a_closed_pipe_is_quiet(run):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(
        [*COMMAND, "solve", "case.yaml"], stdout=writer, stderr=subprocess.PIPE, timeout=120
    )
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


def test_ctrl_c_while_writing_leaves_nothing(run):
    code = (
        "import signal, sys; from maxent_cvx.cli import main; from maxent_cvx.files import delimited\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "delimited.write_delimited = lambda *_: signal.raise_signal(signal.SIGINT)\n"
        "sys.exit(main(['solve', 'case.yaml', '-o', 'out.csv']))"
    )
    before, done = set(Path().iterdir()), python(code)
    assert (done.returncode, done.stderr) == (130, "maxent-cvx: interrupted\n")
    assert set(Path().iterdir()) == before


def test_a_terminal_that_cannot_show_a_label(run):
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    done = subprocess.run([*COMMAND, "solve", "case.yaml"], capture_output=True, env=environment, timeout=120)
    assert done.returncode == 0
    assert b"2 \\xd7 2" in done.stdout


@pytest.mark.parametrize(
    ("flags", "words"), [([], "no tests ran"), (["-p", "maxent_cvx.pytest_plugin"], "1 failed, 1 passed")]
)
def test_the_pytest_plugin_is_opt_in(run, flags, words):
    Path("wrong.yml").write_text(Path("case.yaml").read_text() + "expect: {values: {south: {own: 13}}}")
    out = subprocess.run(
        [sys.executable, "-m", "pytest", *flags], capture_output=True, text=True, timeout=120
    ).stdout
    assert words in out
    assert ("(south, own): expected 13, got 12" in out) == bool(flags)
