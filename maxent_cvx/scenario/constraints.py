"""Constraints in a scenario. Each builds a list of single constraints, with the node that states each."""

from __future__ import annotations

import operator
from typing import Any

from maxent_cvx import files
from maxent_cvx.errors import ModelError, listing
from maxent_cvx.model.constraints import Constraint, flatten, symmetric
from maxent_cvx.model.expressions import Expression
from maxent_cvx.scenario import expressions, forms
from maxent_cvx.scenario.arrays import ARRAY, SAVED, Scope, inline
from maxent_cvx.scenario.document import Node
from maxent_cvx.scenario.expressions import MODIFIERS, OPERAND
from maxent_cvx.scenario.forms import FLAG, NULL, TEXT, TEXTS, Fields, Keys, Recipe, either, list_of, record

Stated = list[tuple[Constraint, Node]]

_COMPARISONS = {"equals": operator.eq, "at_most": operator.le, "at_least": operator.ge}


def _all(items: list[Recipe], scope: Scope, *_: Node) -> Stated:
    return [stated for item in items for stated in item(scope, item.node)]


def _one(entry: Any, scope: Scope, place: Node) -> Stated:
    kind, given = expressions.kind_and_keys(entry)
    if kind == "all_of":
        found = given["constraints"](scope)
    elif kind == "symmetric":
        found = [(symmetric(), place)] * (given is not False)
    else:
        relations = _relations(expressions.expression(entry, scope), given, scope)
        found = [(one, place) for one in flatten(relations)]
    name = given.get("name") if isinstance(given, dict) else None
    return [(one.named(name) if name and not one.name else one, at) for one, at in found]


def _relations(subject: Expression, given: Any, scope: Scope) -> list[Constraint]:
    if given.keys().isdisjoint(RELATIONS):
        raise ModelError(f"{subject.text} needs one of {listing(map(repr, RELATIONS), shown=9)}.")
    for key, relation in (("sd", "near"), ("within", "proportional_to")):
        if key in given and relation not in given:
            raise given.at(key).error(f"{key!r} goes with {relation!r}. Write the numbers under that.")
    if given.keys() & RELATIONS == {"at_least", "at_most"}:
        given = {"between": [given["at_least"], given["at_most"]]}
    return [_relation(subject, kind, given, scope) for kind in given if kind in RELATIONS]


def _relation(subject: Expression, kind: str, given: Any, scope: Scope) -> Any:
    stated, rank = given[kind], subject.rank(scope.ndim)
    if kind == "between":
        return subject.between(*(end(scope, rank) for end in stated))
    if isinstance(stated, Fields):  # a file of saved multipliers
        name = stated.get("of", given.get("name", subject.text))
        with stated.node.blamed():
            return subject.with_multiplier(scope.read(files.read_multipliers, stated).calibrated(name))
    target = stated(scope, rank)
    if kind == "near":
        return subject.near(target, given["sd"](scope, rank) if "sd" in given else None)
    if kind == "proportional_to":
        return subject.proportional_to(target, expressions.axes(given.get("within", []), scope) or None)
    return _COMPARISONS.get(kind, Expression.with_multiplier)(subject, target)


_END = either(OPERAND.wanted, NULL.built(inline), OPERAND)
RELATIONS: Keys = {
    "equals": (OPERAND, "the known value; null where it is not known"),
    "at_most": (OPERAND, "an upper bound"),
    "at_least": (OPERAND, "a lower bound"),
    "between": (list_of(_END, "[low, high]", 2), "both bounds"),
    "proportional_to": (ARRAY, "the shares, whatever their sum"),
    "near": (OPERAND, "a measurement, which moves as little as it must"),
    "multiplier": (either(ARRAY.wanted, SAVED, ARRAY), "one to hold, from an earlier calibration"),
}
NAME: Keys = {"name": (TEXT, "what messages and reports call it")}
_STATEMENT = RELATIONS | NAME | {"sd": (ARRAY, "the standard deviation of near")}
_STATEMENT["within"] = (TEXTS, "the axes inside each entry of which the shares of proportional_to hold")
_SYNONYMS = {"equals": "= == eq is value", "at_most": "< <= le max upper", "at_least": "> >= ge min lower"}
ADVICE = {other: f"Did you mean {key!r}?" for key, others in _SYNONYMS.items() for other in others.split()}

_CONSTRAINT = forms.defined("constraint", "a constraint, such as 'total: {equals: 9}' or 'symmetric'")
CONSTRAINTS = list_of(_CONSTRAINT, "a list of constraints").built(_all)
_KEYS = expressions.kinds(_STATEMENT, ADVICE) | {
    "symmetric": (either("true, or {name: text}", NULL, FLAG, record(NAME)), "equals its transpose"),
    "all_of": (record({"constraints": (CONSTRAINTS, "its members")} | NAME, ["constraints"]), "a group"),
}
_MISPLACED = dict.fromkeys(_STATEMENT | MODIFIERS, "It belongs to the expression: indent it further.")
_MISPLACED["custom"] = "A scenario runs no code. In Python, use scenario.problem.given(mx.custom(...))."
_CONSTRAINT.forms = [
    forms.word("symmetric").built(_one),
    record(_KEYS, one_of=[*_KEYS], advice=_MISPLACED).built(_one),
    CONSTRAINTS,
]
