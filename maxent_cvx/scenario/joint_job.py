"""The `joint:` section: a joint distribution, its samples, and the questions asked of it."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from scipy import stats

from maxent_cvx import files, joint, report
from maxent_cvx.errors import ModelError, listing, suggestion
from maxent_cvx.joint.moments import index_of
from maxent_cvx.joint.sources import as_marginal
from maxent_cvx.limits import require_storable
from maxent_cvx.model.axes import Axis
from maxent_cvx.model.binding import RowLabels
from maxent_cvx.model.data import as_numbers
from maxent_cvx.options import SamplingOptions, setting
from maxent_cvx.scenario.arrays import Arrays
from maxent_cvx.scenario.document import Node
from maxent_cvx.scenario.figures import Figure
from maxent_cvx.scenario.forms import Entries, Fields
from maxent_cvx.scenario.jobs import Question, blamed
from maxent_cvx.scenario.joint_format import DEPENDENCE

_FAMILY = stats.rv_continuous | stats.rv_discrete


@dataclass(frozen=True, eq=False)
class JointJob:
    """`options` are those of `joint_distribution`, with `conditional`, `samples` and `random_state`."""

    marginals: Mapping[str, Any]
    options: Mapping[str, Any]
    questions: Mapping[str, Question]
    node: Node
    arrays: Arrays

    @property
    def engines(self) -> Sequence[str]:
        if self.options.get("method") in ("perturbation", "sampled"):
            return ()
        return ("analytic", "numeric") if len(self.marginals) <= 5 else ("analytic",)

    def run(self, **overrides: Any) -> JointResult:
        options = {**self.options, **overrides}
        given, count = options.pop("conditional", {}), options.pop("samples", SamplingOptions.samples)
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
            figures["mutual_information"] = Figure.of(RowLabels(), whole.mutual_information)
        return figures

    def summary(self) -> str:
        return str(self.solution.summary())

    def to_dict(self) -> dict[str, Any]:
        whole = self.solution
        figures = {name: figure.to_dict()["values"] for name, figure in self.figures().items()}
        route = {"method": whole.method, "error_estimate": float(whole.error_estimate)}
        return {"variables": list(self.job.marginals), **route, **figures}

    def page(self, title: str) -> str:
        return report.joint_page(self.solution, title)

    def save(self, path: Path, options: Mapping[str, Any]) -> None:
        """Samples, with a column for each variable that is not given."""
        files.write_columns(
            path, dict(zip(self._law.names, self._draw(self.samples).T, strict=True)), **options
        )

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
        stated = self.job.arrays.numbers(asked, "weights", 1) if "weights" in asked else 1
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
        with blamed(question.node):
            if question.kind == "correlation_range":
                everyone = list(self.job.marginals)
                pair = (self.job.marginals[everyone[index_of(name, everyone)]] for name in subject)
                low, high = joint.correlation_range(*pair)
                return Figure.of_range(Figure.of(RowLabels(), low), Figure.of(RowLabels(), high))
            if question.kind in ("quantile", "tail_mean"):
                return Figure.of(RowLabels(), self._tail(question.kind, subject))
            if question.kind == "expectation":
                return Figure.of(
                    RowLabels(), self._law.expect(_product(subject["powers"]), *subject["powers"])
                )
            if len(subject) != len(names):
                raise ModelError(f"The point needs a value for each of {listing(names)}, in that order.")
            return Figure.of(RowLabels(), getattr(self._law, question.kind)(np.array(subject)))


def read_joint_job(given: Fields, questions: Mapping[str, Question], arrays: Arrays) -> JointJob:
    options, listed = dict(given), given["marginals"]
    nodes = given.at("marginals").value
    if isinstance(listed, list):
        names = [f"x{k + 1}" for k in range(len(listed))]
        listed, nodes = dict(zip(names, listed, strict=True)), dict(zip(names, nodes, strict=True))
    marginals, made = {}, {}
    for name, marginal in listed.items():
        if nodes[name] not in made:  # an alias gives the same object, which is then worked out once
            with nodes[name].blamed():
                made[nodes[name]] = _marginal(marginal, arrays)
                as_marginal(made[nodes[name]], f"The marginal of {name}")
        marginals[name] = made[nodes[name]]
    del options["marginals"]
    for key in given.keys() & DEPENDENCE:
        options[key] = arrays.numbers(given, key, 2)
    options["moments"] = [_moment(item["expectation"], list(marginals)) for item in given.get("moments", ())]
    with given.at("conditional").blamed():
        for name in given.get("conditional", ()):
            index_of(name, list(marginals))
    return JointJob(marginals, options, questions, given.node, arrays)


def _marginal(given: Any, arrays: Arrays) -> Any:
    if isinstance(given, Fields):
        columns = {key: _column(given, key, arrays) for key in given}
        return columns["observations"] if "observations" in columns else _table_of_values(**columns)
    if isinstance(given, dict) and len(given) != 1:
        raise ModelError(
            "A marginal is one distribution with its parameters, as in {gamma: {a: 2, scale: 3}}."
        )
    entry: dict[str, Any] = given if isinstance(given, dict) else {given: []}
    [(name, parameters)] = entry.items()
    families = {key: item for key, item in vars(stats).items() if isinstance(item, _FAMILY)}
    if name not in families:
        raise ModelError(f"SciPy has no distribution {name!r:.60}. {suggestion(name, families)}")
    family = families[name]
    try:
        return (
            family(**parameters) if isinstance(parameters, dict) else family(*np.ravel(parameters).tolist())
        )
    except (TypeError, ValueError) as error:
        optional = "loc and scale" if isinstance(family, stats.rv_continuous) else "loc"
        needs = f"needs {family.shapes}, and " if family.shapes else ""
        raise ModelError(
            f"These are not the parameters of {name}, which {needs}may have {optional}."
        ) from error


def _column(parent: Fields, key: str, arrays: Arrays) -> Any:
    given = parent[key]
    if isinstance(given, Fields) and "column" in given:  # its rows are a sample, and need no labels
        given = Fields(given.node, {"keys": [], **given})
    return as_numbers(arrays.array(given, 1), f"the {key}").values


def _table_of_values(values: Any, probabilities: Any) -> Any:
    if values.ndim != 1 or values.shape != probabilities.shape or np.unique(values).size < values.size:
        raise ModelError("List each value once, and give one probability for each.")
    if not (
        np.isfinite(values).all() and (probabilities >= 0).all() and abs(probabilities.sum() - 1) <= 1e-9
    ):
        raise ModelError(
            "Each value must be a number, and the probabilities must be 0 or more and add up to 1."
        )
    return stats.rv_discrete(values=(values, probabilities / probabilities.sum()))


def _product(powers: Entries) -> Callable[..., Any]:
    if not powers:
        raise powers.node.error("Give the power of at least one variable, as {x: 2, y: 1}.")
    return lambda *columns: math.prod(x**power for x, power in zip(columns, powers.values(), strict=True))


def _moment(given: Fields, names: Sequence[Hashable]) -> Any:
    with given.node.blamed():
        for name in given["powers"]:
            index_of(name, names)
        mean = joint.expectation(_product(given["powers"]), *given["powers"])
        low, high = given.get("at_least", -math.inf), given.get("at_most", math.inf)
        moment = (
            mean == given["equals"] if "equals" in given else mean.between(*given.get("between", (low, high)))
        )
        product = " × ".join(name + f"^{power}" * (power != 1) for name, power in given["powers"].items())
        return moment.named(given.get("name", f"the mean of {product}"))
