"""The sampled route: find λ by stochastic approximation on a `SwapChain`, then test it on a fresh one."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import count

import numpy as np

from maxent_cvx.arrays import Floats, Ints
from maxent_cvx.core.parallel import serial_blas
from maxent_cvx.core.tolerances import SAMPLED_TOL, SETTLED
from maxent_cvx.errors import ConvergenceError, error_size
from maxent_cvx.joint.attainable import require_attainable_part
from maxent_cvx.joint.completion import newton_step, starting_inverse
from maxent_cvx.joint.counts import fit_by_counts
from maxent_cvx.joint.fits import GroupFit
from maxent_cvx.joint.groups import PEARSON, Group
from maxent_cvx.joint.law import KEPT
from maxent_cvx.joint.moments import typical_deviation
from maxent_cvx.joint.sampled_law import SampledLaw
from maxent_cvx.joint.swaps import Strata, SwapChain, SweepReading
from maxent_cvx.options import JointOptions, setting
from maxent_cvx.progress import Progress

MAX_SAMPLED = 250  # variables that are tied together
_ROWS = 1 << 14  # of a short chain in the first round. A long one has 8 times as many.
_GAIN = 0.1  # the share of a Newton step taken after each sweep
_MOST_WORK = 1200  # variables × (1 + variables / 50) × the cost of a round over that of the first


def fit_by_sampling(group: Group, options: JointOptions, rng: np.random.Generator) -> GroupFit:
    """A sweep is thousands of small products, between which BLAS threads would only spin."""
    with serial_blas():
        tol, exact = options.tol or SAMPLED_TOL, fit_by_counts(group)
        return exact if exact and exact.error <= tol else _fit_in_rounds(group, tol, options.progress, rng)


def _fit_in_rounds(group: Group, tol: float, progress: bool | None, rng: np.random.Generator) -> GroupFit:
    """Each round has twice the rows and sweeps of the last, which should halve the error."""
    size, learner = len(group.members), _Learner(group, rng)
    error, edge = 0.0, None
    for scale in (2**k for k in count()):
        # Few variables make a sweep cheap, unless it calls functions.
        rows = scale * _ROWS
        sweeps = 100 * scale * int(np.clip(24 // size, 1, 1 if group.moments else 3))
        with Progress("Sampling", progress) as learner.progress:
            learner.shares = count(0, 1 / (13 * sweeps))
            short = SwapChain.ordered_as(group, learner.normal_rows(rows), rng)
            miss = learner.learn(short, 4 * sweeps)
            first = float(np.linalg.norm(learner.multipliers))
            if edge is None and miss > tol:
                edge = require_attainable_part(group, learner.multipliers)
            long = SwapChain.ordered_as(group, np.tile(short.rows, 8) + rng.random((size, 8 * rows)), rng)
            learner.learn(long, sweeps)
            settled = group.locked or np.linalg.norm(learner.multipliers) - first <= SETTLED * max(first, 1)
            if edge is None and not settled:
                edge = require_attainable_part(group, learner.multipliers)
            # A round does no better than halve the error, so a lower reading is luck.
            last = error
            error = max(error / 2, learner.error(long.strata, 8 * sweeps, tol))
        if error <= tol and settled:
            found = learner.multipliers, learner.moment_multipliers
            law = SampledLaw(
                group, tuple(range(size)), long.strata, learner.rows, *found, learner.correlation
            )
            return GroupFit(group, law, *found, np.nan, error, f"random pairings of {8 * rows:,} quantiles")
        needed = scale * 2 ** np.ceil(np.log2(max(error / tol, 2)))  # the least scale that could succeed
        affordable = min(8, np.sqrt(_MOST_WORK / size / (1 + size / 50)))
        if edge or (last and error > max(0.8 * last, 1.5 * tol)) or not needed <= affordable:
            break
    raise ConvergenceError(edge or _why_missed(group, error, tol))


class _Learner:
    """Steps λ against each sweep's miss. The step is Newton's for normal variables, scaled pair by pair."""

    progress: Progress
    shares: Iterator[float]  # of the round that is done, at each sweep
    correlation: Floats  # the mean over the later sweeps of `learn`
    rows: Ints  # those of a few of them

    def __init__(self, group: Group, rng: np.random.Generator) -> None:
        self._group, self._rng = group, rng
        self._known, self._target = ~np.isnan(group.correlation), np.nan_to_num(group.correlation)
        inverse = starting_inverse(group.correlation, group.correlation)
        self._inverse, self._covariance = inverse, np.asarray(np.linalg.inv(inverse), float)
        self._scales = self._known / np.sqrt(_susceptibility(group))
        self._low, self._high = np.array([[m.low, m.high] for m in group.moments]).reshape(-1, 2).T
        self.multipliers, self.moment_multipliers = inverse * self._scales, np.zeros(len(group.moments))

    def normal_rows(self, rows: int) -> Floats:
        return np.linalg.cholesky(self._covariance) @ self._rng.standard_normal((len(self._known), rows))

    def learn(self, chain: SwapChain, sweeps: int) -> float:
        """Leaves λ at its mean over the later sweeps, and gives their miss."""
        later = sweeps * 3 // 4
        kept = []
        free = self._known | np.eye(len(self._known), dtype=bool)
        gap = later // int(np.clip(KEPT // chain.strata.values.size, 1, 16)) + 1
        spans, responses = np.reshape([(np.ptp(f) or 1, f.var()) for f in chain.moments()], (-1, 2)).T
        sums: list[Floats] = [np.zeros(())] * 4
        for left in reversed(range(sweeps)):
            reading = self._sweep(chain)
            if left < later:
                now = self.multipliers, self.moment_multipliers, reading.correlation, reading.means
                sums = [total + own / later for total, own in zip(sums, now, strict=True)]
                kept += [] if left % gap else [chain.rows]
            miss = (reading.correlation - self._target) * self._scales
            step = newton_step(self._covariance, self._inverse, miss, free, 0.01)
            self.multipliers = self.multipliers + _GAIN * self._scales * step
            # Damped so that no row's weight changes by more than the gain. A slack bound leaves λ at 0.
            beyond = np.abs(reading.means - reading.means.clip(self._low, self._high))
            rates = _GAIN / (responses + spans * beyond + (spans / len(chain.strata)) ** 2)
            above, below = self.moment_multipliers + rates * (reading.means - [self._high, self._low])
            self.moment_multipliers = np.maximum(above, 0) + np.minimum(below, 0)
            responses += (reading.responses - responses) / 10
        self.multipliers, self.moment_multipliers, self.correlation, means = sums
        self.rows = np.hstack(kept)
        return float(np.abs(self._misses(chain, self.correlation, means)).max())

    def error(self, strata: Strata, sweeps: int, tol: float) -> float:
        """The miss of a fresh chain with λ frozen, with its own noise and what the outermost strata could add.

        Dependence that lies beyond the last quantile, or that a chain is slow to find, shows here: this chain has
        an eighth of the rows, and starts from a t copula, whose extremes come together. Where all the correlations
        wander as one, noise can cancel the miss, so three standard errors of four batches count too.
        """
        rows = len(strata) // 8
        shares = np.hypot(strata.scores[:, 0], strata.scores[:, -1])
        beyond = np.outer(shares, shares)[self._known].max(initial=0) / len(strata)
        model = self.normal_rows(rows) / np.sqrt(self._rng.chisquare(4, rows))
        chain = SwapChain.ordered_as(self._group, model, self._rng)
        for length in (sweeps, 2 * sweeps):  # a narrow miss may be this chain's own noise, so it runs on
            batches = np.array([self._frozen(chain, length // 6) for _ in range(6)][2:])
            noise = 3 * np.sqrt(batches.var(axis=0, ddof=1).mean() / len(batches))
            error = float(np.linalg.norm([np.abs(batches.mean(axis=0)).max(), noise, beyond]))
            if not beyond < tol < error < 2 * tol:
                break
        return error

    def _frozen(self, chain: SwapChain, sweeps: int) -> Floats:
        """The mean misses over some sweeps that leave λ as it is."""
        correlation, means = np.zeros(()), np.zeros(())
        for _ in range(sweeps):
            reading = self._sweep(chain)
            correlation, means = correlation + reading.correlation, means + reading.means
        return self._misses(chain, correlation / sweeps, means / sweeps)

    def _sweep(self, chain: SwapChain) -> SweepReading:
        self._group.clock.check()
        self.progress.show(next(self.shares))
        return chain.sweep(self.multipliers, self.moment_multipliers)

    def _misses(self, chain: SwapChain, correlation: Floats, means: Floats) -> Floats:
        """Of each known correlation, and of each moment in its own unit."""
        sides = [self.moment_multipliers > 0, self.moment_multipliers < 0]
        wanted = np.select(sides, [self._high, self._low], means.clip(self._low, self._high))
        units = [typical_deviation(values, 1 / len(values)) for values in chain.moments()]
        return np.append((correlation - self._target)[self._known], (means - wanted) / units)


def _susceptibility(group: Group) -> Floats:
    """How much more a correlation moves with its λ than it does between normal variables.

    That grows with the mean of s²t², taken here on a mixture of independence and the monotone coupling, and it
    vanishes at the end of the range.
    """
    squares = Strata.of(group, _ROWS).scores.astype(float) ** 2
    rho, share = np.nan_to_num(group.correlation), np.nan_to_num(group.correlation / group.ends)
    extreme = np.where(rho < 0, squares @ squares[:, ::-1].T, squares @ squares.T) / _ROWS
    room = np.maximum(1 - share**2, 0.01) / np.maximum(1 - rho**2, 0.01)
    return np.asarray(np.maximum(room * (1 - share + share * extreme) / (1 + 2 * np.abs(rho)), 0.01))


def _why_missed(group: Group, error: float, tol: float) -> str:
    if error <= tol:
        found = "its multipliers kept growing, which suggests, but does not prove, that there is none"
    else:
        found = f"a fresh run missed by {error_size(error)}, and the tolerance is {error_size(tol)}"
    if tol < error < 2 * SAMPLED_TOL:
        advice = f"A larger {setting('tol')} accepts that."
    elif group.kind in PEARSON and group.pairs and not all(v.discrete for v in group.variables):
        advice = "A correlation of heavy tails rests on outcomes too rare to sample, and a rank_correlation does not."
    else:
        advice = "What is stated may rest on outcomes too rare to sample, or may ask more than the marginals allow."
    return (
        f"Sampling did not find the distribution of {group}: {found}. {advice} Stated as normal_score_correlation"
        f"{', and without the moments' * bool(group.moments)}, any positive definite matrix has an exact answer."
    )
