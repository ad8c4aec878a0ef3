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
FORMATS = ["csv", "xlsx", "parquet", "omx", "npy", "npz", "mtx"]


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
    helps = [f"{name} --help" for name in ("solve", "fit", "rake", "synthesize", "test", "schema")]
    assert not modules_after("--help", "--version", *helps) & {"numpy", "scipy", "yaml"}


def test_a_large_fit_loads_neither_pandas_nor_cvxpy(run):
    zones, prior = tuple(map(str, range(1, 401))), np.random.default_rng(0).random((400, 400))
    write_table("ends.csv", Grid(np.full(400, 5.0), (zones,), ("zone",)))
    for suffix in ("csv", "omx"):
        write_table(f"prior.{suffix}", Grid(prior, (zones, zones), ("origin", "destination")))
    lines = [f"fit --rows ends.csv --cols ends.csv --prior prior.{x} -o out.{x}" for x in ("csv", "omx")]
    assert not modules_after(*lines) & {"pandas", "cvxpy", "matplotlib", "scipy.stats", "highspy", "yaml"}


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


def test_under_a_cap_on_memory_each_way_to_the_table_is_refused():
    code = """
import resource, numpy as np, pandas, cvxpy, maxent_cvx as mx
problem = mx.Problem([mx.row_sum() == np.ones(19_000), mx.col_sum() == np.ones(19_000)])
solution = problem.solve()
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**28, used + 2**28))
for use in ("values", "value(mx.cells())", "to_pandas()", "save('t.npy')", "rounded()"):
    try:
        eval("solution." + use)
    except mx.ModelError:
        print("refused")
try:
    problem.to_cvxpy()
except mx.ModelError:
    print("refused")
"""
    if sys.platform != "linux":
        pytest.skip("it reads /proc")
    done = python(code)
    assert done.stdout.split() == ["refused"] * 6, done.stderr


def test_pyyaml_without_libyaml(run):
    Path("wrong.yaml").write_text("axes: [2]\nconstraints:\n\t- symmetric\n")
    code = "import sys; sys.modules['yaml._yaml'] = None; import yaml; from maxent_cvx.cli import main\n"
    done = python(
        code
        + "print(yaml.__with_libyaml__, main(['solve', 'case.yaml', '-q']), main(['solve', 'wrong.yaml']))"
    )
    assert done.stdout.split() == ["False", "0", "2"]
    assert "line 3" in done.stderr and "not tabs" in done.stderr


def test_a_write_that_fails_keeps_the_old_file(run):
    pytest.importorskip("resource")
    Path("ends.csv").write_text("zone,trips\n" + "".join(f"{k},{k}\n" for k in range(1, 41)))
    outputs = [f"-o out.{suffix}" for suffix in FORMATS] + ["--report out.html", "--value-output out.tsv"]
    for output in outputs:
        run(f"fit --rows ends.csv --cols ends.csv {output}")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    code = "import resource, sys; from maxent_cvx.cli import main\n"
    code += "resource.setrlimit(resource.RLIMIT_FSIZE, (1024, 1024))\n"
    code += "print(*[main(f'fit --rows ends.csv --cols ends.csv {x}'.split()) for x in sys.argv[1:]])"
    done = python(code, *outputs)
    assert done.stdout.split() == ["2"] * len(outputs), done.stderr
    assert [line[:29] for line in done.stderr.splitlines()] == ["maxent-cvx: Cannot write out."] * len(
        outputs
    )
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_the_same_input_gives_the_same_bytes(run):
    """The second process has other hashes, and clocks that run on by an hour at each look."""
    Path("old.csv").write_text("zone,own,rent\nnorth,1,2\nsouth,3,1\n")
    fit = "fit --rows rows.csv --prior old.csv --json"
    lines = [f"{fit} --cols cols.csv --method dual -o out.{suffix}" for suffix in FORMATS]
    lines += [f"{fit} --cols short.csv --report conflict.html", "test case.yaml --record --junit out.xml"]
    lines += ["fit --rows rows.csv --cols rows.csv --rounded --range --report out.html"]
    hurried = "import itertools, time; hours = itertools.count(1e9, 3600)\n"
    hurried += "time.time = time.monotonic = time.perf_counter = lambda: next(hours)\n"
    code = "import sys; from maxent_cvx.cli import main; [main(line.split()) for line in sys.argv[1:]]"
    seen = []
    for start in ("", hurried):
        done = python(start + code, *lines)
        made = sorted([*Path().glob("out.*"), *Path().glob("*.json"), Path("conflict.html")])
        seen.append({"stdout": done.stdout, "stderr": done.stderr} | {p.name: p.read_bytes() for p in made})
        for path in made:
            path.unlink()
    assert len(seen[0]) == len(FORMATS) + 6
    assert [name for name in seen[0] if seen[0][name] != seen[1][name]] == []
