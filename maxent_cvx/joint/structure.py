"""Groups of variables that must be solved together.

Link two variables when something is known about both. Groups that share one variable are independent given
it, so the answer is the product of the groups' answers over their shared marginals. In a forest every group
is a pair.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import permutations

import numpy as np
from scipy.sparse import csr_array

from maxent_cvx.arrays import Bools, Floats
from maxent_cvx.core.tolerances import CANCELLED
from maxent_cvx.joint.knowledge import Knowledge
from maxent_cvx.joint.marginals import normal_mass
from maxent_cvx.joint.moments import StatedMoment
from maxent_cvx.joint.variables import Variable

_LEVELS = np.linspace(-14, 14, 897)
_WEIGHTS = normal_mass(_LEVELS - 1 / 64, _LEVELS + 1 / 64)


@dataclass(frozen=True, eq=False)
class Group:
    """Some variables and what is known among them, indexed by place in `members`."""

    knowledge: Knowledge
    members: tuple[int, ...]

    @property
    def variables(self) -> list[Variable]:
        return [self.knowledge.variables[i] for i in self.members]

    @cached_property
    def correlation(self) -> Floats:
        return self.knowledge.correlation[np.ix_(self.members, self.members)]

    @cached_property
    def ends(self) -> Floats:
        """For each known pair, the end of its attainable range on the side of its correlation: exact if near."""
        is_copula = self.knowledge.is_copula
        scores = np.array([_LEVELS if is_copula else v.score(v.at_level(_LEVELS)) for v in self.variables])
        weighted = scores * _WEIGHTS
        ends = np.where(self.correlation < 0, weighted @ scores[:, ::-1].T, weighted @ scores.T)
        ends[np.isnan(self.correlation)] = np.nan
        for i, j in _upper(np.abs(self.correlation) >= 0.8 * np.abs(ends)):
            ends[i, j] = ends[j, i] = self.knowledge.end(self.members[i], self.members[j])
        return np.asarray(ends)

    @cached_property
    def locked(self) -> list[tuple[int, int]]:
        """The pairs that are at that end."""
        return _upper(np.abs(self.ends - self.correlation) <= CANCELLED)

    @cached_property
    def pairs(self) -> list[tuple[int, int]]:
        """The other known pairs."""
        return _upper(np.abs(self.ends - self.correlation) > CANCELLED)

    @cached_property
    def moments(self) -> list[StatedMoment]:
        return [m for m in self.knowledge.moments if len(m.scope) > 1 and {*m.scope} <= {*self.members}]

    def sign(self, i: int, j: int) -> float:
        return -1.0 if self.correlation[i, j] < 0 else 1.0

    def places(self, scope: Sequence[int]) -> tuple[int, ...]:
        return tuple(map(self.members.index, scope))

    def part(self, places: Sequence[int]) -> Group:
        return Group(self.knowledge, tuple(self.members[k] for k in places))

    def __str__(self) -> str:
        return self.knowledge.listed(self.members)


def dependent_blocks(knowledge: Knowledge) -> dict[Group, list[Group]]:
    """The blocks that are independent of each other, each with its groups.

    Zero correlations between blocks are met by their product, which has the greatest entropy of all.
    """
    from scipy.sparse.csgraph import connected_components

    tied = np.nan_to_num(knowledge.correlation) != 0
    for i, j in (pair for moment in knowledge.moments for pair in permutations(moment.scope, 2)):
        tied[i, j] = True
    if np.count_nonzero(tied) == tied.size - len(tied):
        whole = Group(knowledge, tuple(range(len(tied))))
        return {whole: [whole]}
    labels = connected_components(csr_array(tied), directed=False)[1]
    blocks: dict[int, list[Group]] = {}
    for members in _biconnected((tied | ~np.isnan(knowledge.correlation)) & np.equal.outer(labels, labels)):
        blocks.setdefault(labels[members[0]], []).append(Group(knowledge, members))
    return {Group(knowledge, tuple(np.flatnonzero(labels == k).tolist())): own for k, own in blocks.items()}


def _upper(chosen: Bools) -> list[tuple[int, int]]:
    return [(i, j) for i, j in np.argwhere(np.triu(chosen)).tolist()]


def _biconnected(linked: Bools) -> list[tuple[int, ...]]:
    """Hopcroft and Tarjan's rule, on a depth-first search from an extra node that leads to every variable."""
    from scipy.sparse.csgraph import depth_first_order

    order, parents = depth_first_order(csr_array(np.pad(linked, (0, 1), constant_values=True)), len(linked))
    number = order.argsort()
    low = np.array([*(number[:-1][row].min(initial=len(order)) for row in linked), 0])
    for v in order[:0:-1]:
        low[parents[v]] = min(low[parents[v]], low[v])
    block_of: dict[int, list[int]] = {}
    for v in order[1:][parents[order[1:]] < len(linked)].tolist():
        block_of[v] = [int(parents[v])] if low[v] >= number[parents[v]] else block_of[parents[v]]
        block_of[v].append(v)
    return sorted(tuple(sorted(block)) for v, block in block_of.items() if block[1] == v)


def connecting(scopes: Sequence[Collection[int]], wanted: Collection[int]) -> list[int]:
    """The groups on the paths between the wanted variables. Each of the others integrates to 1."""
    kept, needed = [], set(wanted)
    for k, parent in reversed(list(outwards(scopes, list(wanted)))):
        if any(v in needed for v in scopes[k] if v != parent):
            kept.append(k)
            needed.add(parent)
    return sorted(kept)


def outwards(scopes: Sequence[Collection[int]], roots: Sequence[int]) -> Iterator[tuple[int, int]]:
    """Each group that the roots reach, with the variable through which it is first reached."""
    groups_of: dict[int, list[int]] = {}
    for k, scope in enumerate(scopes):
        for v in scope:
            groups_of.setdefault(v, []).append(k)
    seen: set[int] = set()
    for root in roots:
        queue = [root]
        for v in queue:
            for k in groups_of.get(v, ()):
                if k not in seen:
                    seen.add(k)
                    queue += [u for u in scopes[k] if u != v]
                    yield k, v
