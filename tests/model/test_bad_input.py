import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import maxent_cvx as mx

CITIES = {"origin": ["Oslo", "Bergen"], "destination": ["Oslo", "Bergen"]}
ROWS = mx.row_sum() == [1, 2]


def stated(constraint, **options):
    return mx.solve([constraint], **({"axes": CITIES} | options))


MISTAKES = {
    "wrong length": (lambda: stated(mx.row_sum() == [1, 2, 3]), "3.*2"),
    "unknown label": (lambda: stated(mx.row_sum() == {"Bergn": 1}), "Did you mean 'Bergen'"),
    "unknown axis": (lambda: stated(mx.margin("orign") == 1), "Did you mean 'origin'"),
    "repeated label on an axis": (lambda: stated(ROWS, axes={"a": ["x", "x"]}), "'x'"),
    "repeated label in data": (lambda: stated(mx.row_sum() == pd.Series([1, 2], ["Oslo", "Oslo"])), "Oslo"),
    "negative target": (lambda: stated(mx.row_sum() == [1, -2]), "negative.*Bergen"),
    "infinite target": (lambda: stated(mx.row_sum() == [1, np.inf]), "infinite.*Bergen"),
    "text as a target": (lambda: stated(mx.row_sum() == [1, "many"]), "many"),
    "crossed bounds": (lambda: stated(mx.total().between(5, 3)), "5 is above.*3"),
    "negative prior": (lambda: stated(ROWS, prior=[[1, -1], [1, 1]]), "negative.*signed=True"),
    "missing prior": (lambda: stated(ROWS, prior=[[1, np.nan], [1, 1]]), "missing"),
    "ragged prior": (lambda: stated(ROWS, prior=[[1, 1], [1]]), "prior|length|ragged"),
    "prior without a label": (lambda: stated(ROWS, prior=pd.DataFrame({"Oslo": {"Oslo": 1}})), "Bergen"),
    "two priors": (lambda: stated(ROWS, prior=1, log_prior=0), "not both"),
    "missing weight": (lambda: stated(mx.dot([[1, np.nan], [1, 1]]) == 1), r"\(Oslo, Bergen\)"),
    "incomplete grouping": (lambda: stated(mx.row_sum().grouped(origin={"Oslo": "e"}) == 1), "Bergen"),
    "missing share": (lambda: stated(mx.row_sum().proportional_to({"Oslo": 1})), "Bergen"),
    "unlike axes": (lambda: stated(mx.symmetric(), axes=(2, 3)), "same labels"),
    "chained comparison": (lambda: 0 <= mx.total() <= 1, "between"),
    "not a constraint": (lambda: stated(mx.total()), "constraint"),
    "no axes": (lambda: mx.solve([mx.total() == 1]), "axes"),
    "unknown objective": (lambda: stated(ROWS, objective="entropie"), "Did you mean 'entropy'"),
    "unknown method": (lambda: stated(ROWS, method="duel"), "Did you mean 'dual'"),
    "unknown option": (lambda: stated(ROWS, tolerance=1e-3), "tolerance"),
    "unknown solver": (lambda: stated(ROWS, solver="CLARABELL"), "Did you mean 'CLARABEL'"),
    "no closed form": (lambda: stated(mx.dot([[1, 2], [3, 5]]) == 2, method="analytic"), "No closed form"),
    "sd for only some": (
        lambda: stated(mx.total().near(3, sd=1) & mx.row_sum().near([1, 2])),
        "all or for none",
    ),
    "too many axes": (lambda: stated(mx.total() == 1, axes=(1,) * 25), "24"),
}


@pytest.mark.parametrize("name", MISTAKES)
def test_the_error_names_the_cause(name):
    call, cause = MISTAKES[name]
    with pytest.raises(mx.ModelError, match=cause):
        call()


def test_an_unbounded_total_names_cells_that_nothing_limits():
    with pytest.raises(mx.UnboundedError, match="Bergen"):
        stated(mx.row_sum() <= {"Oslo": 3})


TOO_LARGE = """
import resource
import numpy as np
import maxent_cvx as mx
resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31))
n = 200_000
deep = []
for _ in range(100_000):
    deep = [deep]
for call in [
    lambda: mx.solve([mx.row_sum() <= np.ones(n), mx.col_sum() <= np.ones(n)]).values,
    lambda: mx.solve([mx.row_sum() == np.ones(n), mx.block_sum([0, 1], [1, 2]) == 1], axes=(n, n)),
    lambda: mx.solve([mx.total() == 1], axes=(n, n), prior=2.0),
    lambda: mx.solve([mx.cells() <= 1, mx.dot(2.0) == 5], axes=(n, n), method="conic"),
    lambda: mx.solve([mx.total() == 1], axes=(10**12,)),
    lambda: mx.solve([mx.total() == 1], axes=(10**5,) * 5),
    lambda: mx.solve(deep, axes=(2,)),
    lambda: mx.solve([mx.total() == 1], axes=(19_000, 19_000), prior=2.0),
]:
    try:
        call()
        print("solved")
    except mx.ModelError as error:
        print(str(error).replace("\\n", " "))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory is Linux's")
def test_what_is_too_large_is_refused_under_a_cap_on_memory():
    lines = subprocess.check_output([sys.executable, "-c", TOO_LARGE], text=True).splitlines()
    assert all("40,000,000,000 numbers (320.0 GB)" in line for line in lines[:4])
    assert all("limit" in line or "from 1 to" in line for line in lines[4:7])
    assert "not enough memory" in lines[7]
