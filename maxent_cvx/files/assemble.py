"""From a table and the roles of its columns to labelled data. A key is a column of labels."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any

import numpy as np

from maxent_cvx.errors import listing
from maxent_cvx.files.layout import Columns, Roles
from maxent_cvx.files.numbers import read_numbers
from maxent_cvx.files.table import Column, FileTable, combined, distinct_count
from maxent_cvx.files.totals import totals_in
from maxent_cvx.files.words import SPREADSHEET_ERROR, UNNAMED, column_letters, restore
from maxent_cvx.model.data import Data, Grid, Long
from maxent_cvx.options import setting


def prepared(table: FileTable) -> FileTable:
    """The table without its excluded columns, or the row numbers of pandas and R."""
    request = table.request
    while Columns(table).has_row_numbers():
        request.note("The first column only numbers the rows, and was left out.")
        table = table.with_columns(range(1, len(table.columns)))
    if not request.exclude:
        return table
    texts = [*table.heading_rows(), *(column.labels for column in table.columns[:8])]
    request.require_excluded(restore(text) for row in texts for text in row)
    request.note(f"Left out on request: {listing(map(repr, request.exclude))}.")
    unwanted = set(request.exclude) - {request.column, *(request.keys or ())}
    dropped = {j for row in table.heading_rows() for j, text in enumerate(row) if restore(text) in unwanted}
    return table.with_columns([j for j in range(len(table.columns)) if j == 0 or j not in dropped])


def assemble(table: FileTable) -> Data:
    """The numbers of a table by label or, on request, its cells as labels."""
    request, roles = table.request, Columns(table).roles()
    for j in (roles.keys or [0]) if request.exclude else ():  # before their cells are read
        table = table.with_rows(table.columns[j].by_label(lambda x: restore(x) not in request.exclude))
    unused = sorted(set(range(len(table.columns))) - {*roles.keys, *roles.values})
    if roles.wide and unused:
        table.request.note(f"Columns of text left out: {listing(map(table.title, unused))}.")
    elif not roles.wide and (unused or len(roles.keys) > 1):
        by = listing(map(table.title, roles.keys), shown=8) or "position, a record to a row"
        table.request.note(f"Column {table.title(roles.values[0])} was read by {by}.")
    if request.text:
        texts = [_key(table, j).by_label(lambda x: restore(x) if x else None, object) for j in roles.values]
        values = np.stack(texts, axis=1)
    else:
        values = read_numbers(table, roles.values)
    keys = [_key(table, j, fill_down=request.fill_down) for j in roles.keys]
    heads = [Column([row[j] for j in roles.values]) for row in table.heading_rows() * roles.wide]
    if request.totals != "keep" and len(table):
        rows, columns = totals_in(table, roles, keys, heads, values)
        if rows.any() or columns.any():
            values, table = values[np.ix_(~rows, ~columns)], table.with_rows(~rows)
            keys = [key.take(np.flatnonzero(~rows)) for key in keys]
            heads = [key.take(np.flatnonzero(~columns)) for key in heads]
            roles = replace(roles, values=np.array(roles.values)[~columns].tolist())
    if not values.size:
        raise table.error(f"no cell is left. Check the options {setting('exclude')} and {setting('totals')}.")
    _require_labels(table, roles, keys, heads)
    keys, values = _merge_repeats(table, keys, values, None)
    heads, by_column = _merge_repeats(table, heads, values.T, roles.values)
    if roles.wide and table.request.ndim == 1 and len(values) == 1:
        return _labelled(heads, [], by_column, [], wide=False)
    names = [None if UNNAMED.fullmatch(x) else restore(x) for x in map(table.heading, roles.keys)]
    return _labelled(keys, heads, by_column.T, names, wide=roles.wide)


def _key(table: FileTable, column: int, *, fill_down: bool = False) -> Column:
    key = table.columns[column]
    for label in filter(SPREADSHEET_ERROR.fullmatch, key.labels):
        cell = table.cell_name(key.texts().index(label), column)
        raise table.error(f"{cell} holds the spreadsheet error {label!r} in place of a label. Correct it.")
    if fill_down:
        return key.take(np.maximum.accumulate(key.by_label(bool) * np.arange(len(table))))
    return key


def _require_labels(table: FileTable, roles: Roles, keys: list[Column], heads: list[Column]) -> None:
    for head in heads:
        if "" in head.labels:
            raise table.unheaded(roles.values[head.texts().index("")])
    for column, key in zip(roles.keys, keys, strict=True):
        if "" in key.labels:
            raise table.error(
                f"{table.cell_name(key.texts().index(''), column)} is blank, where a label should be. Fill it "
                f"in, or give the option {setting('fill_down', True)} if a blank label means the one above.",
                "fill_down",
            )


def _merge_repeats(
    table: FileTable, keys: list[Column], values: Any, columns: list[int] | None
) -> tuple[list[Column], Any]:
    """One row of `values` for each key. They are the table's rows, or its `columns`."""
    if not keys or distinct_count(code := combined([key.codes for key in keys])) == len(code):
        return keys, values
    _, first, group = np.unique(code, return_index=True, return_inverse=True)
    repeats = np.flatnonzero(first[group] != np.arange(len(code)))
    how = table.request.repeated
    if values.dtype == object and how not in ("first", "last"):
        clashes = repeats[(values[repeats] != values[first[group[repeats]]]).any(axis=1)]
        how, repeats = ("error", clashes) if clashes.size else ("first", repeats)
    if how == "error":
        pair = first[group[repeats[0]]], repeats[0]
        where = (column_letters(table.places[columns[k]]) if columns else table.row_numbers[k] for k in pair)
        kind = "columns" if columns else "lines" if table.delimiter else "rows"
        labels = ", ".join(repr(restore(key.labels[key.codes[pair[1]]])) for key in keys)
        raise table.error(
            f"the key {labels} is repeated, in {kind} {listing(where)}. Remove one, or give the option "
            f"{setting('repeated')} as sum, mean, first or last. If it was misread, give the option "
            f"{setting('layout')}, {setting('keys')} or {setting('column')}.",
            "repeated",
        )
    merged = values[first]
    if how == "last":
        merged[group] = values
    elif how != "first":
        np.add.at(merged, group[repeats], values[repeats])
        merged /= np.bincount(group)[:, None] if how == "mean" else 1
    table.request.note(f"Repeated keys ({repeats.size:,}) were merged by taking the {how}.")
    return [key.take(np.sort(first)) for key in keys], merged[np.argsort(first)]


def _labelled(keys: list[Column], heads: list[Column], values: Any, names: list[Any], *, wide: bool) -> Data:
    """The keys are the first axes, and the headings of a wide table the rest. A side with none goes by position."""
    count, width = values.shape
    sides = [(keys, count), (heads, width)][: 1 + wide]
    names = [*names, *[None] * (sum(len(side) or 1 for side, _ in sides) - len(names))]
    if len(keys) == len(heads) == 1 and (both := re.fullmatch(r"(.+?) ?\\ ?(.+)", names[0] or "")):
        names = list(both.groups())
    if len(keys) < 2 and len(heads) < 2:
        axes = tuple(tuple(map(restore, side[0].labels)) if side else None for side, _ in sides)
        return Grid(values if wide else values[:, 0], axes, tuple(names))
    keys, heads = keys or [Column(range(count))], heads or [Column(range(width))] * wide
    codes = (*(np.repeat(key.codes, width) for key in keys), *(np.tile(key.codes, count) for key in heads))
    labels = tuple(tuple(map(restore, key.labels)) for key in keys + heads)
    return Long(values.ravel(), codes, labels, tuple(names), row_levels=len(keys) * wide)
