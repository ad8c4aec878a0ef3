"""Expressions in a scenario: each kind with its keys, and the call of the Python API that it stands for."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from typing import Any

from maxent_cvx.errors import ModelError
from maxent_cvx.model import expressions as ex
from maxent_cvx.scenario import forms
from maxent_cvx.scenario.arrays import ARRAY, Scope
from maxent_cvx.scenario.forms import NULL, NUMBER, TEXT, TEXTS, Fields, Keys, either, list_of, map_of, record
from maxent_cvx.scenario.groupings import GROUPING

MAX_EXPRESSIONS = 20_000


def expression(entry: Any, scope: Scope, *_: Any) -> ex.Expression:
    scope.expressions += 1
    if scope.expressions > MAX_EXPRESSIONS:
        raise ModelError(
            f"The scenario passes the limit of {MAX_EXPRESSIONS:,} expressions here. One constraint can "
            "state many values: use cells, a margin or linear, with an array."
        )
    kind, given = kind_and_keys(entry)
    if _over(given) and kind not in ("dot", "linear"):
        raise ModelError("Only dot and linear take axes under 'over'. Write them under 'sum'.", option="over")
    made = _KINDS[kind][2](given, scope)
    if "sel" in given:
        made = made.sel(**given["sel"])
    if "grouped" in given:
        made = _grouped(made, given["grouped"], scope)
    if "sum" in given:
        made = made.sum(*axes(given["sum"], scope))
    for key, apply in _ARITHMETIC.items():
        if callable(operand := given.get(key)):
            made = apply(made, operand(scope, made.rank(scope.ndim)))
    return made


def kind_and_keys(entry: Any) -> tuple[str, Any]:
    """Of a bare word, or of a mapping with one key."""
    return (entry, {}) if isinstance(entry, str) else next(iter(entry.items()))


def axes(given: list[str], scope: Scope) -> list[str | int]:
    """Names, or positions where no axis is so named."""
    return [int(x) if re.fullmatch(r"-?\d{1,3}", x) and x not in scope.axis_names else x for x in given]


def _over(given: Any) -> list[str] | None:
    """`over` sums over names, and divides by numbers."""
    return over if isinstance(over := given.get("over"), list) else None


def _grouped(inner: ex.Expression, given: Fields, scope: Scope) -> ex.Expression:
    found = {name: one(scope, inner.rank(scope.ndim) if name == "by" else 1) for name, one in given.items()}
    if isinstance(found.get("by"), dict):
        if len(found["by"]) != 1:
            raise given.at("by").error("'by' takes one grouping. To cross-classify, name the axis instead.")
        [found["by"]] = found["by"].values()
    return inner.grouped(**found)


def _cells(given: Fields, scope: Scope) -> ex.Expression:
    return ex.cells(given["where"](scope, scope.ndim) if "where" in given else None)


def _dot(given: Fields, scope: Scope) -> ex.Expression:
    over = _over(given)  # with it, there may be a column for each of several sums
    return ex.dot(given["weights"](scope, None if over else scope.ndim), over)


def _linear(given: Fields, scope: Scope) -> ex.Expression:
    rank = len(over) if (over := _over(given)) else scope.ndim
    return ex.linear(given["matrix"](scope, rank and rank + 1), over)


def _sum(given: Fields, scope: Scope) -> Any:
    if not given["terms"]:
        raise ModelError("The sum has no terms. List the expressions to add.")
    return reduce(operator.add, (term(scope) for term in given["terms"]))


def _picked(make: Callable[..., ex.Expression], labels: forms.Form) -> tuple[Keys, Callable[..., Any]]:
    keys: Keys = dict.fromkeys(("at", "labels"), (labels, labels.wanted))
    return keys, lambda given, _: make(*given.get("at", given.get("labels")))


EXPRESSION = forms.defined("expression", "an expression, such as row_sum or {cell: {at: [a, b]}}")
OPERAND = forms.defined("operand", "a number, a list, a mapping by label, {file: path} or an expression")
LABELS = list_of(TEXT, "a list with a label for each axis")
_BLOCK = list_of(either("labels, or null", NULL, TEXTS), "a list with labels for each axis, or null for all")
_AXES: Keys = {"axes": (TEXTS, "their names or positions")}

# Each kind's help, its arguments and its builder. Unless it may stand bare, it needs one of the arguments.
_KINDS: dict[str, tuple[str, Keys, Callable[[Any, Scope], ex.Expression]]] = {
    "total": ("the sum of all cells", {}, lambda *_: ex.total()),
    "row_sum": ("the margin on the first axis", {}, lambda *_: ex.row_sum()),
    "col_sum": ("the margin on the second axis", {}, lambda *_: ex.col_sum()),
    "margin": ("the margin on some axes", _AXES, lambda given, scope: ex.margin(*axes(given["axes"], scope))),
    "cells": ("every cell, or those of a mask", {"where": (ARRAY, "true for each cell to take")}, _cells),
    "cell": ("one cell", *_picked(ex.cell, LABELS)),
    "diagonal": ("the cells with the same label on the first two axes", {}, lambda *_: ex.diagonal()),
    "block_sum": ("the sum of a block", *_picked(ex.block_sum, _BLOCK)),
    "dot": ("the sum of weight × cell", {"weights": (ARRAY, "a weight for each cell")}, _dot),
    "linear": ("several weighted sums", {"matrix": (ARRAY, "the weight of each cell in each sum")}, _linear),
    "sum": ("a sum of expressions", {"terms": (list_of(EXPRESSION), "the expressions to add")}, _sum),
}
_BARE = ("total", "row_sum", "col_sum", "cells", "diagonal")
_ARITHMETIC = {"times": operator.mul, "over": operator.truediv, "plus": operator.add, "minus": operator.sub}
_NAME = replace(TEXT.listed(), fits=lambda node: node.text and not NUMBER.fits(node))
_NAMES = list_of(TEXT).when(lambda items: items and all(map(_NAME.fits, items)))
_PICKS = map_of(either(TEXTS.wanted, TEXT, list_of(TEXT)))
MODIFIERS: Keys = {
    "sel": (_PICKS, "pick entries: a label, which drops the axis, or a list, under each axis's name"),
    "grouped": (map_of(GROUPING), "then sum within groups: a grouping under each axis's name, or under by"),
    "sum": (TEXTS, "then sum these axes away"),
    "times": (ARRAY, "then multiply by this"),
    "over": (either(ARRAY.wanted, _NAME, _NAMES, ARRAY), "then divide by this; or the axes to sum"),
    "plus": (OPERAND, "then add this"),
    "minus": (OPERAND, "then subtract this"),
}


def kinds(more: Keys, advice: dict[str, str]) -> Keys:
    """A key for each kind of expression, under which it may have `more` keys."""
    return {
        name: (record(own | more | MODIFIERS, one_of=[*own] * (name not in _BARE), advice=advice), text)
        for name, (text, own, _) in _KINDS.items()
    }


def _is_expression(entries: Any) -> bool:
    return len(entries) == 1 and all(key in _KINDS and node.keys is not None for key, node in entries.items())


_WORD = forms.word(*_BARE).built(expression)
_FULL = record(kinds({}, {}), one_of=[*_KINDS]).built(expression)
EXPRESSION.forms = [_WORD, _FULL]
OPERAND.forms = [ARRAY.forms[0], _WORD, _FULL.when(_is_expression), *ARRAY.forms[1:]]
