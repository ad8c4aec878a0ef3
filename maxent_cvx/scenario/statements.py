"""A scenario's expressions and constraints, as those of the Python API."""

from __future__ import annotations

import operator
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Any

from maxent_cvx.errors import ModelError, listing
from maxent_cvx.model import expressions as ex
from maxent_cvx.model.constraints import Constraint, flatten, symmetric
from maxent_cvx.scenario.arrays import Arrays
from maxent_cvx.scenario.document import Node
from maxent_cvx.scenario.forms import Entries, Fields
from maxent_cvx.scenario.grammar import RELATIONS, SAVED

MAX_EXPRESSIONS = 20_000

_ARRAY_KEYS = {"file", "of", "values"}
COMPARISONS = {"equals": operator.eq, "at_most": operator.le, "at_least": operator.ge}


@dataclass
class Statements:
    """`ndim` is the table's number of axes, where that is known before the constraints are read."""

    arrays: Arrays
    ndim: int | None
    _count: int = 0

    def constraints(self, items: list[Any], node: Node) -> Iterator[tuple[Constraint, Node]]:
        """Each single constraint, with the node that states it."""
        for item, place in zip(items, node.value, strict=True):
            if isinstance(item, list):
                yield from self.constraints(item, place)
                continue
            entry: dict[str, Any] = item if isinstance(item, dict) else {item: None}
            [(kind, given)] = entry.items()
            if kind == "all_of":
                found = list(self.constraints(given["constraints"], given.at("constraints")))
            elif kind == "symmetric":
                found = [(symmetric(), place)] * (given is not False)
            else:
                with place.blamed():
                    found = [(part, place) for part in flatten(self._relations(item))]
            name = given.get("name") if isinstance(given, dict) else None
            yield from ((part.named(name) if name and not part.name else part, at) for part, at in found)

    def expression(self, given: str | Fields) -> ex.Expression:
        self._count += 1
        if self._count > MAX_EXPRESSIONS:
            raise ModelError(
                f"The scenario passes the limit of {MAX_EXPRESSIONS:,} expressions here. One constraint can "
                "state many values: use cells, a margin or linear, with an array."
            )
        if isinstance(given, str):
            return self._plain(given, {})
        [(kind, arguments)] = given.items()
        with given.node.blamed():
            return self._modified(self._plain(kind, arguments), arguments)

    def _plain(self, kind: str, given: Any) -> ex.Expression:
        over = _listed(given["over"]) if _names_axes(given) else None
        if over and kind not in ("dot", "linear"):
            raise given.at("over").error(
                "Only dot and linear take axes under 'over'. Write them under 'sum'."
            )
        match kind:
            case "margin":
                return ex.margin(*self._axes(given["axes"]))
            case "cells" if "where" in given:
                return ex.cells(self.arrays.numbers(given, "where", self.ndim))
            case "cell" | "block_sum":
                return (ex.cell if kind == "cell" else ex.block_sum)(*given.get("at", given.get("labels")))
            case "dot":
                rank = (
                    None if over else self.ndim
                )  # with `over`, there may be a column for each of several sums
                return ex.dot(self.arrays.numbers(given, "weights", rank), over)
            case "linear":
                rank = len(over) if over else self.ndim
                return ex.linear(self.arrays.numbers(given, "matrix", rank and rank + 1), over)
            case "sum":
                if not given["terms"]:
                    raise ModelError("The sum has no terms. List the expressions to add.")
                total: ex.Expression = reduce(operator.add, map(self.expression, given["terms"]))
                return total
        bare: ex.Expression = getattr(ex, kind)()
        return bare

    def _axes(self, given: str | list[str]) -> list[str | int]:
        """Names, or positions where no axis is so named."""
        names = self.arrays.axis_names
        return [int(x) if re.fullmatch(r"-?\d{1,3}", x) and x not in names else x for x in _listed(given)]

    def _modified(self, expression: ex.Expression, given: Fields) -> ex.Expression:
        if "sel" in given:
            expression = expression.sel(**given["sel"])
        if "grouped" in given:
            expression = self._grouped(expression, given["grouped"])
        if "sum" in given:
            expression = expression.sum(*self._axes(given["sum"]))
        for key, apply in (("times", operator.mul), ("over", operator.truediv)):
            if key in given and not (key == "over" and _names_axes(given)):
                expression = apply(expression, self.arrays.numbers(given, key, expression.rank(self.ndim)))
        for key, apply in (("plus", operator.add), ("minus", operator.sub)):
            if key in given:
                expression = apply(expression, self._operand(given[key], given.at(key), expression))
        return expression

    def _grouped(self, expression: ex.Expression, given: Entries) -> ex.Expression:
        if "self" in given:
            raise given.node.error("An axis named 'self' cannot be grouped. Rename it.")
        groupings = {}
        for name, grouping in given.items():
            with given.at(name).blamed():
                found = self.arrays.grouping(grouping, expression.rank(self.ndim) if name == "by" else 1)
                if name == "by" and isinstance(found, dict):
                    if len(found) != 1:
                        raise ModelError("'by' takes one grouping. To cross-classify, name the axis instead.")
                    [found] = found.values()
                groupings[name] = found
        return expression.grouped(**groupings)

    def _relations(self, item: Fields) -> list[Constraint]:
        expression, [given] = self.expression(item), item.values()
        kinds = [kind for kind in given if kind in RELATIONS]
        if not kinds:
            raise ModelError(f"{expression.text} needs one of {listing(map(repr, RELATIONS), shown=9)}.")
        for key, relation in (("sd", "near"), ("within", "proportional_to")):
            if key in given and relation not in given:
                raise given.at(key).error(
                    f"{key!r} goes with {relation!r}. Write the numbers under {relation!r}."
                )
        if sorted(kinds) == ["at_least", "at_most"]:
            low, high = (self._operand(given[kind], given.at(kind), expression) for kind in sorted(kinds))
            return [expression.between(low, high)]
        return [self._relation(expression, kind, given) for kind in kinds]

    def _relation(self, expression: ex.Expression, kind: str, given: Fields) -> Constraint:
        node = given.at(kind)
        if kind == "between":
            ends = zip(given[kind], node.value, strict=True)
            return expression.between(*(self._operand(end, at, expression) for end, at in ends))
        if kind == "multiplier" and SAVED.fits(node):
            with node.blamed():
                name = given.get("name", expression.text)
                return expression.with_multiplier(self.arrays.multiplier(given[kind], name))
        target = self._operand(given[kind], node, expression)
        if kind == "multiplier":
            return expression.with_multiplier(target)
        if kind == "near":
            sd = self.arrays.numbers(given, "sd", expression.rank(self.ndim)) if "sd" in given else None
            return expression.near(target, sd)
        if kind == "proportional_to":
            return expression.proportional_to(target, self._axes(given.get("within", [])) or None)
        related: Constraint = COMPARISONS[kind](expression, target)
        return related

    def _operand(self, given: Any, node: Node, beside: ex.Expression) -> Any:
        with node.blamed():
            if isinstance(given, str) or (isinstance(given, Fields) and _ARRAY_KEYS.isdisjoint(given)):
                return self.expression(given)
            return self.arrays.array(given, beside.rank(self.ndim))


def _listed(given: str | list[str]) -> list[str]:
    return given if isinstance(given, list) else [given]


def _names_axes(given: Fields) -> bool:
    """`over` divides by numbers, and sums over names."""
    return any(isinstance(item, str) for item in _listed(given.get("over", [])))
