"""Scaling: sweeps, extrapolated by Anderson's method for as long as that helps."""

from __future__ import annotations

import math

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.core.tolerances import CLOSE, ROUNDING, SCALING_DRIFT, TINY
from maxent_cvx.solvers.dual.anderson import Anderson
from maxent_cvx.solvers.dual.monitor import Monitor, Patience, Run, Stall
from maxent_cvx.solvers.dual.sweeps import Sweep, Sweeper

SMALL = 5_000  # cells; below this a sweep that gains much costs less than extrapolating it
FIRST_PAUSE = 12  # sweeps without a tenfold gain


def scale(
    sweeper: Sweeper, start: Floats, cold: bool, tol: float, monitor: Monitor
) -> Run[tuple[Floats, bool, Floats | None]]:
    """The best multipliers found, whether they converged, and where they came from if they were still drifting."""
    program, mixer = sweeper.program, _Mixer(sweeper)
    if cold and sweeper.is_bounded:  # cells at their bounds would hide how far off the prior's size is
        rough = sweeper.sweep(start, boxed=False)
        start = rough.multipliers if math.isfinite(rough.total) else start
    # Wait about as long as the Newton steps that would take over.
    rows = len(start)
    is_small = program.layout.size < SMALL and program.prior.in_memory
    is_thin = len(start) ** 2 > 1000 * program.layout.size  # scaling spreads news along a mesh only slowly
    patience = Patience(8 if is_small and rows <= 200 else 20 if rows <= 1000 else 150)
    pause = Patience(FIRST_PAUSE)
    point = best = marked = start
    last_error, is_mixing, flat = math.inf, not is_small, 0
    while True:
        swept = sweeper.sweep(point)
        change = (swept.multipliers - point)[mixer.state]
        error = float(np.abs(change).max(initial=0)) * max(len(program.blocks) - 1, 1)
        if error <= tol and math.isfinite(swept.total):
            monitor.step(error, swept.multipliers)
            if point is not best and np.abs(point - best)[mixer.state].max() > SCALING_DRIFT:
                yield Stall.between(program, best, swept.multipliers, lasting=False)
                return swept.multipliers, True, best
            return swept.multipliers, True, None
        if point is best and not math.isfinite(swept.total):
            yield Stall.between(program, marked, best, lasting=False)
            return best, False, None
        is_mixing = is_mixing or error > last_error / 3
        if not is_mixing:
            # At the last gain, so many sweeps are left. One of them must show that.
            left = math.ceil(math.log(tol / error, error / last_error)) if last_error < 0.1 else 0
            point = best = sweeper.repeated(swept.multipliers, left - 1) if left > 2 else swept.multipliers
        elif mixer.accepts(swept, change, was_extrapolated=point is not best):
            best, point = swept.multipliers, mixer.next_point(swept, change)
        else:
            point, error = best, last_error
        flat = flat + 1 if abs(error - last_error) <= 0.01 * error else 0
        last_error = error
        monitor.step(error, best)
        if is_thin and error < 0.1:
            patience.steps = min(patience.steps, 10)
        # Sweeps leave a slight disagreement in one block. Newton steps share it out, and so may still pass.
        if patience.has_run_out(error) or (flat >= FIRST_PAUSE and error < CLOSE * tol):
            return best, False, None
        if pause.has_run_out(error):
            yield Stall.between(program, marked, best, lasting=False)
            marked, pause.steps = best, 2 * pause.steps


class _Mixer:
    """Anderson's method with its safeguard."""

    def __init__(self, sweeper: Sweeper) -> None:
        self._sweeper, first = sweeper, sweeper.blocks[0].members
        # A first block that is fitted exactly follows from the others, so it is not part of the state.
        is_first = not sweeper.is_bounded and len(first) == 1 and first[0].rows.start == 0
        self.state = slice(first[0].rows.stop if is_first else 0, None)
        self._anderson, self._merit = Anderson(), math.inf
        self._weights: Floats | None = None

    def accepts(self, swept: Sweep, change: Floats, *, was_extrapolated: bool) -> bool:
        """An extrapolation must not raise F. With cell bounds F would cost a pass, and the change serves."""
        sweeper, multipliers = self._sweeper, swept.multipliers
        if self._weights is None:
            self._weights = np.sqrt(swept.sizes / max(swept.sizes.max(), TINY))[self.state]
        if sweeper.is_bounded:
            merit = float(np.square(change * self._weights).sum())
            round_off = 0.75 * merit
        else:
            active = (
                sweeper.bounds.low if sweeper.is_exact else sweeper.bounds.active(multipliers, swept.sizes)
            )
            merit = swept.total + float(multipliers @ active)
            round_off = ROUNDING * (swept.total + float(np.abs(multipliers) @ swept.sizes))
        if was_extrapolated and not (math.isfinite(swept.total) and merit - round_off <= self._merit):
            self._anderson = Anderson()
            return False
        self._merit = merit
        return True

    def next_point(self, swept: Sweep, change: Floats) -> Floats:
        assert self._weights is not None
        result, bounds = swept.multipliers, self._sweeper.bounds
        better = self._anderson.extrapolated(result[self.state], change * self._weights)
        if better is None:
            return result
        point = result.copy()
        point[self.state] = better
        if not self._sweeper.is_exact:
            point[(bounds.low != bounds.high) & (result * point <= 0)] = 0
        return point
