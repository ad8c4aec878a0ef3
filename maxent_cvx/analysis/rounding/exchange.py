"""Local search: flip a few cells at a time, at random among the moves that lower the squared misses.

A good move leaves the sums that are met as they are. Each such row gets a random key, and each cell the sum of
its rows' keys, so two flips that cancel on all of them are neighbours once sorted. Pairing on half the rows and
then on all gives cycles of four cells (Wagner, "A Generalized Birthday Problem").
"""

from __future__ import annotations

from itertools import cycle, islice

import numpy as np
from scipy import sparse

from maxent_cvx.analysis.rounding.draw import Draw
from maxent_cvx.arrays import Bools, Floats, Ints, Sparse
from maxent_cvx.core.tolerances import WHOLE

HARD = 1e6  # the weight of a hard sum's miss
SAMPLE = 300_000  # cells at most
CELLS_PER_SUM = 32
CELLS_ANYWHERE = 2_000
ROUNDS = 16  # on one sample
RELAXED_SHARES = (0.0, 0.1, 0.0, 0.3)  # of the sums that are met, which a move may disturb
PROGRESS = 0.9
PATIENCE = 2
MISSED_SHARE = 0.001  # of the soft sums, which may stay a unit off, as the last few cost the most


def exchange(draw: Draw, rng: np.random.Generator) -> None:
    """Improve the draw in place, on one sample of the cells after another, until that stops paying."""
    stalls, growth, enough = 0, 1.0, int(MISSED_SHARE * np.count_nonzero(~draw.hard))
    while stalls < PATIENCE and (before := _penalties(draw, slice(None), draw.values).sum()) > enough:
        lots = draw.lots(growth * CELLS_PER_SUM * (draw.misses != 0), growth * CELLS_ANYWHERE, rng)
        cells = np.flatnonzero(lots < 1)
        if len(cells) > SAMPLE:
            cells = cells[lots[cells] < np.partition(lots[cells], SAMPLE)[SAMPLE]]
        flips, signs, in_cycles = draw.flips(cells), np.ones(len(cells)), False
        for share in islice(cycle(RELAXED_SHARES), ROUNDS):
            if not draw.misses.any():
                return
            kept = rng.random(len(draw.values)) >= share
            kept |= draw.hard if draw.keeps_hard_sums else draw.firm & (stalls == 0)
            moves = _proposals(draw, flips, signs, kept, in_cycles, rng)
            taken = moves[_accepted(draw, moves @ flips)]
            draw.flip(cells[taken.indices], (taken @ flips).sum(axis=0))
            signs[taken.indices] *= -1
            in_cycles ^= taken.shape[0] < 0.01 * np.abs(draw.misses).sum()
        stalled = _penalties(draw, slice(None), draw.values).sum() > PROGRESS * before
        is_large = len(cells) >= SAMPLE / (10 if draw.keeps_hard_sums else 1)
        stalls += stalled and (is_large or growth * CELLS_ANYWHERE > len(lots))
        growth *= 4 if stalled else 2


def _penalties(draw: Draw, rows: Ints | slice, values: Floats) -> Floats:
    misses = values - np.clip(values, draw.low[rows], draw.high[rows])
    return np.where(draw.hard[rows], HARD * (misses**2 + (misses != 0)), misses**2)


def _proposals(
    draw: Draw, flips: Sparse, signs: Floats, kept: Bools, in_cycles: bool, rng: np.random.Generator
) -> Sparse:
    """Moves × cells, with ±1 for each flip. The moves start downhill, share no cell, and are in random order."""
    misses, count = draw.misses, len(draw.values)
    keys = rng.integers(1, 1 << 36, count) * ((misses == 0) & (draw.high - draw.low < 2) & kept)

    def over_moves(weights: Floats) -> Floats:
        return np.asarray(np.append(signs * (flips @ weights), 0.0)[moves].sum(axis=0))

    moves: Ints = np.arange(len(signs))[None]
    for part in (keys * (rng.random(count) < 0.5), keys) if in_cycles else (keys,):
        moves = _paired(moves, over_moves(part.astype(float)), rng)
    downhill = np.flatnonzero(over_moves(np.where(draw.hard, HARD, 1) * misses) < 0)
    moves = moves[:, rng.permutation(downhill)[: 1000 + 2 * int(np.abs(misses).sum())]].T
    move, place = np.nonzero(moves >= 0)
    return sparse.csr_array((signs[moves[move, place]], (move, moves[move, place])), (len(moves), len(signs)))


def _paired(moves: Ints, keys: Floats, rng: np.random.Generator) -> Ints:
    """The moves whose key is 0, and random pairs whose keys cancel. A move is a column of cells, padded with −1."""
    order = np.argsort(np.abs(keys) + rng.random(len(keys)))
    ordered = keys[order]
    cancels = (ordered[:-1] == -ordered[1:]) & (ordered[1:] != 0)
    cancels[1:] &= ~cancels[:-1]
    first, alone = np.flatnonzero(cancels), moves[:, keys == 0]
    return np.block([[moves[:, order[first]], alone], [moves[:, order[first + 1]], np.full_like(alone, -1)]])


def _accepted(draw: Draw, changes: Sparse) -> Ints:
    """Moves that each do no harm, alone or after those before it."""

    def harmful(move: Ints, rows: Ints, before: Floats, steps: Floats) -> Bools:
        rise = _penalties(draw, rows, before + steps) - _penalties(draw, rows, before)
        return np.bincount(move, rise, changes.shape[0]) > WHOLE

    entries = changes.tocsc().tocoo()  # row by row of the sums, and in the order of the moves
    move, rows, steps = entries.row, entries.col, entries.data
    dropped = harmful(move, rows, draw.values[rows], steps)
    while True:
        kept = np.flatnonzero(~dropped[move])
        move, rows, steps = move[kept], rows[kept], steps[kept]
        earlier = steps.cumsum() - steps
        earlier -= earlier[np.maximum.accumulate(np.arange(len(rows)) * (np.diff(rows, prepend=-1) != 0))]
        dropped = harmful(move, rows, draw.values[rows] + earlier, steps)
        if not dropped.any():
            return np.unique(move)
