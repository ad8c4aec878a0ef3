"""Options are checked in one way, and named in a message as the user would write them."""

import numpy as np
import pytest

import maxent_cvx as mx
from maxent_cvx.limits import within_memory
from maxent_cvx.options import option_syntax, setting


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"method": "duel"}, "Did you mean 'dual'"),
        ({"tol": 0}, "from 1e-15 to below 1"),
        ({"tol": np.nan}, "from 1e-15"),
        ({"time_limit": -1}, "a number from 0,"),
        ({"time_limit": "soon"}, "a number from 0,"),
        ({"cross_check": "always"}, "true or false, or 'auto'"),
        ({"signed": "no"}, "true or false"),
        ({"timelimit": 1}, "Did you mean 'time_limit'"),
    ],
)
def test_a_wrong_option_is_named(options, words):
    with pytest.raises(mx.ModelError, match=words) as caught:
        mx.solve([mx.total() == 1], axes=(2,), **options)
    assert [caught.value.option] == list(options)


def test_none_is_the_default():
    problem = mx.Problem(constraints=[mx.total() == 1], axes=(2,), objective=None)
    assert problem.solve(tol=None, time_limit=np.inf, cross_check=False).values.tolist() == [0.5, 0.5]


@pytest.mark.parametrize(
    ("syntax", "written"),
    [
        ("python", ["fill_down", "fill_down=False", "zero='-'"]),
        ("yaml", ["fill_down", "'fill_down: false'", "'zero: \"-\"'"]),
        ("--prior-", ["--prior-fill-down", "--no-prior-fill-down", '--prior-zero "-"']),
    ],
)
def test_syntax(syntax, written):
    with option_syntax(syntax):
        assert [setting("fill_down"), setting("fill_down", False), setting("zero", "-")] == written


def test_lack_of_memory_is_a_model_error_in_every_kind_of_member():
    from functools import cached_property

    def too_much(self):
        return np.empty(2**58)

    members = {"call": too_much, "plain": property(too_much), "kept": cached_property(too_much)}
    greedy = within_memory(type("Greedy", (), members))()
    for use in (greedy.call, lambda: greedy.plain, lambda: greedy.kept):
        with pytest.raises(mx.ModelError, match="not enough memory"):
            use()
