"""Finding a joint distribution, its samples, and the questions asked of it."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from maxent_cvx import files, joint
from maxent_cvx.errors import ModelError, listing
from maxent_cvx.joint.moments import index_of
from maxent_cvx.limits import require_storable
from maxent_cvx.model.axes import Axis
from maxent_cvx.model.binding import RowLabels
from maxent_cvx.model.data import as_numbers
from maxent_cvx.options import SamplingOptions, setting
from maxent_cvx.report import joint_page
from maxent_cvx.scenario.arrays import Scope
from maxent_cvx.scenario.document import Node
from maxent_cvx.scenario.figures import Figure, Question
from maxent_cvx.scenario.forms import Fields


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
        files.write_text(path, joint_page(self.solution, title))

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
        with question.node.blamed():
            if question.kind == "correlation_range":
                everyone = list(self.job.marginals)
                pair = (self.job.marginals[everyone[index_of(name, everyone)]] for name in subject)
                low, high = joint.correlation_range(*pair)
                return Figure.of_range(_single(low), _single(high))
            if question.kind in ("quantile", "tail_mean"):
                return _single(self._tail(question.kind, subject))
            if question.kind == "expectation":
                return _single(self._law.expect(product(subject["powers"]), *subject["powers"]))
            if len(subject) != len(names):
                raise ModelError(f"The point needs a value for each of {listing(names)}, in that order.")
            return _single(getattr(self._law, question.kind)(np.array(subject)))


def _single(value: Any) -> Figure:
    return Figure.of(RowLabels(), value)


def product(powers: Fields) -> Callable[..., Any]:
    if not powers:
        raise powers.node.error("Give the power of at least one variable, as {x: 2, y: 1}.")
    return lambda *columns: math.prod(x**power for x, power in zip(columns, powers.values(), strict=True))
