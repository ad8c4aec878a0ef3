"""Each option, declared once. Python's keywords, the scenario schema and the flags are made from these."""

from __future__ import annotations

import functools
import inspect
import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field, fields
from typing import Any, Concatenate, Literal, ParamSpec, Protocol, Self, TypeVar, cast, overload

from maxent_cvx.errors import ModelError, number, suggestion

METHODS = ("auto", "analytic", "dual", "conic")
OBJECTIVES = ("auto", "entropy", "G", "relative_entropy", "relative_shape")
QUESTIONS = {  # that a scenario or a command can ask of an expression
    "value": "an expression at the answer",
    "range": "the least and greatest value that the information allows",
    "std": "the standard deviation around the answer",
}

# `texts` is one text or a list. `data` is an array or the like, which the code that uses it checks.
OptionKind = Literal["text", "texts", "number", "integer", "flag", "data"]
_WANTED = {"number": "a number", "integer": "a whole number from 0", "flag": "true or false"}


def option(
    kind: OptionKind,
    help: str,
    *choices: str,
    default: Any = None,
    within: tuple[float, float] | None = None,
) -> Any:
    """A field of an `OptionSet`. A flag may also be one of its choices. `within` is [low, high)."""
    return field(default=default, metadata={"kind": kind, "help": help, "choices": choices, "within": within})


@dataclass(frozen=True, kw_only=True)
class OptionSet:
    """Options that are checked and converted as they are given. None stands for the default."""

    def __post_init__(self) -> None:
        for each in fields(self):
            if (given := getattr(self, each.name)) is not each.default:
                value = each.default if given is None else _checked(each.name, given, each.metadata)
                object.__setattr__(self, each.name, value)

    @classmethod
    @functools.cache
    def declared(cls) -> dict[str, Mapping[str, Any]]:
        """The arguments of `option`, by name."""
        return {declared.name: declared.metadata for declared in fields(cls)}

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        require_known(given, cls.declared())
        return cls(**given)


def require_known(given: Mapping[str, Any], known: Mapping[str, Any]) -> None:
    for name in (name for name in given if name not in known):
        raise ModelError(f"There is no option {name!r}. {suggestion(name, known)}", option=name)


def _checked(name: str, value: Any, about: Mapping[str, Any]) -> Any:
    kind, choices, within = about["kind"], about["choices"], about["within"]
    if kind == "data" or (isinstance(value, str) and value in choices):
        return value
    if choices and kind == "text":
        advice = suggestion(value, choices)
        raise ModelError(f"The option {setting(name)} cannot be {value!r:.60}. {advice}", option=name)
    low, high = within or (-math.inf, math.inf)
    with suppress(TypeError, ValueError, OverflowError):
        if kind == "texts":
            return tuple(map(str, value if isinstance(value, list | tuple | set) else [value]))
        if kind == "text" and isinstance(value, str | int):
            return str(value)
        if kind == "number" and (not within or low <= value < high or value == high == math.inf):
            return float(value)
        if kind == "integer" and int(value) >= 0:
            return int(value)
        if kind == "flag" and value in (True, False):
            return bool(value)
    wanted = ", or ".join([_WANTED.get(kind, "text"), *map(repr, choices)])
    wanted += f" from {number(low)}" * (low > -math.inf) + f" to below {number(high)}" * (high < math.inf)
    raise ModelError(f"The option {setting(name)} must be {wanted}, not {value!r:.60}.", option=name)


@dataclass(frozen=True, kw_only=True)
class ProblemOptions(OptionSet):
    """What a problem has besides its constraints."""

    axes: Any = option("data", "a shape, or the labels of each axis by name; by default, those of the data")
    prior: Any = option(
        "data", "an earlier or guessed table, in the answer's units; a 0 is an impossible cell"
    )
    log_prior: Any = option("data", "the logarithm of the prior")
    prior_sd: Any = option("data", "how far each cell of the prior may be off, in the answer's units")
    objective: str = option("text", "what most likely means", *OBJECTIVES, default="auto")
    signed: bool = option("flag", "let cells be negative, each with its sign in the prior", default=False)


@dataclass(frozen=True, kw_only=True)
class Options(OptionSet):
    """How to solve a problem."""

    method: str = option(
        "text", "the engine; auto takes the first that is certified", *METHODS, default="auto"
    )
    solver: str | None = option("text", "the conic solver, such as CLARABEL, ECOS or SCS")
    tol: float = option("number", "what the certificate must reach", default=1e-9, within=(1e-15, 1))
    cross_check: bool | str = option(
        "flag",
        "compare the answer with CVXPY's; by default, only a small closed form",
        "auto",
        default="auto",
    )
    time_limit: float | None = option("number", "give up after this many seconds", within=(0, math.inf))
    start: Any = option("data", "an earlier solution, multipliers by constraint, or a file of saved ones")
    progress: bool | None = option("flag", "show a progress bar; by default, for long work in a terminal")
    integer: bool = option(
        "flag", "find the table of whole numbers with the most realisations", default=False
    )


@dataclass(frozen=True, kw_only=True)
class RoundingOptions(OptionSet):
    """What a scenario or a command does after it has solved."""

    rounded: bool = option("flag", "round the answer to whole numbers that keep its sums", default=False)
    random_state: int = option("integer", "the seed of the rounding or the samples", default=0)


@dataclass(frozen=True, kw_only=True)
class JointOptions(OptionSet):
    """How to find a joint distribution."""

    match: str = option(
        "text",
        "pairs makes each known pair's marginal maximum-entropy",
        "moments",
        "pairs",
        default="moments",
    )
    method: str = option(
        "text", "the route", "auto", "analytic", "numeric", "sampled", "perturbation", default="auto"
    )
    tol: float | None = option("number", "the greatest error estimate to accept", within=(1e-8, 1))
    time_limit: float | None = option("number", "give up after this many seconds", within=(0, math.inf))
    progress: bool | None = option("flag", "show a progress bar; by default, for long work in a terminal")


@dataclass(frozen=True, kw_only=True)
class ReportOptions(OptionSet):
    """What the summary and the page of a scenario or a command show on request."""

    geh: bool = option("flag", "give each measurement's miss as a GEH statistic too", default=False)


@dataclass(frozen=True, kw_only=True)
class SamplingOptions(OptionSet):
    """What a scenario or a command writes for a joint distribution."""

    samples: int = option("integer", "how many samples to write; 10,000 unless given", default=10_000)


Keywords = ParamSpec("Keywords")
Owner = TypeVar("Owner")
First = TypeVar("First")
Returned = TypeVar("Returned")


class _Decorator(Protocol[Keywords]):
    @overload
    def __call__(
        self, f: Callable[[Owner, Any], Returned]
    ) -> Callable[Concatenate[Owner, Keywords], Returned]: ...
    @overload
    def __call__(
        self, f: Callable[[Owner, First, Any], Returned]
    ) -> Callable[Concatenate[Owner, First, Keywords], Returned]: ...


def keywords_of(options: Callable[Keywords, OptionSet]) -> _Decorator[Keywords]:
    """Turn a function's last argument, an `OptionSet`, into keywords: in calls, in `help` and for mypy."""
    declared = cast(type[OptionSet], options)

    def decorate(function: Any) -> Any:
        @functools.wraps(function)
        def with_keywords(*arguments: Any, **given: Any) -> Any:
            named = {name: given.pop(name) for name in own.parameters.keys() & given.keys()}
            return function(*arguments, **named, options=declared.of(given))

        own = inspect.signature(function)
        parameters = [*[*own.parameters.values()][:-1], *inspect.signature(options).parameters.values()]
        cast(Any, with_keywords).__signature__ = own.replace(parameters=parameters)
        lines = (f"{name}: {described(about)}." for name, about in declared.declared().items())
        with_keywords.__doc__ = "\n".join([inspect.getdoc(function) or "", "", *lines])
        return with_keywords

    return cast("_Decorator[Keywords]", decorate)


def described(about: Mapping[str, Any]) -> str:
    choices = ", ".join(map(repr, about["choices"])) if about["kind"] == "text" else ""
    return f"{about['help']} ({choices})" if choices else str(about["help"])


# How a message writes an option: as Python does, as "yaml" does, or as a flag with a prefix such as "--".
_SYNTAX: ContextVar[tuple[str, Mapping[str, str] | None]] = ContextVar("syntax", default=("python", None))


@contextmanager
def option_syntax(syntax: str, **renamed: str) -> Iterator[None]:
    token = _SYNTAX.set((syntax, renamed))
    try:
        yield
    finally:
        _SYNTAX.reset(token)


def setting(name: str, value: Any = None) -> str:
    """An option, with its value if one is given, as the user would have to write it."""
    syntax, renamed = _SYNTAX.get()
    flag = (renamed or {}).get(name, name).replace("_", "-")
    if value is None:
        return syntax + flag if syntax.startswith("-") else name
    if syntax == "python":
        return f"{name}={value!r}"
    if isinstance(value, bool):
        as_flag = f"--{'no-' * (not value)}{syntax[2:]}{flag}"
        return f"'{name}: {str(value).lower()}'" if syntax == "yaml" else as_flag
    text = f'"{value}"' if isinstance(value, str) and not value.isidentifier() else value
    return f"'{name}: {text}'" if syntax == "yaml" else f"{syntax}{flag} {text}"


def method_or_flag(name: str) -> str:
    """What Python does with a method, and a scenario or a command with a flag of the same name."""
    return f"{name}()" if _SYNTAX.get()[0] == "python" else setting(name, True)
