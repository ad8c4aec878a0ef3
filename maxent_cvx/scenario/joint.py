"""A scenario that states a joint distribution: its keys, the job that they build, and its answers."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from scipy import stats

from maxent_cvx import files, joint
from maxent_cvx.errors import ModelError, amount, listing, number, suggestion
from maxent_cvx.job import Figure, Question
from maxent_cvx.joint.arguments import as_marginal
from maxent_cvx.joint.moments import index_of
from maxent_cvx.limits import require_storable
from maxent_cvx.model.axes import Axis
from maxent_cvx.model.data import as_numbers
from maxent_cvx.model.rows import RowLabels
from maxent_cvx.options import JointOptions, ProblemOptions, SamplingOptions, setting
from maxent_cvx.report import joint_page
from maxent_cvx.scenario import forms
from maxent_cvx.scenario.arrays import ARRAY, Scope
from maxent_cvx.scenario.constraints import ADVICE, NAME, RELATIONS
from maxent_cvx.scenario.document import Node
from maxent_cvx.scenario.expressions import kind_and_keys
from maxent_cvx.scenario.forms import INTEGER, NUMBER, TEXT, Fields, Keys, either, list_of, map_of, record
from maxent_cvx.scenario.sections import sections

_FAMILY = stats.rv_continuous | stats.rv_discrete
_TAILS = ("quantile", "tail_mean")


@dataclass(frozen=True, eq=False)
class JointJob:
    """`options` are those of `joint_distribution`, with `conditional`, `samples` and `random_state`."""

    marginals: Mapping[str, Any]
    options: Mapping[str, Any]
    questions: Mapping[str, Question]
    node: Node
    scope: Scope

    @property
    def engines(self) -> Sequence[str]:
        if self.options.get("method") in ("perturbation", "sampled"):
            return ()
        return ("analytic", "numeric") if len(self.marginals) <= 5 else ("analytic",)

    def run(self, **overrides: Any) -> JointResult:
        options = {**self.options, **overrides}
        given = options.pop("conditional", {})
        count = options.pop("samples", SamplingOptions.samples)
        seed = options.pop("random_state", 0)
        with self.node.blamed():
            require_storable(count * len(self.marginals), "The samples", "Ask for fewer.")
            whole = joint.joint_distribution(self.marginals, random_state=seed, **options)
            return JointResult(self, whole, dict(given), count, seed)


@dataclass(frozen=True, eq=False)
class JointResult:
    job: JointJob
    solution: Any
    given: dict[str, float]
    samples: int
    seed: int

    @cached_property
    def answers(self) -> dict[str, Figure]:
        return {name: self._answer(question) for name, question in self.job.questions.items()}

    def figures(self) -> dict[str, Figure]:
        whole, names = self.solution, tuple(self.job.marginals)
        matrices = {"multipliers": whole.multipliers, "rank_correlation": whole.rank_corr()}
        matrices |= {"covariance": whole.cov(), "correlation": whole.corr()}
        pairs = RowLabels((Axis("variable", names), Axis("other", names)))
        figures = {name: Figure.of(pairs, matrix) for name, matrix in matrices.items()}
        with suppress(ModelError):  # the sampled route has none
            figures["mutual_information"] = _single(whole.mutual_information)
        return figures

    def summary(self) -> str:
        return str(self.solution.summary())

    def to_dict(self) -> dict[str, Any]:
        whole = self.solution
        figures = {name: figure.to_dict()["values"] for name, figure in self.figures().items()}
        route = {"method": whole.method, "error_estimate": float(whole.error_estimate)}
        return {"variables": list(self.job.marginals), **route, **figures}

    def report(self, path: Path, title: str) -> None:
        asked = self.job.questions.items()
        rows = [(name, _wording(q), " to ".join(map(amount, self.answers[name].values))) for name, q in asked]
        files.write_text(path, joint_page(self.solution, title, rows, self.given))

    def save(self, path: Path, **options: Any) -> None:
        """Samples, with a column for each variable that is not given."""
        columns = zip(self._law.names, self._draw(self.samples).T, strict=True)
        files.write_columns(path, dict(columns), **options)

    @cached_property
    def _law(self) -> Any:
        with self.job.node.blamed():
            return self.solution.conditional(self.given) if self.given else self.solution

    def _draw(self, count: int) -> Any:
        return self._law.rvs(count, self.seed).reshape(count, self._law.dim)

    @cached_property
    def _many_samples(self) -> Any:
        return self._draw(max(self.samples, min(1_000_000, 30_000_000 // self._law.dim)))

    def _tail(self, kind: str, asked: Fields) -> float:
        """The tail mean is Rockafellar and Uryasev's, which is right where the sum has an atom at the quantile."""
        level, names = float(asked["level"]), tuple(self.job.marginals)
        stated = asked["weights"](self.job.scope, 1) if "weights" in asked else 1
        variables = RowLabels((Axis("variable", names),))
        weights = np.ones(len(names)) * variables.align(as_numbers(stated, "the weights"), "the weights", 0)
        if not 0 < level < 1 or not np.isfinite(weights).all():
            raise ModelError("The level must be a probability between 0 and 1, and each weight a number.")
        fixed = sum(weights[names.index(name)] * value for name, value in self.given.items())
        sums = fixed + self._many_samples @ weights[[name not in self.given for name in names]]
        if len(sums) * min(level, 1 - level) < 100:
            needed = math.ceil(100 / min(level, 1 - level))
            raise ModelError(
                f"Too few of {len(sums):,} samples lie beyond that level. Use {setting('samples', needed)}."
            )
        quantile = float(np.quantile(sums, level, method="inverted_cdf"))
        return quantile + (kind == "tail_mean") * float(np.maximum(sums - quantile, 0).mean()) / (1 - level)

    def _answer(self, question: Question) -> Figure:
        subject, names = question.subject, self._law.names
        with question.blamed():
            if question.kind == "correlation_range":
                marginals = self.job.marginals
                pair = ([*marginals.values()][index_of(name, [*marginals])] for name in subject)
                return Figure.of_range(*map(_single, joint.correlation_range(*pair)))
            if question.kind in _TAILS:
                return _single(self._tail(question.kind, subject))
            if question.kind == "expectation":
                return _single(self._law.expect(_product(subject["powers"]), *subject["powers"]))
            if len(subject) != len(names):
                raise ModelError(f"The point needs a value for each of {listing(names)}, in that order.")
            return _single(getattr(self._law, question.kind)(np.array(subject)))


def _wording(question: Question) -> str:
    level = f" of the sum at {number(question.subject['level'])}" if question.kind in _TAILS else ""
    return question.kind.replace("_", " ") + level


def _single(value: Any) -> Figure:
    return Figure.of(RowLabels(), value)


def _product(powers: Fields) -> Callable[..., Any]:
    if not powers:
        raise powers.node.error("Give the power of at least one variable, as {x: 2, y: 1}.")
    return lambda *columns: math.prod(x**power for x, power in zip(columns, powers.values(), strict=True))


def _job(scenario: Fields, scope: Scope) -> JointJob:
    given, questions = scenario["joint"], scenario.section("questions").made(scope)
    options = given.made(scope, 2)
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
    mean = joint.expectation(_product(given["powers"]), *given["powers"])
    ends = given.get("between", (given.get("at_least", -math.inf), given.get("at_most", math.inf)))
    moment = mean == given["equals"] if "equals" in given else mean.between(*ends)
    text = " × ".join(name + f"^{power}" * (power != 1) for name, power in given["powers"].items())
    return moment.named(given.get("name", f"the mean of {text}"))


_PARAMETERS = either("the parameters, by name or in a list", map_of(NUMBER), list_of(NUMBER), NUMBER.listed())
_SAMPLE: Keys = {"observations": (ARRAY, "a sample")}
_MASSES: Keys = {"values": (ARRAY, "the possible values"), "probabilities": (ARRAY, "that of each value")}
_MARGINAL = either(
    "a SciPy distribution, such as norm or {gamma: {a: 2}}",
    TEXT.built(_distribution),
    record(_SAMPLE, [*_SAMPLE]).when(lambda keys: "observations" in keys).built(_column),
    record(_MASSES, [*_MASSES]).when(lambda keys: keys.keys() & _MASSES).built(_masses),
    map_of(_PARAMETERS).built(_distribution),
)
_MARGINALS = either("a mapping by name, or a list", map_of(_MARGINAL), list_of(_MARGINAL))
_POWERS: Keys = {"powers": (map_of(INTEGER), "the power of each variable in a product")}
_RELATIONS: Keys = {key: (NUMBER, RELATIONS[key][1]) for key in ("equals", "at_most", "at_least")}
_RELATIONS["between"] = (list_of(NUMBER, "[low, high]", 2), "both bounds")
_MEAN = record(_POWERS | _RELATIONS | NAME, ["powers"], [*_RELATIONS], ADVICE).built(_moment)
_MOMENT = record({"expectation": (_MEAN, "the mean of a product")}, ["expectation"])
_PAIRS = (ARRAY, "one number for every pair, or a matrix or a mapping by pair, with null for not known")
_JOINT: Keys = {
    "marginals": (_MARGINALS, "each variable's distribution"),
    **dict.fromkeys(("covariance", "correlation", "rank_correlation", "normal_score_correlation"), _PAIRS),
    "moments": (list_of(_MOMENT), "other known means"),
    **forms.option_keys(JointOptions),
    "conditional": (map_of(NUMBER), "values of some variables, given which the others are sampled"),
    **forms.option_keys(SamplingOptions),
    "random_state": (INTEGER, "the seed of the sampled route, and of the samples"),
}
_POINT = list_of(NUMBER, "a list with a value for each variable")
_LEVEL: Keys = {"level": (NUMBER, "a probability, such as 0.995")}
_SUM = record(_LEVEL | {"weights": (ARRAY, "by variable; 1 for each unless given")}, ["level"])
_QUESTIONS: Keys = {
    "quantile": (_SUM, "the value at risk: a quantile of a weighted sum"),
    "tail_mean": (_SUM, "the expected shortfall: the mean of a weighted sum beyond that quantile"),
    "pdf": (_POINT, "the density at a point"),
    "cdf": (_POINT, "the probability that no variable is above a point"),
    "expectation": (record(_POWERS, ["powers"]), "the mean of a product"),
    "correlation_range": (list_of(TEXT, "two variables", 2), "the correlations that a pair can have"),
}
_EXPECT: Keys = dict.fromkeys(("multipliers", "covariance", "correlation", "rank_correlation"), _PAIRS)
_EXPECT["mutual_information"] = (ARRAY, "in nats")
_OWN: Keys = {"joint": (record(_JOINT, ["marginals"]), "a joint distribution, in place of a table")}
_OF_A_TABLE = [*ProblemOptions.declared(), "constraints", "solve"]
_MISPLACED = dict.fromkeys(_OF_A_TABLE, "A scenario has a table or 'joint:', not both.")
_MISPLACED |= dict.fromkeys(_JOINT, "It belongs under 'joint:'.")
JOINT = record(sections(_OWN, _QUESTIONS, {}, _EXPECT), ["joint"], advice=_MISPLACED).built(_job)
