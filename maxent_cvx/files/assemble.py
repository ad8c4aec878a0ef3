"""From a table and its layout to labelled data."""

from __future__ import annotations

import re
from dataclasses import dataclass
from math import prod
from typing import Any, cast

import numpy as np

from maxent_cvx.arrays import Bools, Ints
from maxent_cvx.errors import listing, suggestion
from maxent_cvx.files.header import Request
from maxent_cvx.files.layout import Columns, Layout, choose_layout, combined, distinct_count
from maxent_cvx.files.numbers import read_numbers
from maxent_cvx.files.options import ReadOptions
from maxent_cvx.files.table import SAMPLE, Table, column_letters, text_of
from maxent_cvx.files.totals import find_totals, matrix_totals, note_totals
from maxent_cvx.files.words import PAIR_HEADING, SPREADSHEET_ERROR, TOTAL, restore
from maxent_cvx.model.data import Data, Grid, Long, factorize


@dataclass(frozen=True)
class Key:
    """A label for each row, or for each column of values."""

    codes: Ints
    labels: list[str]  # as they are written in the file
    name: str | None = None

    def kept(self, keep: Bools) -> Key:
        """The key of some entries only, without the labels that they no longer use."""
        if keep.all():
            return self
        used, codes = np.unique(self.codes[keep], return_inverse=True)
        return Key(codes, [self.labels[k] for k in used], self.name)

    def texts(self) -> list[str]:
        return [self.labels[code] for code in self.codes]


def _key_of(texts: list[str], name: str | None = None) -> Key:
    codes, labels = factorize(texts)
    return Key(codes, cast("list[str]", labels), name)


def assemble(table: Table, request: Request, *, text: bool) -> Data:
    """The numbers of a table by label or, with `text`, its cells as labels."""
    options = request.options
    table = prepared(table, request)
    layout = choose_layout(table, request, text=text)
    table = _without_rows(table, layout, options)
    _note_layout(table, layout)
    values = _texts(table, layout.values) if text else read_numbers(table, layout.values, options)
    keys = [_row_key(table, column, options) for column in layout.keys]
    heads = _column_keys(table, layout)
    if options.totals == "drop":
        rows, columns = _totals(table, layout, keys, heads, values[:, :0].astype(float) if text else values)
        if rows.any() or columns.any():
            values = values[np.ix_(~rows, ~columns)]
            keys, heads = [key.kept(~rows) for key in keys], [key.kept(~columns) for key in heads]
            table = table.with_rows(np.flatnonzero(~rows))
            layout = Layout(layout.keys, np.array(layout.values)[~columns].tolist(), layout.wide)
    _require_labels(table, layout, keys, heads)
    keys, values = _merge_repeats(table, keys, values, options, None)
    heads, by_column = _merge_repeats(table, heads, values.T, options, layout.values)
    if layout.wide and request.ndim == 1 and len(values) == 1:
        return _labelled(heads, [], by_column, wide=False)
    return _labelled(keys, heads, by_column.T, wide=layout.wide)


def prepared(table: Table, request: Request) -> Table:
    """The table without excluded columns, or the row numbers that pandas and R put before a long table."""
    left_out = set(request.options.exclude) - {request.options.column, *(request.options.keys or ())}
    uppers = table.groups or table.headings or []
    named = [
        j for j, upper in enumerate(uppers) if j and left_out & {restore(upper), restore(table.heading(j))}
    ]
    if request.options.exclude:
        labels = {restore(label) for column in table.columns[:8] for label in column.factorized()[1]}
        labels |= set(map(restore, [*uppers, *(table.headings or ())]))
        for label in sorted(set(request.options.exclude) - labels):
            raise table.error(f"there is no row or column {label!r} to exclude. {suggestion(label, labels)}")
        table.notes.append(f"Left out on request: {listing(map(repr, request.options.exclude))}.")
    if (
        table.headings
        and not table.heading(0)
        and len(table.columns) > 2
        and request.options.layout != "wide"
    ):
        start = [text_of(cell) for cell in table.columns[0].cells(SAMPLE)]
        counts = any(start == list(map(str, range(first, first + len(start)))) for first in (0, 1))
        words = Columns(table, request).words if counts else []
        if counts and (
            (1 in words and len(words) < len(table.columns) - 1) or PAIR_HEADING.fullmatch(table.heading(1))
        ):
            named.append(0)
    return table.with_columns([j for j in range(len(table.columns)) if j not in named]) if named else table


def _without_rows(table: Table, layout: Layout, options: ReadOptions) -> Table:
    """Drop the excluded rows, before their cells are read."""
    keep = np.ones(len(table), bool)
    for column in (layout.keys or [0]) if options.exclude else ():
        codes, labels = table.columns[column].factorized()
        keep &= np.array([restore(label) not in options.exclude for label in labels])[codes]
    if not keep.any():
        raise table.error("the option exclude leaves no rows.")
    return table.with_rows(np.flatnonzero(keep))


def _note_layout(table: Table, layout: Layout) -> None:
    unused = [j for j in range(len(table.columns)) if j not in {*layout.keys, *layout.values[:30]}]
    if layout.wide and (unused := sorted(set(unused) - set(layout.values))):
        table.notes.append(f"Columns of text left out: {listing(map(table.title, unused))}.")
    elif not layout.wide and (unused or len(layout.keys) > 1):
        by = listing(map(table.title, layout.keys), shown=8) or "position, a record to a row"
        table.notes.append(f"Column {table.title(layout.values[0])} was read by {by}.")


def _texts(table: Table, columns: list[int]) -> Any:
    """Cells as labels, with None for a blank."""
    values = np.empty((len(table), len(columns)), object)
    for k, column in enumerate(columns):
        codes, labels = table.columns[column].factorized()
        for code, label in enumerate(labels):
            _refuse_error(label, table, codes, code, column)
        values[:, k] = np.array([restore(label) if label else None for label in labels], object)[codes]
    return values


def _refuse_error(label: str, table: Table, codes: Ints, code: int, column: int) -> None:
    if SPREADSHEET_ERROR.fullmatch(label):
        cell = table.cell_name(int(np.argmax(codes == code)), column)
        raise table.error(f"{cell} holds the spreadsheet error {label!r} in place of a label. Correct it.")


def _row_key(table: Table, column: int, options: ReadOptions) -> Key:
    codes, labels = table.columns[column].factorized()
    for code, label in enumerate(labels):
        _refuse_error(label, table, codes, code, column)
    if options.fill_down and "" in labels:
        above = np.maximum.accumulate(np.where(codes == labels.index(""), 0, np.arange(len(codes))))
        return _key_of([labels[code] for code in codes[above]], restore(table.heading(column)) or None)
    return Key(codes, labels, restore(table.heading(column)) or None)


def _column_keys(table: Table, layout: Layout) -> list[Key]:
    if not layout.wide or table.headings is None:
        return []
    levels = [table.groups, table.headings] if table.groups else [table.headings]
    return [_key_of([level[j] for j in layout.values]) for level in levels]


def _totals(
    table: Table, layout: Layout, keys: list[Key], heads: list[Key], values: Any
) -> tuple[Bools, Bools]:
    """Which rows and which columns of values are totals."""
    if len(keys) == len(heads) == 1:
        return matrix_totals(keys[0].texts(), heads[0].texts(), values, table)
    rows, columns = np.zeros(len(table), bool), np.zeros(len(layout.values), bool)
    if not keys and not layout.wide:  # records, which may close with a total
        rows[-1] = len(table) > 1 and bool(TOTAL.fullmatch(text_of(table.columns[0].cells()[-1])))
        table.notes.extend([f"Total row {table.row_numbers[-1]} left out."] * int(rows[-1]))
    for found, some_keys, lines, kind in ((rows, keys, values, "row"), (columns, heads, values.T, "column")):
        for key in some_keys:
            sums = np.zeros((len(key.labels), min(lines.size, 1)))
            if lines.size:
                amounts = np.where(np.isfinite(lines), lines, 0.0).sum(axis=1)
                sums[:, 0] = np.bincount(key.codes, np.where(found, 0.0, amounts), len(key.labels))
            totals = find_totals(key.labels, sums, table, kind)
            note_totals(key.labels, totals, sums if len(some_keys) == 1 else sums[:, :0], table, kind)
            found |= totals[key.codes]
    return rows, columns


def _require_labels(table: Table, layout: Layout, keys: list[Key], heads: list[Key]) -> None:
    if not len(table) or not layout.values:
        raise table.error("there is nothing but totals. Give the option totals='keep' to read them.")
    for head in heads:
        if "" in head.labels:
            raise table.unheaded(layout.values[head.texts().index("")])
    for column, key in zip(layout.keys, keys, strict=True):
        if "" in key.labels:
            raise table.error(
                f"{table.cell_name(key.texts().index(''), column)} is blank, where a label should be. Fill "
                "it in, or give the option fill_down if a blank label means the one above."
            )


def _merge_repeats(
    table: Table, keys: list[Key], values: Any, options: ReadOptions, columns: list[int] | None
) -> tuple[list[Key], Any]:
    """One row of `values` for each key. They are the table's rows, or its `columns`."""
    if not keys or distinct_count(code := combined([key.codes for key in keys])) == len(code):
        return keys, values
    _, first, group = np.unique(code, return_index=True, return_inverse=True)
    repeats = np.flatnonzero(first[group] != np.arange(len(code)))
    how = options.repeated
    if values.dtype == object and how not in ("first", "last"):
        clashes = repeats[(values[repeats] != values[first[group[repeats]]]).any(axis=1)]
        how, repeats = ("error", clashes) if clashes.size else ("first", repeats)
    if how == "error":
        pair = first[group[repeats[0]]], repeats[0]
        where = [
            table.row_numbers[k] if columns is None else column_letters(table.places[columns[k]])
            for k in pair
        ]
        kind = "columns" if columns else "lines" if table.delimiter else "rows"
        labels = ", ".join(repr(restore(key.labels[key.codes[pair[1]]])) for key in keys)
        raise table.error(
            f"the key {labels} is repeated, in {kind} {where[0]} and {where[1]}. Remove one, or give the "
            "option repeated as sum, mean, first or last. If it was misread, give the option layout, keys or "
            "column."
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
    names = [key.name for key in keys + heads]
    if len(keys) == len(heads) == 1 and (both := re.fullmatch(r"(.+?) ?\\ ?(.+)", names[0] or "")):
        names = list(both.groups())
    labels = [tuple(map(restore, key.labels)) for key in keys + heads]
    if len(keys) < 2 and len(heads) < 2:
        rows = [(labels[0], names[0]) if keys else (None, None)]
        columns = [(labels[-1], names[-1]) if heads else (None, None)] * wide
        axes, axis_names = zip(*rows, *columns, strict=True)
        return Grid(np.ascontiguousarray(values if wide else values[:, 0]), axes, axis_names)
    count, width = values.shape
    codes = [np.repeat(key.codes, width) for key in keys] + [np.tile(key.codes, count) for key in heads]
    if wide and not (keys and heads):  # the axis without labels goes by position
        place = len(keys)
        codes.insert(place, np.tile(np.arange(width), count) if keys else np.repeat(np.arange(count), width))
        labels.insert(place, tuple(map(str, range(width if keys else count))))
        names.insert(place, None)
    return Long(values.ravel(), tuple(codes), tuple(labels), tuple(names))


def absent_note(data: Data) -> list[str]:
    """A note of the combinations that long data leaves out."""
    absent = prod(data.shape) - data.values.size
    if not absent or (isinstance(data, Long) and data.sparse_shape):
        return []
    return [
        f"{absent:,} of the {prod(data.shape):,} combinations of labels {'is' if absent == 1 else 'are'} "
        "absent: impossible in a prior, not known in a target, and 0 among weights."
    ]
