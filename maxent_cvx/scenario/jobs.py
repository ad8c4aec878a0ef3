"""What the table and the joint distribution have in common: a job to run, and its result."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from maxent_cvx.scenario.document import Node
from maxent_cvx.scenario.figures import Figure


@dataclass(frozen=True)
class DataFile:
    """A file with its options of reading or writing."""

    path: Path | None = None
    options: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Question:
    """`kind`, such as range, is asked of `subject`, such as an expression."""

    kind: str
    subject: Any
    output: DataFile = DataFile()
    node: Node | None = None


class Result(Protocol):
    @property
    def solution(self) -> Any:
        """A `Solution`, or a joint distribution."""

    @property
    def answers(self) -> Mapping[str, Figure]:
        """For each question, by name."""

    def figures(self) -> Mapping[str, Figure]:
        """The numbers that stand for the whole answer, under the names that `expect` gives them."""

    def summary(self) -> str: ...

    def to_dict(self) -> dict[str, Any]: ...

    def page(self, title: str) -> str: ...

    def save(self, path: Path, options: Mapping[str, Any]) -> None: ...


class Job(Protocol):
    @property
    def questions(self) -> Mapping[str, Question]: ...

    @property
    def engines(self) -> Sequence[str]:
        """The methods that should all give the same answer."""

    def run(self, **overrides: Any) -> Result: ...


def blamed(node: Node | None) -> AbstractContextManager[None]:
    """`Node.blamed` for what may have come from flags instead of a file."""
    return nullcontext() if node is None else node.blamed()
