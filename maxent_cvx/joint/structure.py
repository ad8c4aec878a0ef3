"""Groups of variables that must be solved together.

Link two variables when something is known about both. Groups that share one variable are independent given
it, so the answer is the product of the groups' answers over their shared marginals. In a forest every group
is a pair.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from maxent_cvx.arrays import Bools, Floats
from maxent_cvx.joint.knowledge import AT_END, Knowledge
from maxent_cvx.joint.moments import Function, Moment
from maxent_cvx.joint.variables import Variable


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
        """For each known pair, the end of its attainable range on the side of its correlation."""
        ends = np.full(self.correlation.shape, np.nan)
        for i, j in np.argwhere(np.triu(~np.isnan(self.correlation))):
            ends[i, j] = ends[j, i] = self.knowledge.end(self.members[i], self.members[j])
        return ends

    @cached_property
    def locked(self) -> list[tuple[int, int]]:
        """The pairs that are at that end."""
        return _upper(np.abs(self.ends - self.correlation) <= AT_END)

    @cached_property
    def pairs(self) -> list[tuple[int, int]]:
        """The other known pairs."""
        return _upper(np.abs(self.ends - self.correlation) > AT_END)

    @cached_property
    def moments(self) -> list[tuple[Moment, Function]]:
        stated = self.knowledge.moments
        return [(m, f) for m, f in stated if len(f.scope) > 1 and set(f.scope) <= set(self.members)]

    def sign(self, i: int, j: int) -> float:
        return -1.0 if self.correlation[i, j] < 0 else 1.0

    def places(self, scope: Sequence[int]) -> tuple[int, ...]:
        return tuple(map(self.members.index, scope))

    def part(self, places: Sequence[int]) -> Group:
        return Group(self.knowledge, tuple(self.members[k] for k in places))

    def __str__(self) -> str:
        return self.knowledge.listed(self.members)


def dependent_groups(knowledge: Knowledge) -> list[Group]:
    """The groups, less those in which nothing but zero correlations is known."""
    linked = ~np.isnan(knowledge.correlation)
    for _, function in knowledge.moments:
        for i, j in combinations(function.scope, 2):
            linked[i, j] = linked[j, i] = True
    neighbours = [np.flatnonzero(row).tolist() for row in linked]
    groups = [Group(knowledge, members) for members in sorted(_biconnected(neighbours))]
    return [group for group in groups if group.moments or np.nan_to_num(group.correlation).any()]


def _upper(chosen: Bools) -> list[tuple[int, int]]:
    return [(i, j) for i, j in np.argwhere(np.triu(chosen)).tolist()]


def _biconnected(neighbours: Sequence[Sequence[int]]) -> Iterator[tuple[int, ...]]:
    """Hopcroft and Tarjan's search, without recursion so that a chain may be long."""
    depth: dict[int, int] = {}
    for root in range(len(neighbours)):
        if root in depth:
            continue
        depth[root] = 0
        low, open_nodes, path = {root: 0}, [root], [(root, iter(neighbours[root]))]
        while path:
            node, remaining = path[-1]
            for other in remaining:
                if other not in depth:
                    depth[other] = low[other] = len(path)
                    open_nodes.append(other)
                    path.append((other, iter(neighbours[other])))
                    break
                low[node] = min(low[node], depth[other])
            else:
                path.pop()
                if path:
                    parent = path[-1][0]
                    low[parent] = min(low[parent], low[node])
                    if low[node] >= depth[parent]:
                        start = open_nodes.index(node)
                        yield tuple(sorted([parent, *open_nodes[start:]]))
                        del open_nodes[start:]


def connecting(scopes: Sequence[Collection[int]], wanted: Collection[int]) -> list[int]:
    """The groups on the paths between the wanted variables. Each of the others integrates to 1."""
    kept = set(range(len(scopes)))
    uses = Counter([*wanted, *(v for scope in scopes for v in scope)])
    while leaves := [k for k in kept if sum(uses[v] > 1 for v in scopes[k]) < 2]:
        kept.difference_update(leaves)
        uses.subtract(v for k in leaves for v in scopes[k])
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
