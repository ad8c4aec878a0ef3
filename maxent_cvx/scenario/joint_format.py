"""The format of a scenario that states a joint distribution."""

from __future__ import annotations

from maxent_cvx.options import ProblemOptions
from maxent_cvx.scenario.forms import (
    INTEGER,
    NUMBER,
    TEXT,
    Either,
    ListOf,
    MapOf,
    Record,
    word,
)
from maxent_cvx.scenario.grammar import (
    ADVICE,
    ARRAY,
    EXPECT,
    HEADING,
    NAME,
    OUTPUT,
    RELATIONS,
    Keys,
    questions,
)

_PARAMETERS = Either("the parameters, by name or in a list", [MapOf(NUMBER), ListOf(NUMBER), NUMBER])
_MARGINAL = Either(
    "a SciPy distribution, such as norm or {gamma: {a: 2}}",
    [
        TEXT,
        Record(
            {"observations": (ARRAY, "a sample")}, ["observations"], meant=lambda keys: "observations" in keys
        ),
        Record(
            {"values": (ARRAY, "the possible values"), "probabilities": (ARRAY, "the probability of each")},
            ["values", "probabilities"],
            meant=lambda keys: "values" in keys or "probabilities" in keys,
        ),
        MapOf(_PARAMETERS),
    ],
)
_POWERS: Keys = {"powers": (MapOf(INTEGER), "the power of each variable in a product")}
MOMENT_RELATIONS: Keys = {
    **{key: (NUMBER, RELATIONS[key][1]) for key in ("equals", "at_most", "at_least")},
    "between": (ListOf(NUMBER, "[low, high]", 2), "both bounds"),
}
_MEAN = Record(_POWERS | MOMENT_RELATIONS | NAME, ["powers"], list(MOMENT_RELATIONS), advice=ADVICE)
_PAIRS = "a number for two variables, otherwise a matrix or a mapping by pair, with null for not known"
_JOINT: Keys = {
    "marginals": (
        Either("a mapping by name, or a list", [MapOf(_MARGINAL), ListOf(_MARGINAL)]),
        "each variable's distribution",
    ),
    **dict.fromkeys(("covariance", "correlation", "rank_correlation"), (ARRAY, _PAIRS)),
    "moments": (
        ListOf(Record({"expectation": (_MEAN, "the mean of a product")}, ["expectation"])),
        "other known means",
    ),
    "match": (word("moments", "pairs"), "pairs makes each two-variable marginal maximum-entropy"),
    "method": (word("auto", "analytic", "perturbation", "numeric"), "the route"),
    "tol": (NUMBER, "the greatest error estimate to accept"),
    "conditional": (MapOf(NUMBER), "values of some variables, given which the others are sampled"),
    "samples": (INTEGER, "how many samples to write"),
    "random_state": (INTEGER, "the seed of the samples"),
}
_POINT = ListOf(NUMBER, "a list with a value for each variable")
EXPECT_JOINT: Keys = {
    **dict.fromkeys(("multipliers", "covariance", "correlation", "rank_correlation"), (ARRAY, _PAIRS)),
    "mutual_information": (NUMBER, "in nats"),
}
JOINT = Record(
    HEADING
    | {
        "joint": (Record(_JOINT, ["marginals"]), "a joint distribution, in place of a table"),
        "questions": questions(
            {
                "pdf": (_POINT, "the density at a point"),
                "cdf": (_POINT, "the probability that no variable is above a point"),
                "expectation": (Record(_POWERS, ["powers"]), "the mean of a product"),
                "correlation_range": (
                    ListOf(TEXT, "two variables", 2),
                    "the correlations that a pair can have",
                ),
            }
        ),
        "output": (OUTPUT, "what the solve command writes"),
        "expect": (Record(EXPECT_JOINT | EXPECT), "what makes the scenario a regression test"),
    },
    ["joint"],
    meant=lambda keys: "joint" in keys or "marginals" in keys,
    advice=dict.fromkeys(
        [*ProblemOptions.declared(), "constraints", "solve"], "A scenario has a table or 'joint:', not both."
    )
    | dict.fromkeys(_JOINT, "It belongs under 'joint:'."),
)
