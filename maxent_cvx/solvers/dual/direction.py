"""The Newton direction when multipliers may not change sign: a few rounds of projected search on the model."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from maxent_cvx.arrays import Bools, Floats
from maxent_cvx.solvers.dual.hessian import Hessian
from maxent_cvx.solvers.dual.newton_system import ALWAYS_DIRECT_UP_TO, NewtonSystem


@dataclass(frozen=True, eq=False)
class QuadraticModel:
    """gradient·d + ½ dᵀ(H + ridge) d, over the free rows, with sides·(multipliers + d) ≥ 0."""

    hessian: Hessian
    ridge: Floats
    gradient: Floats
    free: Bools
    multipliers: Floats
    sides: Floats  # 1 on an upper bound, −1 on a lower one, 0 for an equality
    allowed: Floats  # what the equations may be missed by

    def slope(self, step: Floats) -> Floats:
        return self.gradient + self.hessian.times(step) + self.ridge * step


def direction(model: QuadraticModel, system: NewtonSystem) -> Floats:
    step = np.zeros(len(model.free))
    free = model.free.copy()
    slope = model.gradient
    for _ in range(30 if len(free) <= ALWAYS_DIRECT_UP_TO else 4):
        move = system.solve(model.hessian, model.ridge, free, -slope, model.allowed)
        towards_zero = model.sides * move < 0
        room = np.where(towards_zero, np.abs((model.multipliers + step) / move), np.inf)
        stops = np.sort(room[room < 1])
        if not stops.size:
            return step + move
        # Go the whole way, or else as far as half of the rows that stop, a quarter, and so on. The first is safe.
        for length in dict.fromkeys(
            [1.0, *(stops[(len(stops) >> k) - 1] for k in range(len(stops).bit_length()))]
        ):
            trial = np.where(room <= length, -model.multipliers, step + length * move)
            trial_slope = model.slope(trial)
            if (slope + trial_slope) @ (trial - step) < 0:
                break
        step, slope, free = trial, trial_slope, free & (room > length)
        if not free.any():
            break
    return step
