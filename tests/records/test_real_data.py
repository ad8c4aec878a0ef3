"""Published weights, and populations whose fit is counted afresh from what was written."""

import numpy as np
import pandas as pd
import pytest

import maxent_cvx as mx
from maxent_cvx.cli import main


@pytest.mark.parametrize("margins", ["stype sch_wide", "stype:sch_wide comp_imp"])
def test_schools_get_their_published_weights(data, tmp_path, margins):
    folder, parts = data / "raking_schools", []
    for variable in margins.split():
        totals = pd.read_csv(folder / f"population_{variable.replace(':', '_by_')}.csv")
        levels = totals.iloc[:, :-1].agg(":".join, axis=1)
        parts.append(pd.DataFrame({"variable": variable, "level": levels, "count": totals.total}))
    pd.concat(parts).to_csv(tmp_path / "targets.csv", index=False)
    files = [
        "--records",
        folder / "sample.csv",
        "--targets",
        tmp_path / "targets.csv",
        "-o",
        tmp_path / "out.csv",
    ]
    assert main(["rake", "--weight", "pw", *map(str, files)]) == 0
    raked = pd.read_csv(tmp_path / "out.csv")
    found = {
        "mean api00": round(np.average(raked.api00, weights=raked.raked_weight), 2),
        "total enroll": round(raked.enroll @ raked.raked_weight),
    }
    published = pd.read_csv(folder / "published.csv").set_index("margins").loc[[margins]]
    assert [found[statistic] for statistic in published.statistic] == list(published.value)


def test_calm_is_ten_times_closer_than_populationsim(data, tmp_path):
    folder, out = data / "population_calm", tmp_path / "out.csv"
    flags = ["--records", folder / "households.csv", "--id", "household", "--weight", "weight", "-o", out]
    flags += ["--zones", folder / "zones.csv", "--total", "households"]
    flags += ["--controls", folder / "zone_controls.csv", "--controls", folder / "tract_controls.csv"]
    assert main(["synthesize", *map(str, flags)]) == 0
    zones = pd.read_csv(folder / "zones.csv", dtype=str)
    made = pd.read_csv(out, dtype=str).merge(zones)
    assert list(made.zone.value_counts().reindex(zones.zone, fill_value=0)) == list(
        zones.households.astype(int)
    )
    for level, theirs in (("zone", 394), ("tract", 174)):
        controls = pd.read_csv(folder / f"{level}_controls.csv", dtype=str).set_index(
            [level, "variable", "level"]
        )
        counts = made.melt(level, controls.index.unique("variable"), value_name="level").value_counts()
        misses = counts.reindex(controls.index, fill_value=0) - controls["count"].astype(int)
        assert misses.abs().sum() <= theirs / 10


def test_knox_reaches_the_listed_objective(data):
    def read(name):
        return pd.read_csv(data / "small_area_knox" / f"{name}_4701601.csv.gz", index_col=0).rename_axis(
            index=None
        )

    traits, weights = read("cind").reset_index(drop=True), read("wt").to_numpy().ravel()
    blocks, blocks_sd, tracts, tracts_sd = map(read, ("cg2", "sg2", "cg1", "sg1"))
    tract_of, q = (
        pd.Series(blocks.index // 10, blocks.index),
        pd.Series(weights / len(blocks)).rename_axis("record"),
    )
    sums = mx.dot(traits, over="record")
    x = mx.solve(
        [
            sums.near(blocks, blocks_sd),
            sums.grouped(zone=tract_of).near(tracts, tracts_sd),
            mx.total() == weights.sum(),
        ],
        axes={"zone": blocks.index, "record": len(q)},
        prior=q,
        prior_sd=np.sqrt(q * weights.mean()),
    ).values
    made = pd.DataFrame(x @ traits.to_numpy(float), blocks.index, traits.columns)
    misses = pd.concat([(made - blocks) / blocks_sd, (made.groupby(tract_of).sum() - tracts) / tracts_sd])
    divergence = (x * np.log(np.maximum(x, 1e-300) / q.to_numpy()) - x + q.to_numpy()).sum() / weights.mean()
    assert divergence + (misses.to_numpy() ** 2).sum() / 2 == pytest.approx(3649.179649, rel=1e-8)
