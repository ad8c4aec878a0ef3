"""The format of a scenario that states a joint distribution."""

from __future__ import annotations

from maxent_cvx.options import JointOptions, ProblemOptions, SamplingOptions
from maxent_cvx.scenario import grammar
from maxent_cvx.scenario.forms import INTEGER, NUMBER, TEXT, Either, ListOf, MapOf, Record
from maxent_cvx.scenario.grammar import ARRAY, Keys

_PARAMETERS = Either("the parameters, by name or in a list", [MapOf(NUMBER), ListOf(NUMBER), NUMBER])
_SAMPLE: Keys = {"observations": (ARRAY, "a sample")}
_MASSES: Keys = {
    "values": (ARRAY, "the possible values"),
    "probabilities": (ARRAY, "the probability of each"),
}
_DATA = [
    Record(_SAMPLE, list(_SAMPLE), meant=lambda keys: "observations" in keys),
    Record(_MASSES, list(_MASSES), meant=lambda keys: "values" in keys or "probabilities" in keys),
]
_MARGINAL = Either(
    "a SciPy distribution, such as norm or {gamma: {a: 2}}", [TEXT, *_DATA, MapOf(_PARAMETERS)]
)
_MARGINALS = Either("a mapping by name, or a list", [MapOf(_MARGINAL), ListOf(_MARGINAL)])
_POWERS: Keys = {"powers": (MapOf(INTEGER), "the power of each variable in a product")}
MOMENT_RELATIONS: Keys = {
    **{key: (NUMBER, grammar.RELATIONS[key][1]) for key in ("equals", "at_most", "at_least")},
    "between": (ListOf(NUMBER, "[low, high]", 2), "both bounds"),
}
_MEAN = Record(
    _POWERS | MOMENT_RELATIONS | grammar.NAME, ["powers"], list(MOMENT_RELATIONS), advice=grammar.ADVICE
)
_MOMENT = Record({"expectation": (_MEAN, "the mean of a product")}, ["expectation"])
_PAIRS = "one number for every pair, or a matrix or a mapping by pair, with null for not known"
DEPENDENCE = ("covariance", "correlation", "rank_correlation", "normal_score_correlation")
_JOINT: Keys = {
    "marginals": (_MARGINALS, "each variable's distribution"),
    **dict.fromkeys(DEPENDENCE, (ARRAY, _PAIRS)),
    "moments": (ListOf(_MOMENT), "other known means"),
    **grammar.option_keys(JointOptions),
    "conditional": (MapOf(NUMBER), "values of some variables, given which the others are sampled"),
    **grammar.option_keys(SamplingOptions),
    "random_state": (INTEGER, "the seed of the sampled route, and of the samples"),
}
_POINT = ListOf(NUMBER, "a list with a value for each variable")
_LEVEL: Keys = {"level": (NUMBER, "a probability, such as 0.995")}
_SUM = Record(_LEVEL | {"weights": (ARRAY, "by variable; 1 for each unless given")}, ["level"])
_QUESTIONS: Keys = {
    "quantile": (_SUM, "the value at risk: a quantile of a weighted sum"),
    "tail_mean": (_SUM, "the expected shortfall: the mean of a weighted sum beyond that quantile"),
    "pdf": (_POINT, "the density at a point"),
    "cdf": (_POINT, "the probability that no variable is above a point"),
    "expectation": (Record(_POWERS, ["powers"]), "the mean of a product"),
    "correlation_range": (ListOf(TEXT, "two variables", 2), "the correlations that a pair can have"),
}
EXPECT_JOINT: Keys = {
    **dict.fromkeys(("multipliers", "covariance", "correlation", "rank_correlation"), (ARRAY, _PAIRS)),
    "mutual_information": (NUMBER, "in nats"),
}
JOINT = Record(
    grammar.HEADING
    | {
        "joint": (Record(_JOINT, ["marginals"]), "a joint distribution, in place of a table"),
        "questions": grammar.questions(_QUESTIONS),
        "output": (grammar.OUTPUT, "what the solve command writes"),
        "expect": (Record(EXPECT_JOINT | grammar.EXPECT), "what makes the scenario a regression test"),
    },
    ["joint"],
    meant=lambda keys: "joint" in keys or "marginals" in keys,
    advice=dict.fromkeys(
        [*ProblemOptions.declared(), "constraints", "solve"], "A scenario has a table or 'joint:', not both."
    )
    | dict.fromkeys(_JOINT, "It belongs under 'joint:'."),
)
