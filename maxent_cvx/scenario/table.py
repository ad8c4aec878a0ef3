"""A scenario that states a table: its keys, and the job that they build."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from maxent_cvx import files
from maxent_cvx.errors import ModelError, listing
from maxent_cvx.job import TableJob
from maxent_cvx.model.axes import Axis
from maxent_cvx.model.constraints import titles
from maxent_cvx.model.data import Data, as_numbers, entry_name
from maxent_cvx.options import QUESTIONS, Options, ProblemOptions, ReportOptions, RoundingOptions
from maxent_cvx.problem import Problem
from maxent_cvx.scenario import forms
from maxent_cvx.scenario.arrays import ARRAY, FILE, SAVED, Scope, inline
from maxent_cvx.scenario.constraints import CONSTRAINTS, Stated
from maxent_cvx.scenario.document import Node
from maxent_cvx.scenario.expressions import EXPRESSION, LABELS
from maxent_cvx.scenario.forms import (
    INTEGER,
    TEXT,
    Fields,
    Keys,
    either,
    list_of,
    map_of,
    option_keys,
    record,
)
from maxent_cvx.scenario.sections import output_path, sections


def _job(given: Fields, scope: Scope) -> TableJob:
    settings = _settings(given, scope)
    problem = _problem(given["constraints"](scope), settings, given)
    scope.axis_names, scope.ndim = tuple(problem.axes), len(problem.shape)
    questions, options = (given.section(key).made(scope) for key in ("questions", "solve"))
    with options.node.blamed():
        Options.of({key: options[key] for key in options.keys() & Options.declared()})
    shown = {key: value for key, value in given.section("output").items() if key in _SHOWN}
    return TableJob(problem, options | shown, questions, options.node.blamed)


def _settings(given: Fields, scope: Scope) -> dict[str, Any]:
    """The keywords of `Problem`. The scope learns from each what it can of the table."""
    settings = {key: given[key] for key in ProblemOptions.declared() if key in given}
    axes = given.get("axes", [])
    if isinstance(axes, Fields):
        settings["axes"] = axes.made(scope)
        listed = {name: labels for name, labels in settings["axes"].items() if not isinstance(labels, int)}
        scope.known_axes = [Axis(name, x if isinstance(x, range) else tuple(x)) for name, x in listed.items()]
    scope.axis_names = tuple(axes) if all(isinstance(name, str) for name in axes) else ()
    names = settings.pop("axes") if isinstance(axes, list) and scope.axis_names else None
    for key in (key for key in ("prior", "log_prior") if key in given):
        data = given[key](scope, len(axes) or None)
        settings[key] = scope.priors[key] = data = _renamed(data, names, given.at("axes")) if names else data
        sides = zip(data.names, data.labels, strict=True)
        scope.known_axes = scope.known_axes or [Axis(name or "", labels) for name, labels in sides if labels]
        scope.axis_names = scope.axis_names or tuple(filter(None, data.names))
    if names and not scope.priors:
        raise given.at("axes").error(f"With no prior, each axis needs its labels, as '{names[0]}: [a, b]'.")
    if sd := given.get("prior_sd"):
        sizes = scope.priors.copy()
        if given.get("signed") and (prior := sizes.get("prior")):
            sizes["prior"] = replace(prior, values=np.abs(as_numbers(prior, "the prior").values))
        settings["prior_sd"] = sd(replace(scope, priors=sizes), len(axes) or None)
    scope.ndim = len(axes) or next((len(data.shape) or None for data in scope.priors.values()), None)
    return settings


def _is_a_file(array: forms.Recipe) -> bool:
    return isinstance(array.given, Fields) and isinstance(array.given.get("file"), str)


def _renamed(prior: Data, names: list[str], node: Node) -> Data:
    if len(set(names)) != len(names) or len(names) != len(prior.shape):
        raise node.error(f"The prior has {len(prior.shape)} axes. Give each a name of its own.")
    misplaced = [own for own, name in zip(prior.names, names, strict=True) if own in names and own != name]
    if misplaced:
        raise node.error(f"The prior has its axes in another order: {listing(prior.names)}. List them so.")
    return replace(prior, names=tuple(names))


def _problem(stated: Stated, settings: dict[str, Any], given: Fields) -> Problem:
    constraints = [constraint for constraint, _ in stated]
    try:
        return Problem(constraints, **settings)
    except ModelError as error:
        if "log_prior" in given and _is_a_file(given["log_prior"]):
            _require_no_blank(settings["log_prior"], given["log_prior"].given)
        named = zip(titles(constraints), stated, strict=True)
        places = [place for title, (_, place) in named if title == error.constraint]
        key = error.option if error.option in given else "constraints"
        places = places or [given.node.keys[key]]
        with replace(places[0], value=places, keys=None).blamed():  # several constraints may share a name
            raise


def _require_no_blank(log_prior: Data, given: Fields) -> None:
    """`blank` is applied before `log` and `times`, so only here is it known what makes a cell impossible."""
    if (blanks := np.flatnonzero(np.isnan(log_prior.values))).size:
        factor = given["times"].given if "times" in given else 1.0
        is_cost = not isinstance(factor, float) or factor < 0
        impossible = ".inf" if is_cost else "0" if given.get("log") else "-.inf"
        raise given.node.error(
            f"In the log_prior, the value{entry_name(log_prior, blanks[0])} is missing. Give a number or, to "
            f"make each blank cell impossible, add 'blank: {impossible}'."
        )


_ENDS: Keys = {"from": (INTEGER, "the first label"), "to": (INTEGER, "the last label")}
_RUN = record(_ENDS, [*_ENDS]).when(lambda x: "to" in x).built(lambda x, _: range(x["from"], x["to"] + 1))
_COLUMN = record(FILE, ["file"]).built(lambda given, scope: scope.read(files.read_axis, given))
_AXIS = either("labels, a size, {from: 1, to: 9} or {file: path}", INTEGER, list_of(TEXT), _RUN, _COLUMN)
_SHAPE = list_of(either("a size or a name", INTEGER, TEXT))
_AXES = either("a mapping from names to labels, or a shape", map_of(_AXIS), _SHAPE)
_PROBLEM = option_keys(ProblemOptions, ARRAY) | {"axes": option_keys(ProblemOptions, _AXES)["axes"]}

_STARTS = [SAVED.built(lambda given, scope: scope.path(given)), map_of(ARRAY).built(Fields.made)]
_SOLVE = option_keys(Options, either("multipliers by name, or {file: saved.json}", *_STARTS))
_SOLVE |= option_keys(RoundingOptions)
_PROBLEM["constraints"] = (CONSTRAINTS, "the list of what is known")
_PROBLEM["solve"] = (record(_SOLVE), "how to solve")

_QUESTIONS: Keys = {kind: (EXPRESSION, text) for kind, text in QUESTIONS.items()}
_QUESTIONS["multiplier"] = (TEXT, "that of the constraint with this name")
_SHOWN = option_keys(ReportOptions)
_OUTPUT = _SHOWN | {"multipliers": (output_path(".json"), "the JSON file to save the multipliers in")}
_CELL: Keys = {"at": (LABELS, "its labels"), "value": (forms.NUMBER.built(inline), "its value")}
_EXPECT: Keys = {
    "values": (ARRAY, "the table; null where any value will do"),
    "cells": (list_of(record(_CELL, [*_CELL])), "single cells"),
    "multipliers": (map_of(ARRAY), "multipliers, by the constraint's name"),
    "rule": (forms.TEXT_OR_NULL, "the closed form, or null for none"),
    "integer": (forms.FLAG, "whether every cell is a whole number"),
}
_MISPLACED = dict.fromkeys(_SOLVE, "It belongs under 'solve:'.")
TABLE = record(sections(_PROBLEM, _QUESTIONS, _OUTPUT, _EXPECT), ["constraints"], advice=_MISPLACED)
TABLE.wanted, TABLE.build = "a mapping with 'constraints:' or 'joint:'", _job
