"""From a table and the roles of its columns to labelled data."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from maxent_cvx.arrays import Bools, Floats, Ints
from maxent_cvx.errors import ModelError, listing, suggestion
from maxent_cvx.files.layout import Columns, Roles, combined, distinct_count
from maxent_cvx.files.numbers import read_numbers
from maxent_cvx.files.table import Column, FileTable, column_letters
from maxent_cvx.files.totals import find_totals, matrix_totals
from maxent_cvx.files.words import MAYBE_TOTAL, SPREADSHEET_ERROR, SURELY_TOTAL, TOTAL, UNNAMED, restore
from maxent_cvx.model.data import Data, Grid, Long
from maxent_cvx.options import setting


@dataclass(frozen=True)
class Key:
    """A label for each row, or for each column of values."""

    codes: Ints
    labels: list[str]  # as they are written in the file
    name: str | None = None

    def kept(self, keep: Bools) -> Key:
        """The key of some entries only, without the labels that they no longer use."""
        used, codes = np.unique(self.codes[keep], return_inverse=True)
        return Key(codes, [self.labels[k] for k in used], self.name)

    def texts(self) -> list[str]:
        return [self.labels[code] for code in self.codes]


def prepared(table: FileTable) -> FileTable:
    """The table without its excluded rows and columns, or the row numbers of pandas and R."""
    options = table.request.options
    while Columns(table).has_row_numbers():
        table.notes.append("The first column only numbers the rows, and was left out.")
        table = table.with_columns(range(1, len(table.columns)))
    if not options.exclude:
        return table
    headings = [{restore(text) for text in pair} for pair in zip(*table.heading_rows(), strict=True)]
    labels = {restore(label) for column in table.columns[:8] for label in column.factorized[1]}.union(
        *headings
    )
    for label in sorted(set(options.exclude) - labels):
        raise table.error(f"there is no row or column {label!r} to exclude. {suggestion(label, labels)}")
    table.notes.append(f"Left out on request: {listing(map(repr, options.exclude))}.")
    unwanted = set(options.exclude) - {options.column, *(options.keys or ())}
    dropped = {j for j, texts in enumerate(headings) if j and texts & unwanted}
    return table.with_columns([j for j in range(len(table.columns)) if j not in dropped])


def assemble(table: FileTable, *, text: bool) -> Data:
    """The numbers of a table by label or, with `text`, its cells as labels."""
    options, roles = table.request.options, Columns(table).roles(text=text)
    for column in (roles.keys or [0]) if options.exclude else ():  # before their cells are read
        codes, labels = table.columns[column].factorized
        table = table.with_rows(np.array([restore(label) not in options.exclude for label in labels])[codes])
    _note_roles(table, roles)
    values = _texts(table, roles.values) if text else read_numbers(table, roles.values)
    keys = [_row_key(table, column, fill_down=options.fill_down) for column in roles.keys]
    heads = [
        Key(*Column([row[j] for j in roles.values]).factorized) for row in table.heading_rows() * roles.wide
    ]
    if options.totals != "keep" and len(table):
        rows, columns = _totals(table, roles, keys, heads, values)
        if rows.any() or columns.any():
            values, table = values[np.ix_(~rows, ~columns)], table.with_rows(~rows)
            keys, heads = [key.kept(~rows) for key in keys], [key.kept(~columns) for key in heads]
            roles = replace(roles, values=np.array(roles.values)[~columns].tolist())
    if not values.size:
        raise table.error(f"no cell is left. Check the options {setting('exclude')} and {setting('totals')}.")
    _require_labels(table, roles, keys, heads)
    keys, values = _merge_repeats(table, keys, values, None)
    heads, by_column = _merge_repeats(table, heads, values.T, roles.values)
    if roles.wide and table.request.ndim == 1 and len(values) == 1:
        return _labelled(heads, [], by_column, wide=False)
    return _labelled(keys, heads, by_column.T, wide=roles.wide)


def _note_roles(table: FileTable, roles: Roles) -> None:
    unused = sorted(set(range(len(table.columns))) - {*roles.keys, *roles.values})
    if roles.wide and unused:
        table.notes.append(f"Columns of text left out: {listing(map(table.title, unused))}.")
    elif not roles.wide and (unused or len(roles.keys) > 1):
        by = listing(map(table.title, roles.keys), shown=8) or "position, a record to a row"
        table.notes.append(f"Column {table.title(roles.values[0])} was read by {by}.")


def _texts(table: FileTable, columns: list[int]) -> Any:
    """Cells as labels, with None for a blank."""
    keys = [_row_key(table, column) for column in columns]
    return np.stack(
        [np.array([restore(x) if x else None for x in k.labels], object)[k.codes] for k in keys], 1
    )


def _row_key(table: FileTable, column: int, *, fill_down: bool = False) -> Key:
    codes, labels = table.columns[column].factorized
    for label in filter(SPREADSHEET_ERROR.fullmatch, labels):
        cell = table.cell_name(int(np.argmax(codes == labels.index(label))), column)
        raise table.error(f"{cell} holds the spreadsheet error {label!r} in place of a label. Correct it.")
    if fill_down and "" in labels:
        above = np.maximum.accumulate(np.where(codes == labels.index(""), 0, np.arange(len(codes))))
        codes, labels = Column([labels[code] for code in codes[above]]).factorized
    return Key(codes, labels, None if UNNAMED.fullmatch(name := table.heading(column)) else restore(name))


def _totals(
    table: FileTable, roles: Roles, keys: list[Key], heads: list[Key], values: Any
) -> tuple[Bools, Bools]:
    """Which rows and which columns of values are totals."""
    if not keys and not roles.wide:  # records have no labels, but their first column may name a total
        codes, labels = table.columns[0].factorized
        keys = [Key(codes, [text if SURELY_TOTAL.fullmatch(text) else "-" for text in labels])]
    if values.dtype == object:  # words add up to nothing
        values = np.where(np.equal(values, np.array(None)), np.nan, np.inf)
    if len(keys) == len(heads) == 1:
        return matrix_totals(keys[0].texts(), heads[0].texts(), values, table)
    if not roles.wide and any(TOTAL.fullmatch(label) for key in keys for label in key.labels):
        columns = Columns(table)
        for column in sorted(set(columns.all[:30]) - {*roles.keys, *roles.values, *columns.words}):
            with suppress(ModelError):  # a column that is not asked for is only a witness
                values = np.hstack([values, read_numbers(replace(table, notes=[]), [column])])
    across = _along(table, heads, values.T, "column") if heads else np.zeros(len(roles.values), bool)
    return _along(table, keys, values, "row"), across


def _along(table: FileTable, keys: list[Key], lines: Floats, kind: str) -> Bools:
    """The rows that are totals by any key. With several keys, each label stands for the sum of its rows."""
    if len(keys) == 1:
        return find_totals(keys[0].texts(), lines, table, kind)
    found = np.zeros(len(lines), bool)
    named = [np.array([bool(TOTAL.fullmatch(text)) for text in key.labels])[key.codes] for key in keys]
    amounts = np.where(np.isnan(lines), 0.0, lines).sum(axis=1)
    for key, own in zip(keys, named, strict=True):
        if not (own.any() or any(map(MAYBE_TOTAL.fullmatch, key.labels))):
            continue
        plain = ~found & (np.sum(named, axis=0) == own)
        counted = plain | (~found & (np.bincount(key.codes, plain)[key.codes] == 0))
        sums = np.bincount(key.codes, np.where(counted, amounts, 0.0)).astype(float)
        sums[np.bincount(key.codes, counted & ~np.isnan(lines).all(axis=1)) == 0] = np.nan
        found |= find_totals(key.labels, sums[:, None], table, kind)[key.codes]
    return found


def _require_labels(table: FileTable, roles: Roles, keys: list[Key], heads: list[Key]) -> None:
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
    table: FileTable, keys: list[Key], values: Any, columns: list[int] | None
) -> tuple[list[Key], Any]:
    """One row of `values` for each key. They are the table's rows, or its `columns`."""
    if not keys or distinct_count(code := combined([key.codes for key in keys])) == len(code):
        return keys, values
    _, first, group = np.unique(code, return_index=True, return_inverse=True)
    repeats = np.flatnonzero(first[group] != np.arange(len(code)))
    how = table.request.options.repeated
    if values.dtype == object and how not in ("first", "last"):
        clashes = repeats[(values[repeats] != values[first[group[repeats]]]).any(axis=1)]
        how, repeats = ("error", clashes) if clashes.size else ("first", repeats)
    if how == "error":
        pair = first[group[repeats[0]]], repeats[0]
        where = listing(
            column_letters(table.places[columns[k]]) if columns else table.row_numbers[k] for k in pair
        )
        kind = "columns" if columns else "lines" if table.delimiter else "rows"
        labels = ", ".join(repr(restore(key.labels[key.codes[pair[1]]])) for key in keys)
        raise table.error(
            f"the key {labels} is repeated, in {kind} {where}. Remove one, or give the option "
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
    table.notes.append(f"Repeated keys ({repeats.size:,}) were merged by taking the {how}.")
    order = np.argsort(first)
    return [Key(key.codes[first[order]], key.labels, key.name) for key in keys], merged[order]


def _labelled(keys: list[Key], heads: list[Key], values: Any, *, wide: bool) -> Data:
    count, width = values.shape
    names: list[str | None] = [key.name for key in keys] or [None]
    labels: list[Any] = [tuple(map(restore, key.labels)) for key in keys] or [None]
    if wide:
        names += [None] * max(len(heads), 1)
        labels += [tuple(map(restore, key.labels)) for key in heads] or [None]
    if len(keys) == len(heads) == 1 and (both := re.fullmatch(r"(.+?) ?\\ ?(.+)", names[0] or "")):
        names = list(both.groups())
    if len(keys) < 2 and len(heads) < 2:
        return Grid(np.ascontiguousarray(values if wide else values[:, 0]), tuple(labels), tuple(names))
    codes = [np.repeat(codes, width) for codes in [key.codes for key in keys] or [np.arange(count)]]
    codes += [np.tile(codes, count) for codes in [key.codes for key in heads] or [np.arange(width)] * wide]
    labels = [axis or tuple(map(str, range(width if keys else count))) for axis in labels]
    levels = max(len(keys), 1) if wide else 0
    return Long(values.ravel(), tuple(codes), tuple(labels), tuple(names), row_levels=levels)
