"""The answer of `joint_distribution`: a distribution, with how it was found."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from maxent_cvx import report
from maxent_cvx.arrays import Floats
from maxent_cvx.errors import ModelError, error_size, number
from maxent_cvx.joint.distribution import Distribution, Law
from maxent_cvx.joint.knowledge import Knowledge, variable_name
from maxent_cvx.joint.marginals import Discrete, quietly
from maxent_cvx.joint.moments import Moment, indices_of
from maxent_cvx.joint.sources import describe

_LISTED = 20  # lines in a part of the summary


@dataclass(frozen=True, eq=False)
class JointFit:
    law: Law
    method: str
    route: str  # the method in words
    multipliers: Floats  # of the standardised scores
    moment_multipliers: dict[Moment, float]
    information: float
    error: float


class Strip(NamedTuple):
    """A marginal as it is drawn."""

    centres: Floats
    values: Floats  # a value that the variable can take, at or just above each centre
    density: Floats
    is_mass: bool = False


class JointDistribution(Distribution):
    """The maximum-entropy distribution, Π Pᵢ(xᵢ) Aᵢ(xᵢ) · exp(−Σ λᵢⱼ xᵢ xⱼ − Σ λₖ fₖ(x))."""

    def __init__(self, knowledge: Knowledge, answer: JointFit) -> None:
        super().__init__(answer.law, knowledge.names)
        self._knowledge, self._answer = knowledge, answer

    @property
    def method(self) -> str:
        """The route taken: "analytic", "numeric" or "perturbation"."""
        return self._answer.method

    @property
    def multipliers(self) -> Floats:
        """λᵢⱼ: negative for positive dependence, and 0 for an unknown pair. Ranks run from 0 to 1."""
        units = self._knowledge.units
        return self._answer.multipliers / np.outer(units, units) + 0.0

    @property
    def moment_multipliers(self) -> Floats:
        """λₖ for each of `moments`; 0 for a slack bound."""
        found = self._answer.moment_multipliers
        return np.array([found.get(moment, 0.0) + 0.0 for moment, _ in self._knowledge.moments])

    @property
    def mutual_information(self) -> float:
        """By how much the entropy is below that of independent variables, in nats."""
        return self._answer.information

    @property
    def error_estimate(self) -> float:
        """The error in the marginals, the correlations, the moments and λ, each in its natural unit."""
        return self._answer.error

    def pair_density(self, i: Hashable, j: Hashable, size: int = 100) -> tuple[Floats, Floats, Floats]:
        """(x, y, density) over the bulk of two variables, with density[a, b] at (x[a], y[b]).

        A discrete variable gives its values, or a histogram's centres if it has more than `size`.
        """
        if not isinstance(size, int | np.integer) or not 2 <= size <= 4000:
            raise ModelError(
                f"The size of the grid must be a whole number from 2 to 4,000, not {size!r:.60}."
            )
        pair = indices_of((i, j), self.names)
        x, y = (self._strip(k, size) for k in pair)
        ratio = self._law.marginal(pair).ratio(x.values, y.values)
        return x.centres, y.centres, ratio * np.outer(x.density, y.density)

    def plot(self, *which: Hashable) -> Any:
        """A matplotlib figure of each pair's density, with the marginals. By default, of the first five."""
        shown = indices_of(which, self.names) or tuple(range(min(self.dim, 5)))
        if len(shown) < 2:
            raise ModelError("plot() needs at least two variables.")
        return report.joint_figure(self, shown)

    def summary(self) -> str:
        """What was known, the multipliers, and how the answer was found."""
        knowledge, multipliers = self._knowledge, self.multipliers
        pairs = knowledge.known_pairs()
        parts = {
            "Marginals": [
                f"{variable_name(name)}: {describe(variable.marginal)}"
                for name, variable in zip(self.names, knowledge.variables, strict=True)
            ],
            f"Known {knowledge.noun}s": [
                f"{knowledge.listed(pair)}: {knowledge.stated(*pair, knowledge.correlation[pair])}, "
                f"λ = {number(multipliers[pair], 7)}"
                for pair in pairs
            ],
            "Moments": [
                f"{moment}, λ = {number(multiplier, 7)}"
                for (moment, _), multiplier in zip(knowledge.moments, self.moment_multipliers, strict=True)
            ],
        }
        lines = [f"Maximum-entropy joint distribution of {self.dim:,} variables"]
        for title, items in parts.items():
            more = [f"and {len(items) - _LISTED:,} more"] * (len(items) > _LISTED)
            lines += ["", title, *(f"  {item}" for item in items[:_LISTED] + more)] if items else []
        lines += [
            "",
            f"Method: {self.method} ({self._answer.route})",
            f"Mutual information: {number(self.mutual_information, 7)} nats",
            f"Error estimate: {error_size(self.error_estimate)}",
        ]
        return "\n".join(lines)

    def _strip(self, index: int, size: int) -> Strip:
        variable = self._knowledge.variables[index]
        marginal = variable.marginal
        if isinstance(marginal, Discrete):
            likely = (marginal.masses > 1e-3 * marginal.masses.max()) | (len(marginal.masses) <= 10)
            if likely.sum() <= size:
                return Strip(marginal.values[likely], marginal.values[likely], marginal.masses[likely], True)
        far, low, high, further = variable.quantile(np.array([-3.3, -1.28, 1.28, 3.3]))
        reach = 1.5 * (high - low) or np.inf  # so that a heavy tail does not squeeze the bulk
        edges = np.linspace(max(far, low - reach), min(further, high + reach), size + 1)
        centres = (edges[:-1] + edges[1:]) / 2
        if not isinstance(marginal, Discrete):
            return Strip(centres, centres, np.exp(quietly(marginal.logpdf, centres)))
        if (np.diff(marginal.values) == 1).all():
            values = np.round(centres - marginal.values[0]) + marginal.values[0]
            return Strip(centres, values, np.exp(quietly(marginal.logpdf, values)))
        masses = np.histogram(marginal.values, edges, weights=marginal.masses)[0]
        return Strip(centres, marginal.value_at(marginal.position_after(centres)), masses / np.diff(edges))
