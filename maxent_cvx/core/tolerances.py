"""The tolerances, each with its reason. A share is relative to the size of the terms that it is taken of."""

from __future__ import annotations

import sys

EPSILON = sys.float_info.epsilon

# Floating point

# Below this a number has lost digits to underflow. It also stands in for 0 as a divisor.
TINY = 1e-300
# Sums that differ by less than this share differ only by round-off: a long sum gathers a few dozen roundings.
ROUNDING = 64 * EPSILON
# The same for a sum that is taken pairwise in one pass, as in a water-fill.
SHORT_SUM = 8 * EPSILON
# A difference below this share of the terms that cancel in it is 0. The terms come from a solver, and so are
# less exact than a plain sum.
CANCELLED = 1e-12
# Two figures that stand for one number agree to this share. It leaves the default `tol` a factor of ten.
AGREEING = 1e-10
# No logarithm of a cell goes past this, so that sums of cells do not overflow. exp overflows at 709.
LARGEST_LOG = 650.0
# A table that misses a target by more than this share violates it. It is ten times the default `tol`.
MISSED = 1e-8
# A percentage this close to a short decimal was typed as that decimal. It allows for single precision.
PRINTED = 1e-5

# A target that came in single precision may have gathered this many of its own roundings as a sum.
SUMMED_ROUNDINGS = 8
# A measurement that changes by less than this share has not moved. The fit that moves it is ten times finer.
UNMOVED = 1e-11

# The bar for the moves of plain `near`. They are usually good to 1e-12, but least squares whose sds span many
# orders of magnitude can lose half of the digits.
LEAST_MOVES = 1e-6
# A move is judged against at least this share of a mean row, since a measurement may move to exactly 0.
LEAST_ROW = 1e-2
# The weight of a step's own length, beside that of the loosest measurement. It keeps A D Aᵀ within a float's digits.
PROXIMAL = 1e-9
# A tight ray holds a cell or a row at its bound only if its force there is this share of the terms that cancel in
# other cells. A weaker one could be balanced by forces that were taken as 0.
DECISIVE = 1e-8

# The dual engine

# The least relative error that is asked of it: ten roundings.
FINEST = 2e-15
# The least damping of a Newton step, as a share of the diagonal: less would be lost to round-off.
LEAST_DAMPING = 1e-15
# What a solve must reach that is only a step on the way to another.
ROUGH = 1e-5
# An error within this many times the tolerance that stops falling points to data that disagrees very slightly.
CLOSE = 20
# A converged solve whose last step still moved a logarithm this far is running off towards forced zeros.
SCALING_DRIFT = 1e-3
NEWTON_DRIFT = 0.05
# A cell with less than this share of the sums that it is in has died away.
DEAD = 1e-6
# Added to a unit diagonal, so that equations which repeat each other can be solved.
RIDGE = 1e-10
# A conflict that is too slight to reject, and yet defeats every solver, is sought down to this share.
LAST_TOLERANCE = 1e-13

# Reports

# A sum within this share of its bound is said to bind, however small `tol` is. It is the default `tol`.
SAID_TO_BIND = 1e-9
# The total is fixed if its variance is below this share of a free count's: the projection loses some digits.
FIXED_TOTAL = 1e-9

# Joint distributions

# A grid is refined towards this error while its table is cheap.
GRID_AIM = 1e-6
# The default `tol` on a grid: what tails as heavy as t(3) allow a pair, what four heavy tails allow a cycle,
# and what a function that jumps along a slant allows a moment.
PAIR_TOL = 1e-5
CYCLE_TOL = 1e-3
MOMENT_TOL = 1e-2
# The default `tol` of the sampled route: a few times the noise of a correlation over 100,000 rows.
SAMPLED_TOL = 1e-2
# A λ that grows by more than this share from a short chain to a long one has not settled. Noise moves it less.
SETTLED = 0.05
# The mean of a function of heavy tails is integrated only to this share of its mean size. The rest lies beyond
# the last quantile.
HEAVY_MEAN = 1e-4
# The error of an interpolated potential, which must be below the least `tol`.
INTERPOLATED = 1e-9
# The tables of two pairs agree on their shared margin only to their own tolerance, so none can match both closer.
PAIRS_AGREE = 1e-8
# A correlation matrix whose least eigenvalue is this near 0 is singular: its inverse has lost most of its digits.
SINGULAR_CORRELATION = 1e-11

# Linear programs and flows

# A part below this share of its whole may be only the round-off of the targets. It is the default `tol`.
NEGLIGIBLE = 1e-9
# The least feasibility tolerance that HiGHS accepts. It ignores a scaled coefficient that is much smaller.
LP_TOLERANCE = 1e-10
# A value or a dual from HiGHS is exact to this share of the largest, as it comes from a factorised basis.
LP_NOISE = 1e-11
# HiGHS's own default, for targets that agree only as closely as a solve needs them to.
LP_LOOSE = 1e-7

# Conic solvers

# What their tables reach after Newton steps on the cells, and so the bar where constraints are custom.
CONIC_ACCURACY = 1e-6
# They meet their cones and rows to this share, so a table or a ray that does is believed.
CONIC_FEASIBLE = 1e-7
# Their objective is good to this share of the total.
CONIC_OBJECTIVE = 1e-8
# The objective is flat at its optimum, so their cells are good only to its square root.
CONIC_AGREED = 1e-4

# Whole numbers

# A figure within this share of a whole number is that number: an answer is no more exact under the default `tol`.
WHOLE = 1e-9
# It must also be within this much of a unit, or every large figure would be whole.
NEGLIGIBLE_UNITS = 1e-3
# The round-off, in units, of a running sum of steps from a table of whole numbers.
UNIT_ROUND_OFF = 1e-7
# Steps that change ln(realisations) by less than this are ties: HiGHS cannot tell them apart.
TIE = 1e-11

# Spread

# Half the digits of a float. A value this close to a bound is at it, and a variance this far below the terms
# that cancel in it is worked out again.
HALF_DIGITS = 1e-8
# A row of length 1 whose squared distance from the span of the others is below this repeats them.
DEPENDENT = 1e-11
