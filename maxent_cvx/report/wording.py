"""The words and numbers that the text summary and the page share."""

from __future__ import annotations

import heapq
import math
import re
from collections.abc import Iterator, Sequence

from maxent_cvx.core.outcome import Move
from maxent_cvx.errors import listing
from maxent_cvx.model.axes import shape_text
from maxent_cvx.report.account import Account
from maxent_cvx.report.constraints import Entry, Known

OBJECTIVES = {
    "G": "G, the table with the most realisations",
    "entropy": "entropy",
    "relative_entropy": "relative entropy, the table nearest the prior",
    "relative_shape": "relative shape, the table nearest the prior's proportions",
}
NOUNS = {
    "equals": "target",
    "at_most": "upper bound",
    "at_least": "lower bound",
    "between": "interval",
    "proportional_to": "share",
    "near": "measurement",
}
MOVE_COLUMNS = ("Constraint", "Entry", "Stated", "Moved to", "Change", "In sd")
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


def amount(value: float, digits: int = 6) -> str:
    """A number to so many digits, though never with its whole part rounded."""
    if math.isinf(value):
        return "inf" if value > 0 else "-inf"
    if 10 ** (digits - 1) <= abs(value) < 1e15:
        return f"{value:,.0f}"
    return f"{value + 0.0:,.{digits}g}"


def error_size(value: float) -> str:
    return f"{value:.1e}".replace(".0e", "e") if value else "0"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def more(count: int, noun: str) -> str:
    return f"and {counted(count, f'more {noun}')}" if count > 0 else ""


def printable(text: str) -> str:
    """Text in which a label's line break or terminal code shows as an escape."""
    return _UNPRINTABLE.sub(lambda match: repr(match[0])[1:-1], text)


def notes(account: Account, limit: int) -> list[str]:
    return [*account.notes[:limit], more(len(account.notes) - limit, "note")]


def headline(account: Account) -> str:
    size = shape_text(account.shape) if len(account.shape) > 1 else counted(account.shape[0], "cell")
    traits = [f"{size} ({' × '.join(account.axes)})", f"total {amount(account.total)}"]
    traits += ["whole numbers"] * (account.method == "integer") + ["signed"] * account.signed
    return ", ".join(traits)


def target(entry: Entry) -> str:
    low, high = amount(entry.low), amount(entry.high)
    if entry.low == entry.high:
        return low
    if math.isinf(entry.low) or math.isinf(entry.high):
        return f"at most {high}" if math.isinf(entry.low) else f"at least {low}"
    return f"{low} to {high}"


def constraint_rows(account: Account, limit: int) -> tuple[list[tuple[str, str, str]], int]:
    """(name, what was known, what came of it) for up to `limit` constraints, and how many are left out."""
    moves: dict[str, int] = {}
    for move in account.moved:
        moves[move.constraint] = moves.get(move.constraint, 0) + 1
    shown = [account.constraints[k] for k in foremost(account.constraints, limit)]
    rows = [(known.name, statement(known), result(known, moves.get(known.name, 0))) for known in shown]
    if account.symmetry:
        rows.append((account.symmetry, "equals its transpose", "met"))
    if account.custom:
        rows.append(("custom()", counted(account.custom, "CVXPY function"), "met"))
    return rows, len(account.constraints) - len(shown)


def foremost(constraints: Sequence[Known], limit: int) -> list[int]:
    """The places of up to `limit` constraints: the large ones first, then those that bind."""
    weights = [(known.stated, known.binding + known.exact) for known in constraints]
    return sorted(heapq.nlargest(limit, range(len(weights)), key=weights.__getitem__))


def statement(known: Known) -> str:
    if not known.stated:
        return "nothing"
    if known.only:
        return {"equals": "exactly ", "near": "near "}.get(known.kind, "") + target(known.only)
    words = counted(known.stated, NOUNS[known.kind])
    return words if known.stated == known.entries else f"{words} on {known.entries:,} entries"


def result(known: Known, moves: int) -> str:
    if known.kind == "near" and known.only:
        moved = amount(known.only.achieved) != target(known.only)
        return f"moved to {amount(known.only.achieved)}" if moves and moved else "met"
    if known.kind == "near" and moves:
        return f"{min(moves, known.stated):,} moved"
    if known.only:
        entry = known.only
        if entry.slack:
            return f"does not bind: {amount(entry.achieved)}"
        pressure = f", multiplier {amount(entry.multiplier)}" if entry.multiplier else ""
        return (f"binds at {amount(entry.achieved)}" if entry.binds else "met") + pressure
    bounds = known.stated - known.exact
    if not bounds:
        return "met" if known.stated else ""
    if not known.binding:
        return "none binds"
    if known.binding == known.stated > 1:
        return "all bind"
    words = f"{known.binding:,} bind{'s' * (known.binding == 1)}"
    return f"{words}: {listing(known.first_binding, known.binding, 3)}" if known.first_binding else words


def largest_moves(account: Account, limit: int) -> list[tuple[str, ...]]:
    """Rows under MOVE_COLUMNS: all the moves as stated, or the largest in sd if there are too many."""
    moves: Sequence[Move] = account.moved
    if len(moves) > limit:
        moves = heapq.nlargest(limit, moves, key=lambda move: abs(move.in_sd))
    return [
        (
            move.constraint,
            ", ".join(map(str, move.labels)),
            amount(move.target),
            amount(move.value),
            "+" * (move.change > 0) + amount(move.change, 4),
            "+" * (move.in_sd > 0) + amount(move.in_sd, 3),
        )
        for move in moves
    ]


def moved(account: Account, limit: int) -> str:
    words = f"{counted(len(account.moved), 'target')} moved, as little as makes the information consistent."
    return words + f" The {limit:,} that moved by most sd:" * (len(account.moved) > limit)


def forced(account: Account, limit: int) -> str:
    count = account.forced_count
    cells = listing(account.forced, count, limit)
    return (
        f"{counted(count, 'cell')} {'is' if count == 1 else 'are'} forced to 0 by the constraints: {cells}."
    )


def prior(account: Account) -> Iterator[str]:
    facts = account.prior
    if facts.kind == "mask":
        yield "A mask of the possible cells."
    elif facts.kind == "log_prior":
        yield "Given as logarithms."
    elif facts.kind == "prior":
        yield f"Total {amount(facts.total)}{', ignoring signs' * account.signed}."
    zero = {"mask": "outside the mask", "log_prior": "at -inf"}.get(facts.kind, "zero")
    causes = [f"{n:,} {cause}" for n, cause in ((facts.zeros, zero), (facts.absent, "absent")) if n]
    if causes:
        count = facts.zeros + facts.absent
        yield f"{counted(count, 'cell')} {'is' if count == 1 else 'are'} impossible ({', '.join(causes)})."


def caution(account: Account) -> str:
    """What the answer depends on besides the constraints, or ''."""
    if not account.scale_matters:
        return ""
    free = "The constraints that bind do not fix the total"
    if account.objective == "entropy":
        return f'{free}, so the answer depends on the unit. objective="G" does not.'
    if account.signed:
        return "The prior's size affected the answer, as the sums of signed cells do not fix their sizes."
    effect = "may have affected the answer, unless the custom constraints fix it"
    return (
        f"{free}, so the prior's size {effect if account.custom else 'affected the answer'}. "
        'If only its proportions mean something, use objective="relative_shape".'
    )


def route(account: Account) -> str:
    if account.method == "analytic":
        return f"analytic, by the closed form {account.rule!r}" if account.rule else "analytic"
    if account.method == "conic":
        return f"conic, by CVXPY with {account.solver}" if account.solver else "conic, by CVXPY"
    return f"{account.method}, in {counted(account.steps, 'step')}" if account.steps else account.method


def certificate_figures(account: Account) -> dict[str, float]:
    """The figures that apply: whole numbers have no multipliers to be stationary in."""
    names = ("residual",) if account.method == "integer" else ("residual", "stationarity", "gap")
    figures = {name: getattr(account.certificate, name) for name in names}
    return {name: figure for name, figure in figures.items() if math.isfinite(figure)}


def sentence(text: str) -> str:
    return text and text[0].upper() + text[1:] + "." * (text[-1] not in ".?:")


def cross_check(account: Account) -> str:
    check = account.cross_check
    if check is None:
        return ""
    difference = f" (difference {error_size(check.difference)})" * math.isfinite(check.difference)
    return f"Cross-check with {check.solver}: {check.status}{difference}."
