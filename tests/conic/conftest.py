import cvxpy as cp
import pytest
from cvxpy.reductions.solvers.solving_chain import SolvingChain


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
    solve = SolvingChain.solve_via_data

    def breaking(*names):
        def solve_or_fail(chain, *arguments, **options):
            if chain.solver.name() in names:
                raise cp.SolverError("broken for this test")
            return solve(chain, *arguments, **options)

        monkeypatch.setattr(SolvingChain, "solve_via_data", solve_or_fail)

    return breaking
