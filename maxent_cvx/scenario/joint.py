"""A scenario that states a joint distribution: its keys, and the job that they build."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import stats

from maxent_cvx import joint
from maxent_cvx.errors import ModelError, suggestion
from maxent_cvx.joint.moments import index_of
from maxent_cvx.joint.sources import as_marginal
from maxent_cvx.model.data import as_numbers
from maxent_cvx.options import JointOptions, ProblemOptions, SamplingOptions
from maxent_cvx.scenario.arrays import ARRAY, Scope
from maxent_cvx.scenario.constraints import ADVICE, NAME, RELATIONS
from maxent_cvx.scenario.expressions import kind_and_keys
from maxent_cvx.scenario.figures import Question
from maxent_cvx.scenario.forms import Either, Fields, Keys, ListOf, MapOf, Record
from maxent_cvx.scenario.joint_job import JointJob, product
from maxent_cvx.scenario.scalars import INTEGER, NUMBER, TEXT, option_keys
from maxent_cvx.scenario.sections import sections

_FAMILY = stats.rv_continuous | stats.rv_discrete


def _job(scenario: Fields, questions: Mapping[str, Question], scope: Scope) -> JointJob:
    given = scenario["joint"]
    options = {key: value(scope, 2) if callable(value) else value for key, value in given.items()}
    listed, marginals, made = options.pop("marginals"), {}, {}
    for name, recipe in listed.items() if isinstance(listed, dict) else enumerate(listed, 1):
        name = f"x{name}" if isinstance(name, int) else name
        if recipe.node not in made:  # an alias gives the same object, which is then worked out once
            made[recipe.node] = recipe(scope)
            with recipe.node.blamed():
                as_marginal(made[recipe.node], f"The marginal of {name}")
        marginals[name] = made[recipe.node]
    options["moments"] = [item["expectation"](list(marginals)) for item in given.get("moments", ())]
    with given.at("conditional").blamed():
        for name in given.get("conditional", ()):
            index_of(name, list(marginals))
    return JointJob(marginals, options, questions, given.node, scope)


def _distribution(given: Any, _: Scope) -> Any:
    if isinstance(given, dict) and len(given) != 1:
        raise ModelError("A marginal is one distribution with its parameters, as {gamma: {a: 2, scale: 3}}.")
    name, parameters = kind_and_keys(given)
    families = {key: item for key, item in vars(stats).items() if isinstance(item, _FAMILY)}
    if name not in families:
        raise ModelError(f"SciPy has no distribution {name!r:.60}. {suggestion(name, families)}")
    family = families[name]
    try:
        return family(**parameters) if isinstance(parameters, dict) else family(*parameters)
    except (TypeError, ValueError) as error:
        optional = "loc and scale" if isinstance(family, stats.rv_continuous) else "loc"
        needs = f"needs {family.shapes}, and " if family.shapes else ""
        raise ModelError(f"These are not the parameters of {name}: it {needs}may have {optional}.") from error


def _column(parent: Fields, scope: Scope, key: str = "observations") -> Any:
    recipe = parent[key]
    if isinstance(given := recipe.given, Fields) and "column" in given and "file" in given:
        recipe = replace(recipe, given=Fields(given.node, {"keys": [], **given}))  # a sample needs no labels
    return as_numbers(recipe(scope, 1), f"the {key}").values


def _masses(given: Fields, scope: Scope) -> Any:
    values, masses = (_column(given, scope, key) for key in _MASSES)
    if values.ndim != 1 or values.shape != masses.shape or np.unique(values).size < values.size:
        raise ModelError("List each value once, and give one probability for each.")
    if not (np.isfinite(values).all() and (masses >= 0).all() and math.isclose(masses.sum(), 1)):
        raise ModelError("Each value must be a number, and the probabilities be 0 or more and add up to 1.")
    return stats.rv_discrete(values=(values, masses / masses.sum()))


def _moment(given: Fields, names: list[str]) -> Any:
    for name in given["powers"]:
        index_of(name, names)
    mean = joint.expectation(product(given["powers"]), *given["powers"])
    ends = given.get("between", (given.get("at_least", -math.inf), given.get("at_most", math.inf)))
    moment = mean == given["equals"] if "equals" in given else mean.between(*ends)
    text = " × ".join(name + f"^{power}" * (power != 1) for name, power in given["powers"].items())
    return moment.named(given.get("name", f"the mean of {text}"))


_ALONE = replace(NUMBER, value_of=lambda text: [NUMBER.value_of(text)])
_PARAMETERS = Either([MapOf(NUMBER), ListOf(NUMBER), _ALONE], wanted="the parameters, by name or in a list")
_SAMPLE: Keys = {"observations": (ARRAY, "a sample")}
_MASSES: Keys = {"values": (ARRAY, "the possible values"), "probabilities": (ARRAY, "that of each value")}
_MARGINAL = Either(wanted="a SciPy distribution, such as norm or {gamma: {a: 2}}")
_MARGINAL.forms = [
    TEXT.built(_distribution),
    Record(_SAMPLE, [*_SAMPLE], meant=lambda keys: "observations" in keys, build=_column),
    Record(_MASSES, [*_MASSES], meant=lambda keys: keys.keys() & _MASSES, build=_masses),
    MapOf(_PARAMETERS, build=_distribution),
]
_MARGINALS = Either([MapOf(_MARGINAL), ListOf(_MARGINAL)], wanted="a mapping by name, or a list")
_POWERS: Keys = {"powers": (MapOf(INTEGER), "the power of each variable in a product")}
_RELATIONS: Keys = {key: (NUMBER, RELATIONS[key][1]) for key in ("equals", "at_most", "at_least")}
_RELATIONS["between"] = (ListOf(NUMBER, 2, wanted="[low, high]"), "both bounds")
_MEAN = Record(_POWERS | _RELATIONS | NAME, ["powers"], [*_RELATIONS], ADVICE, build=_moment)
_MOMENT = Record({"expectation": (_MEAN, "the mean of a product")}, ["expectation"])
_PAIRS = (ARRAY, "one number for every pair, or a matrix or a mapping by pair, with null for not known")
_JOINT: Keys = {
    "marginals": (_MARGINALS, "each variable's distribution"),
    **dict.fromkeys(("covariance", "correlation", "rank_correlation", "normal_score_correlation"), _PAIRS),
    "moments": (ListOf(_MOMENT), "other known means"),
    **option_keys(JointOptions),
    "conditional": (MapOf(NUMBER), "values of some variables, given which the others are sampled"),
    **option_keys(SamplingOptions),
    "random_state": (INTEGER, "the seed of the sampled route, and of the samples"),
}
_POINT = ListOf(NUMBER, wanted="a list with a value for each variable")
_LEVEL: Keys = {"level": (NUMBER, "a probability, such as 0.995")}
_SUM = Record(_LEVEL | {"weights": (ARRAY, "by variable; 1 for each unless given")}, ["level"])
_QUESTIONS: Keys = {
    "quantile": (_SUM, "the value at risk: a quantile of a weighted sum"),
    "tail_mean": (_SUM, "the expected shortfall: the mean of a weighted sum beyond that quantile"),
    "pdf": (_POINT, "the density at a point"),
    "cdf": (_POINT, "the probability that no variable is above a point"),
    "expectation": (Record(_POWERS, ["powers"]), "the mean of a product"),
    "correlation_range": (ListOf(TEXT, 2, wanted="two variables"), "the correlations that a pair can have"),
}
_EXPECT: Keys = dict.fromkeys(("multipliers", "covariance", "correlation", "rank_correlation"), _PAIRS)
_EXPECT["mutual_information"] = (ARRAY, "in nats")
_OWN: Keys = {"joint": (Record(_JOINT, ["marginals"]), "a joint distribution, in place of a table")}
_OF_A_TABLE = [*ProblemOptions.declared(), "constraints", "solve"]
_MISPLACED = dict.fromkeys(_OF_A_TABLE, "A scenario has a table or 'joint:', not both.")
_MISPLACED |= dict.fromkeys(_JOINT, "It belongs under 'joint:'.")
JOINT = Record(sections(_OWN, _QUESTIONS, {}, _EXPECT), ["joint"], advice=_MISPLACED, build=_job)
