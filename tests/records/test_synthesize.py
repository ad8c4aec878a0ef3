import numpy as np
import pandas as pd
import pytest

import maxent_cvx as mx

RECORDS = pd.DataFrame(
    {"id": [f"{k:03}" for k in range(12)], "size": [1, 2, 3] * 4, "tenure": ["own", "rent"] * 6, "weight": 4}
).assign(puma=np.repeat(["A", "B"], 6))
MEMBERS = RECORDS.loc[RECORDS.index.repeat(RECORDS["size"]), ["id"]].assign(
    role=lambda persons: np.where(persons.id.duplicated(), "other", "head")
)
# A population that exists, with each zone drawn from its own sampling area. Its counts are the controls.
GEOGRAPHY = pd.DataFrame({"zone": list("pqrs"), "tract": [1, 1, 2, 2], "puma": list("AABB"), "county": "K"})
DRAWN = np.random.default_rng(0).integers(0, 6, 40) + np.repeat([0, 6], 20)
TRUTH = RECORDS.loc[DRAWN].assign(zone=np.repeat(list("pqrs"), [8, 12, 20, 0])).merge(GEOGRAPHY)
ZONES = GEOGRAPHY.assign(homes=[8, 12, 20, 0])


def counts(population, geography, variable):
    table = pd.crosstab(population[geography], population[variable]).rename_axis(columns="level")
    long = table.stack().reset_index(name="count").assign(variable=variable)
    return long[[geography, "variable", "level", "count"]]


CONTROLS = [counts(TRUTH, "zone", "size"), counts(TRUTH, "tract", "tenure")]


def made(records=RECORDS, zones=ZONES, controls=CONTROLS, **options):
    return mx.synthesize(records, zones, controls, id="id", total="homes", weight="weight", **options)


def test_controls_that_can_be_met_are_met_at_each_level():
    population = made()
    homes = population.households
    assert list(homes.columns) == ["zone", *RECORDS.columns]
    assert len(homes.merge(RECORDS)) == len(homes) == 40
    placed = homes.merge(GEOGRAPHY[["zone", "tract"]])
    assert counts(placed, "zone", "size").equals(CONTROLS[0])
    assert counts(placed, "tract", "tenure").equals(CONTROLS[1])
    assert list(population.fit.value) == [*CONTROLS[0]["count"], *CONTROLS[1]["count"]]
    assert "tract: tenure" in population.summary()


def test_the_seed_decides_the_population():
    assert made(random_state=1).households.equals(made(random_state=1).households)
    assert any(not made(random_state=seed).households.equals(made().households) for seed in (1, 2, 3))


@pytest.mark.parametrize("geography", ["tract", "county"])
def test_a_zone_draws_only_on_its_sampling_area(geography):
    population = made(controls=[CONTROLS[0], counts(TRUTH, geography, "tenure")], sampling_area="puma")
    homes = population.households
    assert list(homes.puma) == ["A"] * 20 + ["B"] * 20
    assert homes.tenure.value_counts().to_dict() == TRUTH.tenure.value_counts().to_dict()
    assert len(population.certificates) == (2 if geography == "tract" else 1)


def test_a_record_is_used_no_more_than_its_cap():
    records = RECORDS.assign(weight=[40] + [4] * 11)
    assert made(records, controls=CONTROLS[1]).households.id.value_counts()["000"] > 10
    assert made(cap=1).households.id.value_counts().max() <= 4
    with pytest.raises(mx.InfeasibleError, match="cap"):
        made(cap=0.5)


def test_members_follow_their_households_and_can_be_controlled():
    persons = TRUTH.merge(MEMBERS)
    population = made(controls=counts(persons, "zone", "role"), members=MEMBERS)
    homes, members = population.households.set_index("synthetic_household"), population.members
    assert counts(members, "zone", "role").equals(counts(persons, "zone", "role"))
    assert list(members.groupby("synthetic_household").size()) == list(homes["size"])
    assert list(members.id) == list(homes.id[members.synthetic_household])


def test_controls_that_disagree_with_the_total_give_way_and_are_reported(tmp_path):
    controls = pd.DataFrame({"zone": "p", "variable": "tenure", "level": ["own", "rent"], "count": [10, 8]})
    population = made(zones=ZONES[:1], controls=controls.assign(sd=[1, 2]))
    assert list(population.fit.value) == [8, 0]  # the 10 too many are shared as sd², 1 : 4
    population.report(tmp_path / "page.html")
    assert "tenure rent" in (tmp_path / "page.html").read_text(encoding="utf-8")


def test_controls_that_disagree_widely_share_the_difference():
    controls = CONTROLS[0].assign(count=CONTROLS[0]["count"] + 500)
    assert list(made(controls=controls).fit.value) == list(CONTROLS[0]["count"])


def test_a_column_of_the_records_is_never_replaced():
    homes = made(RECORDS.assign(zone="old")).households
    assert homes.columns[0] == "synthetic_zone" and set(homes.zone) == {"old"}


MISTAKES = {
    "id '000' is repeated": {"records": pd.concat([RECORDS, RECORDS[:1]])},
    "zone 'p' is repeated": {"zones": pd.concat([ZONES, ZONES[:1]])},
    "zone 'q' is in no tract": {"zones": ZONES.assign(tract=[1, None, 2, 2])},
    "zone 'q' is in the tract '9', which has no row": {"zones": ZONES.assign(tract=[1, 9, 2, 2])},
    "zone 'r' is not in the zones": {"zones": ZONES[:2]},
    "zone 'p' has 7.5 homes": {"zones": ZONES.assign(homes=7.5)},
    "level '3' of 'size'": {"records": RECORDS[RECORDS["size"] < 3]},
    "id '011', which is not among the records": {"records": RECORDS[:11], "members": MEMBERS},
    "'trakt'.*Did you mean 'tract'": {"controls": CONTROLS[1].rename(columns={"tract": "trakt"})},
    "zone 'r' is in the puma 'B', which has no record": {"records": RECORDS[:6], "sampling_area": "puma"},
    "positive multiple": {"cap": 0},
}


@pytest.mark.parametrize("message", MISTAKES)
def test_the_error_names_the_cause(message):
    with pytest.raises(mx.ModelError, match=message):
        made(**MISTAKES[message])


@pytest.mark.parametrize("heading", ["", "Unnamed: 0"])
def test_the_row_numbers_of_pandas_and_r_are_not_taken_for_zones(heading):
    zones, *controls = (frame.reset_index(names=heading) for frame in (ZONES, *CONTROLS))
    for some in (controls, controls[1:]):
        homes = made(zones=zones, controls=some).households
        assert homes.zone.value_counts().to_dict() == {"p": 8, "q": 12, "r": 20}


@pytest.mark.parametrize("columns", [["tract", "homes"], ["homes", "tract"]])
def test_numbers_with_no_heading_that_may_be_the_zones_are_refused(columns):
    with pytest.raises(mx.ModelError, match="the first column has no heading"):
        made(zones=ZONES[columns].reset_index(names=""), controls=CONTROLS[1:])
