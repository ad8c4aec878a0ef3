"""From the sections of a scenario to a problem, with each error traced to its line."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from maxent_cvx.errors import ModelError, listing
from maxent_cvx.model.axes import Axis
from maxent_cvx.model.constraints import Constraint, titles
from maxent_cvx.model.data import Data, entry_name
from maxent_cvx.options import Options, ProblemOptions, ReportOptions, option_syntax
from maxent_cvx.problem import Problem
from maxent_cvx.scenario.arrays import Arrays
from maxent_cvx.scenario.document import Node
from maxent_cvx.scenario.forms import Entries, Fields
from maxent_cvx.scenario.jobs import Question
from maxent_cvx.scenario.statements import Statements
from maxent_cvx.scenario.table_job import TableJob


def read_table_job(given: Fields, questions: Mapping[str, Question], arrays: Arrays) -> TableJob:
    settings = _settings(given, arrays)
    shaped = settings.get("axes") or next((data.shape for data in arrays.reusable.values()), ())
    statements = Statements(arrays, len(shaped) or None)
    stated = list(statements.constraints(given["constraints"], given.at("constraints")))
    problem = _problem(stated, settings, given)
    arrays.axis_names, statements.ndim = tuple(problem.axes), len(problem.shape)
    asked = {
        name: one if one.kind == "multiplier" else replace(one, subject=statements.expression(one.subject))
        for name, one in questions.items()
    }
    return TableJob(problem, _solve_options(given, arrays), asked, given.at("solve"))


def _settings(given: Fields, arrays: Arrays) -> dict[str, Any]:
    """The keywords of `Problem`."""
    settings = {key: given[key] for key in ProblemOptions.declared() if key in given and key != "axes"}
    axes = given.get("axes", [])
    names = axes if isinstance(axes, dict) or all(isinstance(item, str) for item in axes) else ()
    arrays.axis_names = tuple(names)
    if isinstance(axes, Entries):
        settings["axes"] = {name: _labels(labels, arrays) for name, labels in axes.items()}
        listed = (labels for labels in settings["axes"].values() if not isinstance(labels, int))
        arrays.known_axes = [
            Axis("", labels if isinstance(labels, range) else tuple(labels)) for labels in listed
        ]
    elif "axes" in given and not names:
        settings["axes"] = axes
    for key in ("prior", "log_prior"):
        if key in given:
            data = arrays.numbers(given, key, len(axes) or None)
            if names and "axes" not in settings:
                data = _renamed(data, axes, given.at("axes"))
            settings[key] = arrays.reusable[key] = data
            arrays.known_axes = arrays.known_axes or [Axis("", labels) for labels in data.labels if labels]
            arrays.axis_names = arrays.axis_names or tuple(filter(None, data.names))
    if names and "axes" not in settings and not arrays.reusable:
        raise given.at("axes").error(
            f"With no prior to take them from, each axis needs its labels, as '{axes[0]}: [a, b]'."
        )
    if "prior_sd" in given:
        data = arrays.numbers(given, "prior_sd", len(axes) or None)
        is_share = isinstance(sd := given["prior_sd"], Fields) and "of" in sd and given.get("signed")
        settings["prior_sd"] = replace(data, values=np.abs(data.values)) if is_share else data
    return settings


def _labels(given: Any, arrays: Arrays) -> Any:
    if not isinstance(given, Fields):
        return given
    return arrays.axis(given) if "file" in given else range(given["from"], given["to"] + 1)


def _renamed(prior: Data, names: list[str], node: Node) -> Data:
    if len(set(names)) != len(names) or len(names) != len(prior.shape):
        raise node.error(f"The prior has {len(prior.shape)} axes. Give each a name of its own.")
    misplaced = [own for own, name in zip(prior.names, names, strict=True) if own in names and own != name]
    if misplaced:
        raise node.error(f"The prior has its axes in another order: {listing(prior.names)}. List them so.")
    return replace(prior, names=tuple(names))


def _solve_options(given: Fields, arrays: Arrays) -> dict[str, Any]:
    options = dict(given.get("solve", {}))
    with given.at("solve").blamed():
        Options.of({key: options[key] for key in Options.declared() if key in options})
    if isinstance(start := options.get("start"), Fields):
        options["start"] = arrays.path(start)
    elif start:
        options["start"] = {name: arrays.numbers(start, name) for name in start}
    options |= {
        key: value for key, value in given.get("output", {}).items() if key in ReportOptions.declared()
    }
    return options


def _problem(stated: Sequence[tuple[Constraint, Node]], settings: dict[str, Any], given: Fields) -> Problem:
    constraints = [constraint for constraint, _ in stated]
    try:
        with option_syntax("yaml"):
            return Problem(constraints, **settings)
    except ModelError as error:
        if isinstance(costs := given.get("log_prior"), Fields) and "file" in costs:
            _require_no_blank(settings["log_prior"], costs)
        named = zip(titles(constraints), stated, strict=True)
        places = [place for title, (_, place) in named if title == error.constraint]
        key = error.option if error.option in given else "constraints"
        places = places or [given.node.keys[key]]
        with replace(places[0], value=places, keys=None).blamed():  # several constraints may share a name
            raise


def _require_no_blank(log_prior: Data, given: Fields) -> None:
    """`blank` is applied before `log` and `times`, so only here is it known what makes a cell impossible."""
    if (blanks := np.flatnonzero(np.isnan(log_prior.values))).size:
        factor = given.get("times", 1.0)
        is_cost = not isinstance(factor, float) or factor < 0
        impossible = ".inf" if is_cost else "0" if given.get("log") else "-.inf"
        raise given.node.error(
            f"In the log_prior, the value{entry_name(log_prior, blanks[0])} is missing. Give a number or, to "
            f"make each blank cell impossible, add 'blank: {impossible}'."
        )
