"""How far the answer is from the `near` targets, in units of their standard deviations."""

from __future__ import annotations

import heapq
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.errors import amount, counted, listing, number, signed
from maxent_cvx.options import setting
from maxent_cvx.report.account import Account, Reading
from maxent_cvx.report.document import Listing, Part, Section

FAULTY = 3.0  # sds; one sound measurement in 370 is off by so much
MEDIAN_MISS = 0.6745  # the median size of a standard normal error
UNLIKELY = 1e-3  # a value of χ² in so thin a tail is not put down to chance
GOOD_GEH = 5.0  # the usual bar for hourly traffic counts


def section(account: Account, limit: int, *details: Part) -> Section:
    measured = [reading for reading in account.readings if reading.measured.any()]
    if not measured:
        return Section("Moved")
    count = np.count_nonzero(_misses(measured))
    why = (
        "weighed against the prior" if account.is_weighed else "as little as makes the information consistent"
    )
    words = f"{counted(count, 'target')} moved, {why}." if count else "No target had to move."
    moves = _largest(measured, limit)
    if count > limit:
        words += f" The {limit:,} that moved by most sd:"
    else:
        moves.sort(key=lambda move: (move[0].origin.order, move[1]))
    table = Listing.of([_move(reading, k, account.geh) for reading, k in moves], 2)
    return Section("Moved", words, table, *_verdicts(account, measured), *details, title="The measurements")


def chi_square(misses: Floats) -> str:
    return f"χ² = {number(round(float(misses @ misses), 6), 4)}"


def geh(reading: Reading, rows: Any) -> Any:
    """√(2 (value − target)² / (value + target)), which is 0 where both are."""
    value, target, _ = (column[rows] for column in reading.stated)
    size = np.abs(value) + np.abs(target)
    return np.abs(value - target) * np.sqrt(2 / np.where(size > 0, size, 1))


def _move(reading: Reading, k: int, with_geh: bool) -> dict[str, str]:
    value, target, _ = (column[k] for column in reading.stated)
    return {
        "Constraint": reading.origin.name,
        "Entry": ", ".join(map(str, reading.origin.rows.labels(k))),
        "Stated": amount(target),
        "Moved to": amount(value),
        "Change": signed(value - target),
        "In sd": signed(reading.misses[k], 3),
        "GEH": number(geh(reading, k), 3) * with_geh,
    }


def cautions(account: Account) -> Iterator[str]:
    """That noise was fitted, where the user said how large it is and has a prior to weigh it against."""
    given = [each for each in account.readings if each.measured.any() and each.has_stated_sd]
    if not given or account.is_weighed or not account.has_prior:
        return
    z = _misses(given)
    emptied = len(account.outcome.forced) * any(each.misses.any() for each in given)
    is_close = z @ z < len(z) / 2 and _chance_below(z) < UNLIKELY
    close = (
        f"follows the measurements far more closely than their sds warrant ({chi_square(z)} for {len(z):,})"
    )
    faults = [close] * bool(is_close) + [f"has emptied {counted(emptied, 'cell')}"] * bool(emptied)
    if faults:
        words = f"The answer {listing(faults)}. It is fitting their noise, as the prior only breaks ties."
        how = f"say with {setting('prior_sd')} how far each of its cells may be off"
        yield words + f" To weigh the measurements against the prior, {how}." * (
            not account.statement.is_survey
        )


def _verdicts(account: Account, measured: Sequence[Reading]) -> Iterator[str]:
    if all(reading.has_stated_sd for reading in measured):
        yield from _against_sds(measured)
    else:
        yield "No sds were given, so those above are defaults, which only share out the moves."
    if account.geh:
        good = np.concatenate([geh(each, each.measured) < GOOD_GEH for each in measured])
        yield f"GEH is below {GOOD_GEH:g} for {good.sum():,} of {len(good):,} ({good.mean():.0%})."


def _against_sds(measured: Sequence[Reading]) -> Iterator[str]:
    z = _misses(measured)
    too_large = z @ z > 2 * len(z) and _chance_below(z) > 1 - UNLIKELY
    reason = " That is more than their sds explain: some are faulty, or the sds are too small."
    yield f"{chi_square(z)} for {counted(len(z), 'measurement')}.{reason * bool(too_large)}"
    # Where most miss by more than their sds, only those that stand out from the rest are suspect.
    bar = FAULTY * max(1.0, float(np.median(np.abs(z))) / MEDIAN_MISS)
    if faulty := int(np.count_nonzero(np.abs(z) > bar)):
        worst = [
            (r.origin.name, r.label(k), f"({signed(r.misses[k], 3)} sd)") for r, k in _largest(measured, 5)
        ]
        yield f"Likely faulty: {listing((' '.join(filter(None, words)) for words in worst[:faulty]), faulty)}."


def _largest(readings: Sequence[Reading], limit: int) -> list[tuple[Reading, int]]:
    """The rows that miss by most sd, from the largest on."""
    rows = [(r, k) for r in readings for k in r.chosen(r.misses, limit) if r.misses[k]]
    return heapq.nlargest(limit, rows, key=lambda row: abs(row[0].misses[row[1]]))


def _misses(readings: Sequence[Reading]) -> Floats:
    return np.concatenate([reading.misses[reading.measured] for reading in readings])


def _chance_below(z: Floats) -> float:
    from scipy.special import chdtr

    return float(chdtr(len(z), z @ z))
