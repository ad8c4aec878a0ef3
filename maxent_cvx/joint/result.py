"""The answer of `joint_distribution`: a distribution, with how it was found."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from itertools import islice
from math import prod
from textwrap import fill
from typing import Any, NamedTuple

import numpy as np

from maxent_cvx import report
from maxent_cvx.arrays import Floats, Ints
from maxent_cvx.errors import ModelError, counted, error_size, listing, number
from maxent_cvx.joint.distribution import Distribution
from maxent_cvx.joint.factor_graph import FactorGraph
from maxent_cvx.joint.factors import GroupFactor
from maxent_cvx.joint.fits import GroupFit
from maxent_cvx.joint.groups import PEARSON, Group, variable_name
from maxent_cvx.joint.law import Law
from maxent_cvx.joint.moments import StatedMoment, indices_of
from maxent_cvx.joint.variables import Discrete
from maxent_cvx.options import JointOptions

_LISTED = 20  # lines in a part of the summary
_REMOTE = 1 / 3  # a rank correlation below this share of the correlation is pointed out


class Strip(NamedTuple):
    """A marginal as it is drawn."""

    centres: Floats
    values: Floats  # a value that the variable can take, at or just above each centre
    density: Floats
    is_mass: bool = False


class JointDistribution(Distribution):
    """The maximum-entropy distribution, Π Pᵢ(xᵢ) Aᵢ(xᵢ) · exp(−Σ λᵢⱼ xᵢ xⱼ − Σ λₖ fₖ(x)).

    method: the route taken, which is "analytic", "numeric", "sampled" or "perturbation".
    multipliers: λᵢⱼ, negative for positive dependence, and 0 for an unknown pair. Ranks run from 0 to 1.
    moment_multipliers: λₖ for each of `moments`; 0 for a slack bound.
    error_estimate: the error in the correlations and the moments, and on a grid also in the marginals and λ.
    """

    def __init__(
        self,
        whole: Group,
        fits: Sequence[GroupFit],
        restated: Mapping[StatedMoment, float],
        options: JointOptions,
    ) -> None:
        # One factor graph holds the answers from grids, and the variables that nothing ties.
        laws = [fit.form for fit in fits if isinstance(fit.form, Law)]
        factors = tuple(fit.form for fit in fits if isinstance(fit.form, GroupFactor))
        rest = tuple(sorted({*whole.members}.difference(*(law.members for law in laws))))
        super().__init__([FactorGraph(whole, rest, factors), *laws], whole.members, whole.names)
        standard, by_moment = np.zeros((self.dim, self.dim)), dict[StatedMoment, float]()
        for fit in fits:
            standard[np.ix_(fit.group.members, fit.group.members)] += fit.multipliers
            by_moment.update(zip(fit.group.moments, fit.moment_multipliers, strict=True))
        for moment, coefficient in restated.items():
            by_moment[moment] = standard[moment.scope] / coefficient
            standard[np.ix_(moment.scope, moment.scope)] = 0
        units = [1.0 if whole.is_copula else variable.unit for variable in whole.variables]
        self.multipliers = standard / np.outer(units, units) + 0.0
        self.moment_multipliers = np.array([by_moment.get(moment, 0.0) + 0.0 for moment in whole.moments])
        self.error_estimate = max((float(fit.error) for fit in fits), default=0.0)
        # The groups are independent given what they share, so their informations add up.
        self._whole, self._information = whole, float(sum(fit.information for fit in fits))
        shapes = [[*map(len, factor.axes)] for factor in factors]
        taken = "sampled" if np.isnan(self._information) else "numeric" if shapes else "analytic"
        routes = dict.fromkeys([_tables_in_words(shapes, options), *(fit.route for fit in fits)])
        self.method = options.method.replace("auto", taken)
        self._route = listing(filter(None, routes))

    @property
    def mutual_information(self) -> float:
        """By how much the entropy is below that of independent variables, in nats."""
        if np.isnan(self._information):
            raise ModelError(
                "The mutual information needs a normalised density, and the sampled route has none."
            )
        return self._information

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
        law, *independent = self._laws_of(pair)
        ratio = 1 if independent else law.ratio(x.values, y.values)
        return x.centres, y.centres, ratio * np.outer(x.density, y.density)

    def plot(self, *which: Hashable) -> Any:
        """A matplotlib figure of each pair's density, with the marginals. By default, of the first five."""
        shown = indices_of(which, self.names) or tuple(range(min(self.dim, 5)))
        if len(shown) < 2:
            raise ModelError("plot() needs at least two variables.")
        return report.joint_figure(self, shown)

    def summary(self) -> str:
        """What was known, the multipliers, and how the answer was found."""
        whole, multipliers, (pairs, ranks) = self._whole, self.multipliers, self._pairs_with_ranks
        marginals = (f"{variable_name(n)}: {m}" for n, m in zip(self.names, self._variables, strict=True))
        known = (
            f"{whole.part((i, j))}: {whole.stated(i, j, whole.correlation[i, j])}, "
            f"λ = {self._figure(multipliers[i, j])}"
            + "".join(f", rank correlation {r:.3f}" for r in ranks[k : k + 1])
            for k, (i, j) in enumerate(pairs)
        )
        moments = zip(whole.moments, self.moment_multipliers, strict=True)
        parts = [
            ("Marginals", self.dim, marginals),
            (f"Known {whole.noun}s", len(pairs), known),
            ("Moments", len(whole.moments), (f"{m}, λ = {self._figure(own)}" for m, own in moments)),
        ]
        lines = [f"Maximum-entropy joint distribution of {self.dim:,} variables"]
        for title, count, items in parts:
            more = [f"and {count - _LISTED:,} more"] * (count > _LISTED)
            lines += ["", title, *(f"  {item}" for item in [*islice(items, _LISTED), *more])] if count else []
        lines += ["", f"Method: {self.method} ({self._route or 'independent variables'})"]
        lines += [f"Mutual information: {number(self._information, 7)} nats"] * (self._information >= 0)
        lines += [f"Error estimate: {error_size(self.error_estimate)}"]
        return "\n".join([*lines, *(f"\n{fill(f'Caution: {text}', 100)}" for text in self._cautions)])

    @property
    def _cautions(self) -> tuple[str, ...]:
        """Heavy tails can meet a correlation with rare outcomes alone, which is seldom what was meant."""
        whole, (pairs, ranks) = self._whole, self._pairs_with_ranks
        stated = np.abs(whole.correlation[tuple(pairs[: len(ranks)].T)])
        shares = np.where(stated >= 0.1, np.abs(ranks) / np.maximum(stated, 0.1), 1)
        if shares.min(initial=1) > _REMOTE:
            return ()
        i, j = pairs[shares.argmin()]
        rank = ranks[shares.argmin()]
        count = (shares <= _REMOTE).sum()
        return (
            f"The dependence of {counted(count, 'pair')} lies mostly in the far tails. That of "
            f"{whole.part((i, j))} is a correlation of {number(whole.correlation[i, j], 3)}, but a "
            f"rank correlation of only {number(rank, 2)}. Their ordinary outcomes are nearly independent, and "
            "even the 99.5% quantile of their sum may be close to that of independent variables. If ordinary outcomes "
            "should move together too, state the dependence with rank_correlation or normal_score_correlation.",
        )

    @cached_property
    def _pairs_with_ranks(self) -> tuple[Ints, Floats]:
        """The known pairs. If they are stated by value, the rank correlations of all, or of those listed."""
        pairs = np.argwhere(np.triu(~np.isnan(self._whole.correlation)))
        if self._whole.kind not in PEARSON or not pairs.size:
            return pairs, np.zeros(0)
        ranked = pairs if self.dim <= 250 else pairs[:_LISTED]
        members, places = np.unique(ranked, return_inverse=True)
        kept = members.tolist()
        return pairs, self._part(self._laws_of(kept), kept).rank_corr()[tuple(places.T)]

    def _figure(self, multiplier: float) -> str:
        return number(multiplier, 3 if self.method == "sampled" else 7)

    def _strip(self, index: int, size: int) -> Strip:
        marginal = self._variables[index]
        if isinstance(marginal, Discrete):
            likely = (marginal.masses > 1e-3 * marginal.masses.max()) | (len(marginal.masses) <= 10)
            if likely.sum() <= size:
                return Strip(marginal.values[likely], marginal.values[likely], marginal.masses[likely], True)
        far, low, high, further = marginal.quantile(np.array([-3.3, -1.28, 1.28, 3.3]))
        reach = 1.5 * (high - low) or np.inf  # so that a heavy tail does not squeeze the bulk
        edges = np.linspace(max(far, low - reach), min(further, high + reach), size + 1)
        centres = (edges[:-1] + edges[1:]) / 2
        if not isinstance(marginal, Discrete):
            return Strip(centres, centres, np.exp(marginal.logpdf(centres)))
        if (np.diff(marginal.values) == 1).all():
            values = np.round(centres - marginal.values[0]) + marginal.values[0]
            return Strip(centres, values, np.exp(marginal.logpdf(values)))
        masses = np.histogram(marginal.values, edges, weights=marginal.masses)[0]
        return Strip(centres, marginal.value_at(marginal.position_after(centres)), masses / np.diff(edges))


def _tables_in_words(shapes: Sequence[Sequence[int]], options: JointOptions) -> str:
    if not shapes or options.method == "perturbation":
        return "an expansion to second order in λ" * bool(shapes)
    shape = " × ".join(map(number, max(shapes, key=prod)))
    words = f"a table of {shape}" if len(shapes) == 1 else f"{len(shapes):,} tables, the largest {shape}"
    return words + ", matched pair by pair" * (options.match == "pairs")
