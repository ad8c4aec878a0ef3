"""Baselines: a scenario's answer as it was once recorded, kept beside it as JSON."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from maxent_cvx.errors import listing
from maxent_cvx.files.multipliers import read_json, write_json
from maxent_cvx.model.axes import label_key
from maxent_cvx.model.data import Data
from maxent_cvx.scenario.figures import Figure, differences

_REMEDY = "If that is intended, record it again with: maxent-cvx test --record"


def path_beside(scenario: Path) -> Path:
    return scenario.with_suffix(".baseline.json")


def figures_of(result: Any) -> dict[str, Figure]:
    return {**result.figures(), **{f"answer to {name}": figure for name, figure in result.answers.items()}}


def record(scenario: Path, result: Any) -> Path:
    write_json(path_beside(scenario), "figures", {name: one.data for name, one in figures_of(result).items()})
    return path_beside(scenario)


def failures(scenario: Path, result: Any, rtol: float, atol: float) -> list[str]:
    """How a result differs from the baseline, if there is one."""
    path = path_beside(scenario)
    if not path.exists():
        return []
    recorded, _ = read_json(path, "figures", "Record it again with: maxent-cvx test --record")
    figures, found = figures_of(result), []
    if changed := recorded.keys() ^ figures.keys():
        found.append(f"only the scenario or {path.name} has the {listing(sorted(changed))}. {_REMEDY}")
    for name in (name for name in figures if name in recorded):
        was, now = (_label_sets(data) for data in (recorded[name], figures[name].data))
        if was != now:
            found.append(f"{name}: the labels are not those in {path.name}. {_REMEDY}")
        else:
            found += drift(f"{name} against {path.name}", figures[name], recorded[name], rtol, atol)
    return found


def drift(title: str, figure: Figure, earlier: Data, rtol: float, atol: float) -> list[str]:
    """Against a computed answer, whose own zeros are only as exact as a solver leaves them."""
    return differences(title, figure, earlier, rtol, atol + 1e-6 * rtol * min(figure.unit, 1.0))


def _label_sets(data: Data) -> list[set[object]]:
    return [set(map(label_key, labels or ())) for labels in data.labels]
