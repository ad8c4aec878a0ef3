"""Whether A x ≤ b has a solution x ≥ 0, decided in whole numbers with no rounding and none of the library's code."""

import math
from fractions import Fraction

import numpy as np


def is_feasible(inequalities):
    """`inequalities` are (coefficients, bound) in fractions. This is the dual simplex method with Bland's rule."""
    rows = []
    for coefficients, bound in inequalities:
        unit = math.lcm(*(Fraction(value).denominator for value in (*coefficients, bound)))
        rows.append([int(value * unit) for value in (*coefficients, bound)])
    if not rows:
        return True
    table, divisor = np.array(rows, dtype=object), 1
    outside = list(range(table.shape[1] - 1))
    inside = list(range(len(outside), len(outside) + len(rows)))
    while short := [k for k in range(len(rows)) if table[k, -1] < 0]:
        row = min(short, key=inside.__getitem__)
        helpful = [k for k in range(len(outside)) if table[row, k] < 0]
        if not helpful:
            return False
        column = min(helpful, key=outside.__getitem__)
        pivot, across, down = -table[row, column], -table[row], table[:, column].copy()
        table = (table * pivot - np.outer(down, across)) // divisor
        table[row], table[:, column] = across, down
        table[row, column], divisor = -divisor, pivot
        inside[row], outside[column] = outside[column], inside[row]
    return True
