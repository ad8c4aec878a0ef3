import cvxpy as cp
import pytest


@pytest.fixture(params=["CLARABEL", "ECOS", "SCS"])
def solver(request):
    if request.param not in cp.installed_solvers():
        pytest.skip(f"{request.param} is not installed")
    return request.param


@pytest.fixture(params=[1, 1e-9, 1e12])
def unit(request):
    return request.param


@pytest.fixture
def break_solvers(monkeypatch):
    """Call it with the names of the solvers that are to fail."""
    solve = cp.Problem.solve

    def breaking(*names):
        def solve_or_fail(problem, solver=None, **options):
            if solver in names:
                raise cp.SolverError("broken for this test")
            return solve(problem, solver=solver, **options)

        monkeypatch.setattr(cp.Problem, "solve", solve_or_fail)

    return breaking
