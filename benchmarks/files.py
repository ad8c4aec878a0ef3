"""Start-up, and a fit from file to file against the script that one would otherwise write.

Each time is that of a whole process, with its imports.
"""

import compileall
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import openmatrix
import pandas as pd

import maxent_cvx
from benchmarks.harness import Row, best_time
from maxent_cvx.files import write_table

ZONES = 3_000
COMMAND = str(Path(sysconfig.get_path("scripts")) / "maxent-cvx")

SINKHORN = """
import numpy as np, ot

def fit(prior, rows, cols):
    total = rows.sum()
    a, b = rows / total, cols / total
    return total * ot.sinkhorn(a, b, -np.log(prior), 1.0, stopThr=1e-9 * b.mean())
"""
WITH_PANDAS = f"""{SINKHORN}
import pandas as pd

prior = pd.read_csv("prior.csv", index_col=0)
rows, cols = (pd.read_csv(name, index_col=0).squeeze().to_numpy() for name in ("rows.csv", "cols.csv"))
pd.DataFrame(fit(prior.to_numpy(), rows, cols), prior.index, prior.columns).to_csv("theirs.csv")
"""
WITH_OPENMATRIX = f"""{SINKHORN}
import openmatrix

with openmatrix.open_file("prior.omx") as file:
    prior, zones = np.array(file["trips"]), file.map_entries("zone")
rows, cols = (np.loadtxt(name, delimiter=",", skiprows=1)[:, 1] for name in ("rows.csv", "cols.csv"))
with openmatrix.open_file("theirs.omx", "w", filters={{}}) as file:
    file["trips"] = fit(prior, rows, cols)
    file.create_mapping("zone", zones)
"""


def run() -> Iterator[Row]:
    compileall.compile_dir(maxent_cvx.__path__[0], quiet=1)  # as pip does, and did for the peers
    seconds = _process([COMMAND, "--help"], None)
    yield Row("maxent-cvx --help", seconds, target="within 0.3 s", met=seconds <= 0.3)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        planted = _write_inputs(folder)
        yield _fit(folder, "csv", planted, "pandas + POT", WITH_PANDAS, 2)
        note = "; neither compresses its output"
        yield _fit(folder, "omx", planted, "openmatrix + POT", WITH_OPENMATRIX, 2.5, note)


def _process(command, folder):
    return best_time(lambda: subprocess.run(command, cwd=folder, check=True, capture_output=True))[0]


def _write_inputs(folder):
    """A gravity prior, and the margins of the prior times known factors, which is then the answer."""
    random = np.random.default_rng(0)
    x, y = random.random((2, ZONES))
    distance = np.hypot(x[:, None] - x, y[:, None] - y)
    prior = np.round(100 * np.exp(-4 * distance) * random.lognormal(size=distance.shape) + 0.0001, 4)
    planted = prior * np.outer(*random.lognormal(sigma=0.3, size=(2, ZONES)))
    zones = pd.RangeIndex(1, ZONES + 1, name="zone")
    write_table(folder / "prior.csv", pd.DataFrame(prior, zones, zones.rename(None)))
    with openmatrix.open_file(str(folder / "prior.omx"), "w") as file:
        file["trips"] = prior
        file.create_mapping("zone", list(zones))
    for name, axis in (("rows.csv", 1), ("cols.csv", 0)):
        pd.Series(planted.sum(axis), zones, name="total").to_csv(folder / name)
    return planted


def _fit(folder, ending, planted, peer, script, factor, note=""):
    arguments = f"fit --rows rows.csv --cols cols.csv --prior prior.{ending} -o ours.{ending}"
    ours = _process([COMMAND, *arguments.split()], folder)
    theirs = _process([sys.executable, "-c", script], folder)
    errors = [np.abs(_read(folder / f"{side}.{ending}") / planted - 1).max() for side in ("ours", "theirs")]
    if max(errors) > 1e-7:
        raise AssertionError(f"An answer in {ending} differs from the planted one: {errors}")
    notes = f"worst relative error of a cell {errors[0]:.0e} against {errors[1]:.0e}{note}"
    job = f"Fit {ZONES:,} × {ZONES:,} from {ending.upper()} to {ending.upper()}"
    return Row(job, ours, peer, theirs, f"{factor}× faster", factor * ours <= theirs, notes)


def _read(path):
    if path.suffix == ".csv":
        return pd.read_csv(path, index_col=0).to_numpy()
    with openmatrix.open_file(str(path)) as file:
        return np.array(file[file.list_matrices()[0]])
