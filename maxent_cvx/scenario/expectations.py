"""What a run is held against: the `expect:` section, and the baseline, which is an answer once recorded."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from maxent_cvx.errors import MaxEntError, ModelError, listing, number, suggestion
from maxent_cvx.files.multipliers import read_json, write_json
from maxent_cvx.job import BOUND, Figure
from maxent_cvx.model.align import arranged, entries
from maxent_cvx.model.axes import label_key
from maxent_cvx.model.data import Data, as_data, as_numbers
from maxent_cvx.model.expressions import cell
from maxent_cvx.model.rows import RowLabels
from maxent_cvx.scenario.arrays import Scope
from maxent_cvx.scenario.forms import Fields, Recipe

WORST_SHOWN = 5
_RECORD = "record it again with: maxent-cvx test --record"


@dataclass(frozen=True, eq=False)
class Expectations:
    """Its arrays are read only when they are checked: solving a scenario does not need them."""

    given: Fields
    scope: Scope
    baseline: Path

    def __post_init__(self) -> None:
        for key in self.given:
            if key in ("rtol", "atol") and not 0 <= self.given[key] < np.inf:
                raise self.given.at(key).error(f"{key!r} must be a number, 0 or more.")
            if "error" in self.given and key not in ("error", "message", "rtol", "atol"):
                raise self.given.at(key).error(f"An error leaves no answer to have {key!r}. Remove one.")

    def failures(self, outcome: Any, *, route: bool = True) -> list[str]:
        """Each that a result or an error does not meet. Without `route`, it does not count how that came."""
        given, failed = self.given, isinstance(outcome, MaxEntError)
        expected = given.get("error", "an answer")
        got = outcome.status if failed else "an answer"
        if got != expected:
            return [f"expected {expected}, got {got}" + f": {outcome}" * failed]
        found = [] if failed else list(self._of_numbers(outcome))
        for key in ("method", "rule") if route else ():
            if key in given and given[key] != (taken := getattr(outcome.solution, key)):
                found.append(f"{key}: expected {given[key]}, got {taken}")
        for phrase in given.get("message", ()) if route else ():
            what, text = ("message", str(outcome)) if failed else ("summary", outcome.summary())
            if " ".join(phrase.split()) not in " ".join(text.split()):
                found.append(f"expected {phrase!r} in the {what}: {text}")
        return found

    def record(self, result: Any) -> None:
        write_json(self.baseline, "figures", {name: one.data for name, one in _recordable(result).items()})

    def changes(self, outcome: Any) -> Iterator[str]:
        """How a result differs from the baseline, if there is one."""
        if isinstance(outcome, MaxEntError) or not self.baseline.exists():
            return
        figures, name = _recordable(outcome), self.baseline.name
        recorded, _ = read_json(self.baseline, "figures", _RECORD.capitalize())
        if changed := sorted(recorded.keys() ^ figures.keys()):
            yield f"only the scenario or {name} has the {listing(changed)}. If that is intended, {_RECORD}"
        yield from self.drift(figures, recorded, name)

    def drift(self, figures: Mapping[str, Figure], earlier: Mapping[str, Data], source: str) -> Iterator[str]:
        """Against a computed answer, whose own zeros are only as exact as a solver leaves them."""
        for name in filter(earlier.__contains__, figures):
            if _label_sets(earlier[name]) != _label_sets(figures[name].data):
                yield f"{name}: the labels are not those in {source}. If that is intended, {_RECORD}"
            else:
                noise = 1e-6 * min(figures[name].unit, 1.0)
                title = f"{name} against {source}"
                yield from self._differences(title, figures[name], earlier[name], noise, absent=0.0)

    def _of_numbers(self, result: Any) -> Iterator[str]:
        given = self.given
        whole = {key: wanted for key, wanted in given.items() if isinstance(wanted, Recipe)}
        figures = result.figures() if whole else {}
        for name, wanted in whole.items():
            if name not in figures:
                raise wanted.node.error(f"The sampled route gives no {name}. Leave it out.")
            yield from self._compared(name, figures[name], wanted, pairs=name != "values")
        for entry in given.get("cells", ()):
            with entry.node.blamed():
                chosen = cell(*entry["at"])
                yield from self._compared(chosen.text, result.value(chosen), entry["value"])
        for name, wanted in () if "multipliers" in whole else given.get("multipliers", {}).items():
            with wanted.node.blamed():
                yield from self._compared(f"multiplier of {name}", result.multiplier(name), wanted)
        if "integer" in given and given["integer"] != (is_whole := not (result.table.values % 1).any()):
            yield f"integer: {'every cell is' if is_whole else 'some cells are not'} whole"
        for name, wanted in given.get("answers", {}).items():
            if name not in result.answers:
                raise wanted.node.error(f"No question is named {name!r}. {suggestion(name, result.answers)}")
            yield from self._compared(name, result.answers[name], wanted)

    def _compared(self, title: str, figure: Figure, wanted: Recipe, pairs: bool = False) -> Iterator[str]:
        expected = wanted(self.scope, len(figure.rows.axes))
        if pairs and figure.rows.axes and not expected.shape:  # one number is not meant for the diagonal
            expected = as_data(np.where(np.eye(figure.rows.shape[0]), np.nan, expected.values))
        with wanted.node.blamed():
            yield from self._differences(title, figure, expected)

    def _differences(
        self, title: str, figure: Figure, expected: Data, noise: float = 0.0, absent: float = np.nan
    ) -> Iterator[str]:
        """Nothing if the figure is as expected, otherwise one message with its worst entries by label.

        `absent` is what is expected of an entry that is left out.
        """
        what = f"the expected {title}"
        rows = figure.rows
        found = figure.values
        expected = as_numbers(expected, what)
        if rows.axes[-1:] == (BOUND,) and expected.shape and not any(expected.names):
            expected = replace(expected, names=(BOUND.name, *expected.names[1:]))  # written as {low:, high:}
        if rows.listed is not None and not rows.masked and expected.shape:  # sparse: what is not stored is 0
            places, _ = entries(arranged(expected, rows.axes, what), rows.axes, what)
            places = np.union1d(places, np.ravel_multi_index(rows.listed, rows.shape))
            rows = RowLabels(rows.axes, np.unravel_index(places, rows.shape))
            found = rows.align(figure.data, title, 0)
        wanted = np.broadcast_to(rows.align(expected, what, absent), rows.count)
        if not (stated := ~np.isnan(wanted)).any():
            raise ModelError(f"In {what}, no number is given, so nothing would be checked. Give one.")
        # A 0 has no size of its own, so it borrows the smallest that is at hand.
        sizes = np.abs(np.where(np.isfinite(wanted), wanted, 0.0))
        sizes[sizes == 0] = sizes.min(where=sizes > 0, initial=figure.unit)
        with np.errstate(all="ignore"):
            gaps = np.abs(found - wanted)
            excess = np.nan_to_num(gaps / sizes, nan=np.inf)
            allowed = self.given.get("rtol", 1e-6) * (sizes + noise) + self.given.get("atol", 0.0)
        wrong = np.flatnonzero(stated & (found != wanted) & ~(gaps <= allowed))
        worst = wrong[np.argsort(-excess[wrong], kind="stable")[:WORST_SHOWN]].tolist()
        if lines := [_line(rows.name(k), float(wanted[k]), float(found[k])) for k in worst]:
            heading = f"{len(wrong):,} of {stated.sum():,} differ{'. The worst' * (len(wrong) > 1)}:"
            yield f"{title}: " + "\n  ".join([heading, *lines] if rows.axes else lines)


def _line(label: str, wanted: float, found: float) -> str:
    relative = f", {(found - wanted) / abs(wanted):+.2g} relative" if wanted else ""
    change = f"{found - wanted:+.3g}{relative}"
    return f"{label}{': ' * bool(label)}expected {number(wanted)}, got {number(found)} ({change})"


def _recordable(result: Any) -> dict[str, Figure]:
    return {**result.figures(), **{f"answer to {name}": figure for name, figure in result.answers.items()}}


def _label_sets(data: Data) -> list[set[object]]:
    return [set(map(label_key, labels or ())) for labels in data.labels]
