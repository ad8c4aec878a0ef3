"""Published files, against the figures that came with them."""

import numpy as np
import pytest

from maxent_cvx.files import read_data, read_labels, read_table


def test_the_census_workbook_gives_the_published_flows(data):
    path = data / "migration_us/census_2016_as_published.xls"
    flows = read_data(path, square=True, exclude="Puerto Rico", transpose=True, blank=0)
    clean = read_data(data / "migration_us/flows_2016.csv")
    assert flows.labels == clean.labels and np.array_equal(flows.values, clean.values)
    assert flows.values.sum() == 7_552_536


def test_the_census_workbook_without_options_holds_only_places(data):
    path = data / "migration_us/census_2016_as_published.xls"
    frame, states = read_table(path), list(read_table(data / "migration_us/flows_2016.csv").index)
    assert list(frame.index) == [*states, "Puerto Rico"]
    assert list(frame.columns) == [*states, "Puerto Rico", "U.S. Island Area", "Foreign Country"]
    assert read_table(path, column="MOE").loc["Alabama", "Alaska"] == 580


@pytest.mark.parametrize(("table", "total"), [(1, 10_123_528 - 950), (2, 11_633_472 + 1)])
def test_the_division_tables_lose_their_totals(table, total, data):
    flows = read_data(data / f"migration_us/divisions_table{table}_messy.csv")
    assert flows.labels[0] == flows.labels[1] and flows.labels[0][0] == "New England"
    assert np.array_equal(np.isnan(flows.values), np.eye(9, dtype=bool))
    assert np.nansum(flows.values) == total


def test_the_use_table_loses_its_subtotals(data):
    full, part = (
        read_table(data / f"io_us_use/{name}.csv") for name in ("use_2017_full", "intermediate_2017")
    )
    assert full.shape == (79 - 3, 94 - 3) and full.loc[part.index, part.columns].equals(part)


def test_the_omx_sample(data):
    skim = read_data(data / "omx_sample/example.omx", matrix="IVT", missing=999999)
    assert skim.shape == (485, 485) and skim.labels[0][0] == 4071 and np.nanmax(skim.values) < 999999


def test_routing_times_demand_gives_the_loads(data):
    routing, demand, loads = (
        read_table(data / f"network_abilene/{name}.csv")
        for name in ("routing", "demand_first", "link_loads_first")
    )
    carried = routing * demand.stack().loc[routing.index.droplevel("link")].to_numpy()
    assert carried.groupby("link").sum().to_dict() == loads.to_dict()


def test_the_school_sample(data):
    path = data / "raking_schools/sample.csv"
    weights, types = read_data(path, column="pw"), read_labels(path, column="stype")
    assert weights.shape == (183,) and weights.labels == types.labels and set(types.values) == set("EHM")
    assert read_table(path)["pw"].sum() == pytest.approx(6194)


@pytest.mark.parametrize(
    ("name", "shape", "total"),
    [
        ("hair_eye_color", (4, 4, 2), 592),
        ("occupational_status", (8, 8), 3498),
        ("dayton_survey", (2,) * 5, 2276),
    ],
)
@pytest.mark.parametrize("options", [{}, {"column": "count"}])
def test_contingency_tables(name, shape, total, options, data):
    table = read_data(data / f"loglinear/{name}.csv", **options)
    assert (table.shape, table.values.sum()) == (shape, total)


def test_the_compressed_sample_households(data):
    households = read_table(data / "small_area_knox/cind_4701601.csv.gz")
    assert households.shape == (2709, 182) and set(households["txv_own_no_vehicle"]) == {0, 1}
