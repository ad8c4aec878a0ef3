"""Data that fits the table's shape, but is not what its owner takes it for."""

from __future__ import annotations

import difflib
import re
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from maxent_cvx.arrays import Bools, Floats
from maxent_cvx.errors import ModelError, listing, number
from maxent_cvx.model.align import arranged, sourced
from maxent_cvx.model.axes import DIRECTIONS, Axis, axis_positions, label_key
from maxent_cvx.model.constraints import Relation, blamed
from maxent_cvx.model.data import Data, Labels, Long, relabelled
from maxent_cvx.model.statement import Origin

_TOTAL = re.compile(r"all|(?:grand )?totals?|sum|overall|totaal|summe|gesamt|insgesamt|somme|suma")


def margin_notes(origins: Sequence[Origin], axes: Sequence[Axis], prior: Data, *, adds_up: bool) -> list[str]:
    """Refuse a total or a misspelling that passes for a label, and name the other labels that have no target."""
    if not prior.source and all(isinstance(axis.labels, range) for axis in axes):
        return []
    sources = [(prior, "the prior")]
    listed: dict[int, Bools] = {}  # for each axis, which labels have a target
    for origin in origins:
        margin, what = origin.constraint.expression, f"the target of {origin.name}"
        if margin.operation == "margin" and origin.constraint.target.shape:
            with blamed(origin.name):
                which, side = margin.given
                kept = axis_positions(axes, which, origin.name, side)
                data = arranged(origin.constraint.target, [axes[k] for k in kept], what, np.nan)
                for k, name, labels in zip(kept, data.names, data.labels, strict=True):
                    is_whole = labels is None or labels == axes[k].labels
                    found = np.arange(len(axes[k])) if is_whole else axes[k].find(labels or ())
                    listed.setdefault(k, np.zeros(len(axes[k]), bool))[found[found >= 0]] = True
                    if labels and found.max() < 0:
                        _require_no_owner(labels, axes[k], axes, sourced(what, data))
                    if prior.source and side is not None and not axes[k].answers_to(name):
                        _require_upright(axes, prior, origin.name)
            sources += [(data, what)] * (not prior.shape)
    for data, what in sources if adds_up else ():
        if totals := [f"{label!r} on {data.names[d] or f'axis {d}'}" for d, label in _totals(data)]:
            raise ModelError(
                f"In {what}, the label {listing(totals)} is the sum of the others, and would be counted twice. "
                "Drop it, or rename it if it is no total."
            )
    return [_free(axes, k, some) for k, some in listed.items() if any(prior.labels) and not some.all()]


def _require_no_owner(labels: Labels, axis: Axis, axes: Sequence[Axis], what: str) -> None:
    for other in (other for other in axes if (other.find(labels) >= 0).all()):
        raise ModelError(
            f"The labels in {what} are those of the axis {other.name!r}, not of {axis.name!r}. "
            "Swap the totals, or transpose the prior.",
            option="transpose",
        )


def _require_upright(axes: Sequence[Axis], prior: Data, title: str) -> None:
    """The order of a file's columns is no proof that its destinations were meant to be the rows."""
    if tuple(axis.role for axis in axes) == DIRECTIONS[::-1] and axes[0].labels is axes[1].labels:
        raise ModelError(
            f"The rows of the prior in {prior.source} are by {axes[0].name!r}, and {title} does not "
            "say what it is by. Transpose the prior, or give the totals the heading of their axis.",
            option="transpose",
        )


def _free(axes: Sequence[Axis], k: int, listed: Bools) -> str:
    others, free = ([axes[k].labels[j] for j in np.flatnonzero(x).tolist()] for x in (listed, ~listed))
    spellings = {_spelling(label): label for label in others}
    for label in free:
        twin = spellings.get(_spelling(label))
        if twin is not None or _TOTAL.fullmatch(_spelling(label)):
            has = f"{label!r}" if twin is None else f"both {label!r} and {twin!r}"
            raise ModelError(
                f"The prior has {has} on the axis {axes[k].name!r}, and no target is given for {label!r}. "
                f"{'Drop it if it is a total' if twin is None else 'Correct the spelling'}. If it is a "
                "label of its own, list it among the targets too, with a blank if it is not known.",
                label=label,
            )
    kind = ("row", "column")[k] if len(axes) == 2 else axes[k].name
    named = listing(map(repr, free), len(free))
    return f"The prior's {kind} {named} got no total, and may add up to anything."


def _totals(data: Data) -> Iterator[tuple[int, Hashable]]:
    """Each first or last label that is called a total and is one. Those of a file were judged as it was read."""
    for d, labels in enumerate(() if data.source else data.labels):
        for k in {0, len(labels) - 1} if labels and len(labels) > 1 else ():
            if labels and _TOTAL.fullmatch(_spelling(labels[k])):
                own = np.nansum(_at_label(data, d, k))
                if own and np.isclose(2 * own, np.nansum(data.values), atol=0):
                    yield d, labels[k]


def without_empty_classes(relation: Relation, axes: Sequence[Axis], title: str) -> Relation:
    """The relation less its targets for classes that have no member, which must allow a sum of 0."""
    what = f"the target of {title}"
    kind = relation.kind
    sides = [relation.target, relation.second]
    for d, axis in enumerate(axes):
        for side, given in enumerate(sides if axis.observed else ()):
            data = arranged(given, axes, what, np.nan) if given and any(given.labels) else None
            places = axis.find(data.labels[d] or ()) if data else np.zeros(0)
            if data is None or (places >= 0).all():
                continue
            others = [axis.labels[j] for j in np.setdiff1d(np.arange(len(axis)), places).tolist()]
            for k in () if kind == "near" and side else np.flatnonzero(places < 0).tolist():
                values = _at_label(data, d, k)
                # A bound that 0 meets is dropped only if no class is left that it could have been meant for.
                is_upper, is_lower = kind == "at_most" or side, kind in ("at_least", "between")
                met = (values >= 0 if is_upper else (values <= 0) & is_lower) & (not others)
                unmet = values[(np.abs(values) > 0) & ~met]
                _refuse_empty((data.labels[d] or ())[k], unmet, others, axis, sourced(what, data))
            sides[side] = relabelled(data, d, np.where(places >= 0, (places >= 0).cumsum() - 1, -1))
            relation = replace(relation, target=sides[0] or relation.target, second=sides[1])
    return relation


def _refuse_empty(label: Hashable, unmet: Floats, others: list[Hashable], axis: Axis, what: str) -> None:
    """Even a target of 0 is refused if it looks like a misspelling of one of the classes that have none."""
    digits = re.findall(r"\d+", str(label))
    alike = {_spelling(other): other for other in others if re.findall(r"\d+", str(other)) == digits}
    near = difflib.get_close_matches(_spelling(label), alike, n=1, cutoff=0.5 if unmet.size else 0.8)
    if unmet.size or near:
        value = number(unmet[0] if unmet.size else 0)
        advice = f"Did you mean {alike[near[0]]!r}?" if near else "Merge it with another, or leave it out."
        raise ModelError(
            f"In {what}, {value} is given for the {axis.name} {label!r}, which is empty: no record, cell or route "
            f"belongs to it. {advice}",
            label=label,
        )


def _at_label(data: Data, d: int, k: int) -> Floats:
    return np.ravel(data.values[data.codes[d] == k] if isinstance(data, Long) else np.take(data.values, k, d))


def _spelling(label: Hashable) -> str:
    return " ".join(str(label_key(label)).split()).casefold().rstrip(".*")
