"""Rules for the whole package. `lint-imports` checks its layers."""

import ast
import inspect
from collections import defaultdict
from pathlib import Path

import pytest

import maxent_cvx as mx
from maxent_cvx.cli import main
from maxent_cvx.files import ReadOptions, WriteOptions
from maxent_cvx.options import Options, ProblemOptions
from maxent_cvx.scenario.arrays import FILE
from maxent_cvx.scenario.table import TABLE

PACKAGE = Path(mx.__file__).parent
SECTIONS = TABLE.schema["properties"]
CLOCKS = {"monotonic", "perf_counter", "process_time", "now", "utcnow", "today", "getRunTime"}


@pytest.fixture(scope="module")
def nodes():
    trees = {path: ast.parse(path.read_text("utf-8")) for path in PACKAGE.rglob("*.py")}
    return [(p.relative_to(PACKAGE).as_posix(), node) for p, tree in trees.items() for node in ast.walk(tree)]


def test_no_two_classes_share_a_name(nodes):
    homes = defaultdict(list)
    for module, node in nodes:
        if isinstance(node, ast.ClassDef):
            homes[node.name.lstrip("_")].append(module)
    assert {name: modules for name, modules in homes.items() if len(modules) > 1} == {}


def reads_a_clock(node):
    if isinstance(node, ast.Import | ast.ImportFrom):
        return "time" in ([node.module] if isinstance(node, ast.ImportFrom) else [x.name for x in node.names])
    return isinstance(node, ast.Attribute) and node.attr in CLOCKS | {"elapsed"}


def test_only_the_time_limit_and_the_progress_bar_read_a_clock(nodes):
    assert {module for module, node in nodes if reads_a_clock(node)} == {"solvers/control.py", "progress.py"}


@pytest.mark.parametrize(
    ("options", "function", "keys", "prefix"),
    [
        (ProblemOptions, mx.Problem, SECTIONS, "--"),
        (Options, mx.Problem.solve, SECTIONS["solve"]["properties"], "--"),
        (ReadOptions, None, FILE, "--"),
        (WriteOptions, None, SECTIONS["output"]["properties"], "--output-"),
    ],
)
def test_each_option_reaches_every_route(options, function, keys, prefix, capsys):
    main(["fit", "--help"])
    flags = capsys.readouterr().out.replace(",", " ").split()
    for name, about in options.declared().items():
        assert name in keys
        assert function is None or name in inspect.signature(function).parameters
        assert about["kind"] == "data" or prefix + name.replace("_", "-") in flags
