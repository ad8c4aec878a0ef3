"""Run the benchmarks, or the named ones, and write their tables into docs/benchmarks.md."""

import importlib
import os
import platform
import re
import sys
from importlib.metadata import version
from pathlib import Path

PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"
AREAS = (
    "fitting",
    "mixtures",
    "scaling_up",
    "noisy",
    "closed_forms",
    "conflicts",
    "analysis",
    "joint",
    "files",
    "segments",
    "records",
    "large",
)
PACKAGES = ("numpy", "scipy", "cvxpy", "pot", "aequilibrae", "humanleague", "ipfn", "entropy-pooling")
HEADING = "| Job | Ours | Against | Its time | Ratio | Target | Notes |\n" + "| --- " * 7 + "|"


def seconds(value):
    return f"{value:.3g} s" if value >= 1 else f"{1000 * value:.3g} ms"


def line(row):
    theirs = ratio = ""
    if row.theirs is not None:
        theirs = seconds(row.theirs)
        ratio = f"{row.ours / row.theirs:.2g}× its time" if row.is_cost else f"{row.theirs / row.ours:,.3g}×"
    verdict = "" if row.met is None else ", met" if row.met else ", **missed**"
    return f"| {' | '.join([row.job, seconds(row.ours), row.peer, theirs, ratio, row.target + verdict, row.notes])} |"


def machine():
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    versions = ", ".join(f"{name} {version(name)}" for name in PACKAGES)
    processor = named[1] if named else platform.processor()
    return f"{processor}, {os.cpu_count()} cores, {platform.system()}, Python {platform.python_version()}, {versions}."


def write(name, text):
    """Replace what stands between the page's two marks of this name."""
    mark = f"<!-- {name} -->"
    before, _, after = PAGE.read_text(encoding="utf-8").split(mark)
    PAGE.write_text(f"{before}{mark}\n{text}\n{mark}{after}", encoding="utf-8")


for area in sys.argv[1:] or AREAS:
    lines = [HEADING]
    for row in importlib.import_module(f"benchmarks.{area}").run():
        lines.append(line(row))
        print(lines[-1], flush=True)
    write(area, "\n".join(lines))
write("machine", machine())
