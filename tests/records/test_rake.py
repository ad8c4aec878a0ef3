import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import maxent_cvx as mx

RNG = np.random.default_rng(0)
PEOPLE = pd.DataFrame(
    {
        "sex": RNG.choice(["f", "m"], 120),
        "age": RNG.choice([1, 2, 3], 120),
        "region": RNG.choice(["north", "south"], 120),
        **{name: RNG.uniform(1, 3, 120) for name in ("w", "r1", "r2")},
    }
)
SHARES = {"sex": {"f": 0.6, "m": 0.4}, "age": {1: 0.2, 2: 0.3, 3: 0.5}}


def raked(frame, weights, shares=SHARES):
    """The textbook's loop. Those who gave no answer are left as they are, but for the total."""
    weights, total = weights.copy(), weights.sum()
    for _ in range(200):
        for variable, levels in shares.items():
            sums = weights.groupby(frame[variable]).sum()
            weights *= frame[variable].map(pd.Series(levels) * sums.sum() / sums).fillna(1)
    return weights * total / weights.sum()


def sheet(column, times, shares=SHARES, **more):
    rows = [(name, str(level), times * x) for name, levels in shares.items() for level, x in levels.items()]
    return pd.DataFrame(rows, columns=["variable", "level", column]).assign(**more)


@pytest.mark.parametrize(
    ("targets", "total"),
    [
        (SHARES, None),
        ({"sex": {"f": 60, "m": 40}, "age": pd.Series(SHARES["age"])}, None),
        (sheet("Percent", 100), None),
        (sheet("percent", 100).astype(str).assign(percent=lambda t: t.percent + "%"), None),
        (sheet("share", 1, sd=0.01), None),
        (pa.table(sheet("count", 5000)), 5000),
        ({"sex": {"f": 6, "m": 4}, "age": {1.0: 2, "2": 3, "3.0": 5}}, 10),
    ],
)
def test_each_form_of_targets(targets, total):
    expected = raked(PEOPLE, PEOPLE.w) * (total or PEOPLE.w.sum()) / PEOPLE.w.sum()
    assert_allclose(mx.rake(PEOPLE, targets, weight="w").values, expected, rtol=1e-7)


def test_the_weights_are_labelled_as_the_records_are():
    people = PEOPLE.set_axis(pd.Index([f"{k:03}" for k in range(120)], name="id"))
    assert_allclose(
        mx.rake(people, SHARES).to_pandas()[people.index], raked(people, 0 * people.w + 1), rtol=1e-7
    )


def test_rounded_shares_are_rescaled():
    weights = mx.rake(PEOPLE, {"age": {1: 33, 2: 33, 3: 33}}).to_pandas()
    assert_allclose(weights.groupby(PEOPLE.age).sum(), 40)


def test_groups_are_raked_separately():
    other = {"sex": {"f": 0.3, "m": 0.7}}
    targets = pd.concat([sheet("share", 1, region="north"), sheet("share", 1, other, region="south")])
    for given, south in ((SHARES, SHARES), (targets, other)):
        weights = mx.rake(PEOPLE, given, weight="w", by="region").to_pandas()
        for (_, group), shares in zip(PEOPLE.groupby("region"), (SHARES, south), strict=True):
            assert_allclose(weights[group.index], raked(group, group.w, shares), rtol=1e-7)


@pytest.mark.parametrize("by", [None, "region"])
def test_each_replicate_is_raked_too(by):
    weights = mx.rake(PEOPLE, SHARES, weight="w", by=by, replicates=["r1", "r2"]).to_pandas()
    assert list(weights.columns) == ["w", "r1", "r2"]
    for _, group in PEOPLE.groupby(by) if by else [(None, PEOPLE)]:
        for name in weights:
            assert_allclose(weights.loc[group.index, name], raked(group, group[name]), rtol=1e-7)


@pytest.mark.parametrize("replicates", [None, ["r"]])
@pytest.mark.parametrize(("targets", "total"), [({"f": 0.75, "m": 0.25}, 3), ({"f": 300, "m": 100}, 400)])
def test_shares_hold_among_those_who_answered(targets, total, replicates):
    """The two who answered get e^(−λ/4) and e^(3λ/4) of what the third gets, and their ratio is 3."""
    people = pd.DataFrame({"sex": ["f", "m", None], "r": 1})
    solution = mx.rake(people, {"sex": targets}, replicates=replicates)
    expected = np.array([3**0.25, 3**-0.75, 1])
    assert_allclose(solution.values.reshape(3, -1)[:, -1], expected * total / expected.sum(), rtol=1e-7)
    assert "1 gave no answer" in solution.summary()


@pytest.mark.parametrize("replicates", [None, ["r"]])
@pytest.mark.parametrize(
    ("column", "figures", "totals"), [("count", [300, 100], 400), ("share", [0.75, 0.25], 10)]
)
def test_with_an_sd_those_who_gave_no_answer_keep_their_part(column, figures, totals, replicates):
    """They have a fifth of the weight in the north, and there are none in the south."""
    people = pd.DataFrame({"sex": ["f", "m", None, "f", "m"], "w": [4, 4, 2, 5, 5], "area": list("nnnss")})
    targets = pd.DataFrame(
        {"area": list("nnss"), "variable": "sex", "level": list("fmfm"), column: figures * 2}
    )
    solution = mx.rake(
        people.assign(r=people.w), targets.assign(sd=0.1), weight="w", by="area", replicates=replicates
    )
    assert_allclose(solution.values.reshape(5, -1)[:, -1] / totals, [0.6, 0.2, 0.2, 0.75, 0.25], rtol=1e-7)


def test_measured_shares_hold_among_those_who_answered_after_other_targets_have_moved_them():
    """Nobody in the south left the question blank, and the south grows from 2/6 to 3/4 of the total."""
    people = pd.DataFrame({"sex": ["f", "m", None, None, "f", "m"], "area": list("nnnnss")})
    shares = {"area": {"n": 0.25, "s": 0.75}, "sex": {"f": 0.6, "m": 0.4}}
    weights = mx.rake(people, sheet("share", 1, shares, sd=[None, None, 0.01, 0.01])).to_pandas()
    sums = weights.groupby(people.sex).sum()
    assert_allclose(sums / sums.sum(), [0.6, 0.4], rtol=1e-6)
    assert_allclose(weights.groupby(people.area).sum(), [1.5, 4.5], rtol=1e-7)


@pytest.mark.parametrize("north", [{"count": [30, 10], "sd": 1}, {"count": [30, None]}])
def test_an_sd_or_a_blank_in_one_group_does_not_change_another(north):
    people = pd.DataFrame({"sex": ["f", "m", None] * 2, "area": list("nnnsss")})
    own = {"n": north, "s": {"count": [300, 100]}}
    targets = [pd.DataFrame({"area": k, "variable": "sex", "level": ["f", "m"], **x}) for k, x in own.items()]
    south = np.array([3**0.25, 3**-0.75, 1])
    weights = mx.rake(
        people, pd.concat([each.astype({"count": float}) for each in targets]), by="area"
    ).values
    assert_allclose(weights[3:], south * 400 / south.sum(), rtol=1e-7)


def test_counts_that_disagree_move_by_their_sd():
    targets = pd.DataFrame(
        {"variable": ["sex", "sex", "all"], "level": ["f", "m", "y"], "count": [50, 50, 110]}
    )
    weights = mx.rake(PEOPLE.assign(all="y"), targets.assign(sd=[1, 2, None])).to_pandas()
    assert_allclose(weights.groupby(PEOPLE.sex).sum(), [52, 58], rtol=1e-7)


def test_bounds_are_multiples_of_the_design_weight():
    people = pd.DataFrame({"a": list("xxyy"), "b": list("uvuv"), "w": 2.0})
    targets = {"a": {"x": 70, "y": 30}, "b": {"u": 70, "v": 30}}  # unbounded, the first would get 3.92
    weights = mx.rake(people, targets, weight="w", bounds=(None, 1.8)).values
    assert_allclose(weights, [3.6, 2, 2, 0.4], rtol=1e-7)
    with pytest.raises(mx.InfeasibleError, match="bounds"):
        mx.rake(people, targets, weight="w", bounds=(0.9, 1.1))


HOMES = pd.DataFrame(
    {"tenure": ["own", "own", "rent"], "area": "x", "r": 1}, pd.Index(["01", "02", "03"], name="home")
)
MEMBERS = pd.DataFrame(
    {"home": ["01", "02", "02", "02", "03"], "age": ["old", "old", "young", "young", "young"]}
)


@pytest.mark.parametrize("more", [{}, {"by": "area", "replicates": ["r"]}])
@pytest.mark.parametrize(
    ("column", "figures", "expected"),
    [("count", [30, 15, 30, 35], [20, 10, 15]), ("share", [2 / 3, 1 / 3, 6 / 13, 7 / 13], [4 / 3, 2 / 3, 1])],
)
def test_a_variable_of_the_members_counts_persons(column, figures, expected, more):
    levels = {"variable": ["tenure", "tenure", "age", "age"], "level": ["own", "rent", "old", "young"]}
    targets = pd.DataFrame(levels | {column: figures, "area": "x"})
    weights = mx.rake(HOMES, targets, members=MEMBERS, **more).values
    assert_allclose(weights.reshape(3, -1)[:, -1], expected, rtol=1e-7)


def test_crossed_variables():
    counts = PEOPLE.groupby(["sex", "age"]).size() * [2, 3, 4, 5, 6, 7]
    weights = mx.rake(PEOPLE, {("sex", "age"): counts}).values
    assert_allclose(weights, 1 + PEOPLE.age + 3 * (PEOPLE.sex == "m"))


def test_a_level_with_no_record_may_have_a_target_of_zero():
    assert_allclose(mx.rake(HOMES, {"tenure": {"own": 4, "rent": 3, "free": 0}}).values, [2, 2, 3])


MISTAKES = {
    "No record has the level '4' of 'age'": lambda: mx.rake(PEOPLE, {"age": {1: 20, 2: 30, 3: 40, 4: 10}}),
    "'mm' of 'sex'.*Did you mean 'm'": lambda: mx.rake(PEOPLE, {"sex": {"f": 50, "mm": 50}}),
    "No record in the region 'north' has the level 'm'": lambda: mx.rake(
        PEOPLE.query("region == 'south' or sex == 'f'"), SHARES, by="region"
    ),
    "level '3' of 'age' has records, but no target": lambda: mx.rake(PEOPLE, {"age": {1: 50, 2: 50}}),
    "shares of 'sex' add up to 90, not 100": lambda: mx.rake(PEOPLE, sheet("percent", 90)),
    "shares of 'sex' add up to 0.9": lambda: mx.rake(PEOPLE, {"sex": {"f": 0.5, "m": 0.4}}),
    "shares of 'age' add up to 99.5": lambda: mx.rake(PEOPLE, SHARES | {"age": {1: 20.1, 2: 30.2, 3: 49.2}}),
    "'m' of 'sex' has no share": lambda: mx.rake(PEOPLE, sheet("share", 1, {"sex": {"f": 1, "m": np.nan}})),
    "level 'f' of 'sex' is repeated": lambda: mx.rake(PEOPLE, pd.concat([sheet("share", 1)] * 2)),
    "variable 'sexx'.*Did you mean 'sex'": lambda: mx.rake(PEOPLE, {"sexx": {"f": 1}}),
    "sd is a percentage": lambda: mx.rake(PEOPLE, sheet("count", 500, sd="5%")),
    "count, percent or share": lambda: mx.rake(PEOPLE, sheet("n", 1)),
    "counts cannot serve every region": lambda: mx.rake(PEOPLE, sheet("count", 50), by="region"),
    "region 'nord' is not in the records": lambda: mx.rake(
        PEOPLE, sheet("share", 1, region="nord"), by="region"
    ),
    "no target in the region 'south'": lambda: mx.rake(
        PEOPLE, sheet("share", 1, region="north"), by="region"
    ),
    "w in data row 2 is blank": lambda: mx.rake(HOMES.assign(w=[1, None, 1]), SHARES, weight="w"),
    "w in data row 3 is many": lambda: mx.rake(HOMES.assign(w=["1", "2", "many"]), SHARES, weight="w"),
    "r in data row 1 is -1.*another estimator": lambda: mx.rake(HOMES.assign(r=-1), SHARES, replicates=["r"]),
    "index '01' is repeated": lambda: mx.rake(pd.concat([HOMES, HOMES]), SHARES),
    "home '01'.*repeated": lambda: mx.rake(pd.concat([HOMES, HOMES]), SHARES, members=MEMBERS),
    "home '03', which is not among the records": lambda: mx.rake(HOMES[:2], SHARES, members=MEMBERS),
    "column of ids": lambda: mx.rake(PEOPLE, SHARES, members=MEMBERS),
    "Both the records and their members have 'age'": lambda: mx.rake(
        HOMES.assign(age="old"), {"age": {"old": 1}}, members=MEMBERS
    ),
    "low and a high multiple": lambda: mx.rake(PEOPLE, SHARES, bounds=(3, 1)),
    "no option 'weights'": lambda: mx.rake(PEOPLE, SHARES, weights="w"),
    "no rows": lambda: mx.rake(PEOPLE[:0], SHARES),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_the_error_names_the_cause(message):
    with pytest.raises(mx.ModelError, match=message):
        MISTAKES[message]()


def test_a_column_called_weight_that_is_not_used_is_pointed_out():
    people = PEOPLE.rename(columns={"w": "weight"})
    assert "Every record starts at 1" in mx.rake(people, SHARES).summary()
    assert "Every record starts at 1" not in mx.rake(people, SHARES, weight="weight").summary()


def test_a_variable_of_the_members_may_be_crossed_with_one_of_their_household():
    counts = {("own", "old"): 30, ("own", "young"): 20, ("rent", "young"): 7}
    assert_allclose(
        mx.rake(HOMES, {("tenure", "age"): counts}, members=MEMBERS).values, [20, 10, 7], rtol=1e-7
    )
