"""Records in zones: conflicts are told in one zone, and the weighted sums are never written out."""

import numpy as np
import pytest

import maxent_cvx as mx
from maxent_cvx.core.operators import Contraction
from tests.conflicts.test_large import refusal

ZONES, RECORDS = 300, 1_000
RNG = np.random.default_rng(0)
SIZE, INCOME = RNG.integers(0, 4, (2, RECORDS))
WEIGHTS = {"size": np.eye(4)[SIZE], "income": np.eye(4)[INCOME], "persons": SIZE + 1.0 + (INCOME == 3)}
TABLE = RNG.lognormal(0, 1, (ZONES, RECORDS))


@pytest.fixture(autouse=True)
def never_written_out(monkeypatch):
    monkeypatch.setattr(Contraction, "matrix", None)


def conflict_with(**changed):
    targets = {name: TABLE @ weights for name, weights in WEIGHTS.items()} | changed
    known = [(mx.dot(WEIGHTS[name], over="record") == targets[name]).named(name) for name in WEIGHTS]
    return refusal(
        known, axes={"zone": ZONES, "record": RECORDS}, prior=np.ones((ZONES, RECORDS)), method="dual"
    )


def test_classes_that_add_up_differently_in_two_zones_though_not_in_all():
    sizes = TABLE @ WEIGHTS["size"]
    sizes[[7, 9], 0] += 5, -5
    conflict = conflict_with(size=sizes)
    assert (conflict.kind, conflict.shortfall) == ("shared_axis", pytest.approx(5))
    assert {member.labels[0] for member in conflict.members} in ({7}, {9})


@pytest.mark.parametrize("zones", [[11], range(ZONES)])
def test_fewer_persons_than_the_households_hold(zones):
    persons = TABLE @ WEIGHTS["persons"]
    persons[zones] *= 0.95  # each record's persons follow from its two classes
    conflict = conflict_with(persons=persons)
    (zone,) = {member.labels[0] for member in conflict.members}
    assert zone in zones and conflict.minimal and conflict.available == persons[zone]
    assert persons[zone] < conflict.needed <= persons[zone] / 0.95 * (1 + 1e-9)


def test_a_fault_of_too_many_zones_for_one_linear_program_is_told_in_one():
    size, income = np.divmod(np.arange(36), 6)
    weights = [np.eye(6)[size], np.eye(6)[income], size + 1.0 + (income == 3)]
    table = np.random.default_rng(0).lognormal(0, 1, (1_000, 36))
    known = [mx.dot(w, over="record") == k * table @ w for w, k in zip(weights, (1, 1, 0.95), strict=True)]
    conflict = refusal(known, axes={"zone": 1_000, "record": 36}, prior=np.ones(table.shape))
    assert conflict.minimal and len({member.labels[0] for member in conflict.members}) == 1
