"""Rows and columns that are sums of the others, and so are not labels of an axis."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from maxent_cvx.arrays import Bools, Floats
from maxent_cvx.errors import ModelError, listing, number
from maxent_cvx.files.layout import Columns, Roles
from maxent_cvx.files.numbers import read_numbers
from maxent_cvx.files.table import Column, FileTable
from maxent_cvx.files.words import ALL, MAYBE_TOTAL, SURELY_TOTAL, TOTAL
from maxent_cvx.options import setting

MISPRINT = 0.01  # printed totals are rounded, and now and then mistyped
_LINES_SEEN = 50


def totals_in(
    table: FileTable, roles: Roles, keys: list[Column], heads: list[Column], values: Any
) -> tuple[Bools, Bools]:
    """Which rows and which columns of values are totals, by their keys and their headings."""
    if not keys and not roles.wide:  # records have no labels, but their first column may name a total
        named = table.columns[0].by_label(lambda text: text if SURELY_TOTAL.fullmatch(text) else "-", object)
        keys = [Column(named)]
    if values.dtype == object:  # words add up to nothing
        values = np.where(np.equal(values, np.array(None)), np.nan, np.inf)
    if len(keys) == len(heads) == 1:
        return _in_matrix(keys[0].texts(), heads[0].texts(), values, table)
    if not roles.wide and any(TOTAL.fullmatch(label) for key in keys for label in key.labels):
        columns = Columns(table)
        unread = set(columns.all[: 30 if roles.values else None]) - {*roles.keys, *roles.values}
        for column in sorted(unread.difference(columns.words)):
            with suppress(ModelError):  # a column that is not asked for is only a witness
                values = np.hstack([values, read_numbers(table.asking(notes={}), [column])])
    across = _along(table, heads, values.T, "column") if heads else np.zeros(len(roles.values), bool)
    return _along(table, keys, values, "row"), across


def _along(table: FileTable, keys: list[Column], lines: Floats, kind: str) -> Bools:
    """The rows that are totals by any key. With several keys, each label stands for the sum of its rows."""
    found = np.zeros(len(lines), bool)
    if not any(TOTAL.fullmatch(x) or MAYBE_TOTAL.fullmatch(x) for key in keys for x in key.labels):
        return found
    if len(keys) == 1:
        return _among(keys[0].texts(), lines, table, kind)
    named = [key.by_label(TOTAL.fullmatch) for key in keys]
    amounts = np.where(np.isnan(lines), 0.0, lines).sum(axis=1)
    for key, own in zip(keys, named, strict=True):
        plain = ~found & (np.sum(named, axis=0) == own)
        counted = plain | (~found & (np.bincount(key.codes, plain)[key.codes] == 0))
        sums = np.bincount(key.codes, np.where(counted, amounts, 0.0)).astype(float)
        sums[np.bincount(key.codes, counted & ~np.isnan(lines).all(axis=1)) == 0] = np.nan
        found |= _among(key.labels, sums[:, None], table, kind)[key.codes]
    return found


@np.errstate(over="ignore", invalid="ignore")
def _among(labels: list[str], values: Floats, table: FileTable, kind: str, zones: Any = ()) -> Bools:
    """Which labels are totals. `values` has a row for each, and `zones` are the labels of the other axis."""
    named = np.array([bool(TOTAL.fullmatch(label)) for label in labels])
    maybe = [k for k, label in enumerate(labels) if MAYBE_TOTAL.fullmatch(label)][:_LINES_SEEN]
    edges = {0, len(labels) - 2, len(labels) - 1} if zones else set()
    lines = values[:, :: max(values.shape[1] // _LINES_SEEN, 1)]
    if named.all():  # nothing is there to be summed
        return ~named
    found = named.copy()
    for k in sorted(edges.union(maybe).difference(np.flatnonzero(named).tolist())):
        parts = ~found & (np.arange(len(labels)) != k)
        if parts.sum() < 2 or not np.nan_to_num(lines[k]).any() or _share_of_sums(lines, parts, [k])[0] < 0.7:
            continue
        # With row totals 1, 2 and 3, the most likely table's last row is the sum of the others by chance.
        no_chance = np.linalg.matrix_rank(np.nan_to_num(lines[parts][:6], posinf=0.0, neginf=0.0)) > 1
        no_chance &= np.count_nonzero(np.nan_to_num(lines[k])) > 1
        found[k] = ALL.fullmatch(labels[k]) or (no_chance and (k in maybe or labels[k] not in zones))
        if k in maybe and not found[k]:
            raise _doubt(table, kind, labels[k], f"is the sum of the other {kind}s, perhaps by chance")
    rows = np.flatnonzero(named)
    if rows.size and table.request.totals != "drop":
        shares = _share_of_sums(lines, ~found, rows.tolist(), table.request.exclude)
        for k in rows[shares < 0.5 if zones or not table.request.column else shares == 0]:
            raise _doubt(table, kind, labels[k], f"is named like a total, but is not the sum of the {kind}s")
    if found.any():
        names = [repr(labels[k]) if labels[k] else "with no label" for k in np.flatnonzero(found).tolist()]
        note = f"Total {kind}{'s' * (len(names) > 1)} {listing(dict.fromkeys(names))} left out."
        printed, summed = (float(lines[which, 0].sum()) for which in (found, ~found))
        differs = printed - summed < np.inf and number(printed) != number(summed)
        if len(names) == lines.shape[1] == 1 and differs:
            note += f" It comes to {number(printed)}, but the cells to {number(summed)}."
        table.request.note(note)
    return found


def _share_of_sums(lines: Floats, parts: Bools, totals: list[int], excluded: Sequence[str] = ()) -> Floats:
    """For each total, the share of columns in which it is the sum of all the parts up to another or an edge."""
    running = np.cumsum(np.where(parts[:, None] & np.isfinite(lines), lines, 0.0), axis=0)
    ends = np.vstack([0 * running[0], running[~parts], running[-1]])
    places, shares = np.cumsum(~parts), []
    for k in totals:
        total, at = lines[k], places[k]
        above, below = ends[max(at - _LINES_SEEN, 0) : at], ends[at + 1 : at + _LINES_SEEN]
        sums = np.vstack([running[k] - above, below - running[k], running[k], running[-1]])
        close = (np.abs(sums - total) <= MISPRINT * np.abs(total)) & np.isfinite(total)
        if excluded:  # some parts were not read
            close |= (total / 2 <= sums) & (sums <= total)
        if excluded or (len(totals) == 1 and np.isnan(lines[parts]).any() and lines.shape[1] == 1):
            close[-1] |= (running[-1] <= total) & np.isfinite(total)
        telling = ~np.isnan(total) & ((total != 0) | ~np.nan_to_num(total).any())
        shares.append(close[:, telling].mean(axis=1).max() if telling.any() else 1.0)
    return np.array(shares)


def _doubt(table: FileTable, kind: str, label: str, cause: str) -> Exception:
    return table.error(
        f"the {kind} {label!r} {cause}. Give the option {setting('totals', 'keep')} if it is a label, or "
        f"{setting('exclude', label)} to leave it out.",
        "totals",
    )


def _in_matrix(rows: list[str], columns: list[str], values: Floats, table: FileTable) -> tuple[Bools, Bools]:
    """The rows and the columns of a matrix to leave out. Among flows between zones, a total has any name."""
    place = {label: j for j, label in enumerate(columns)}
    diagonal = {label: values[k, place[label]] for k, label in enumerate(rows) if label in place}
    stays = {label for label, value in diagonal.items() if not np.isnan(value)}
    is_flows = len(diagonal) >= max(2, len(rows) - 3)
    zones = stays | {""} if is_flows else ()
    in_rows = _among(rows, values, table, "row", zones)
    in_columns = _among(columns, values.T, table, "column", zones)
    places = {row for row, total in zip(rows, in_rows, strict=True) if not total}
    if not (in_columns.any() and places <= place.keys()):
        return in_rows, in_columns
    beyond = np.zeros_like(in_columns)  # such as 'Net migration', which a total parts from all the zones
    named = [j for j, label in enumerate(columns) if TOTAL.fullmatch(label)] or np.flatnonzero(in_columns)
    for part in (slice(0, named[0]), slice(named[-1] + 1, None)):
        beyond[part] = places.isdisjoint(columns[part]) & ~in_columns[part]
    if beyond.any():
        names = listing(repr(columns[j]) for j in map(int, np.flatnonzero(beyond)))
        if places & stays and not table.request.square:  # not a table of moves, so perhaps exports
            raise table.error(
                f"{names} may be part of the table, or may only describe it. Give the option "
                f"{setting('square', True)} to leave out what is not among the rows, or {setting('exclude')} "
                f"for each total and {setting('totals', 'keep')} to read all else.",
                "totals",
            )
        table.request.note(f"Left out as lying beyond the totals, and not among the rows: {names}.")
    return in_rows, in_columns | beyond
