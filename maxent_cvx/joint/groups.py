"""Groups of variables that must be solved together.

Link two variables when something is known about both. Groups that share one variable are independent given
it, so the answer is the product of the groups' answers over their shared marginals. In a forest every group
is a pair.
"""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import permutations

import numpy as np
from scipy.sparse import csr_array

from maxent_cvx.arrays import Bools, Floats
from maxent_cvx.core.tolerances import CANCELLED
from maxent_cvx.errors import InfeasibleError, listing, number
from maxent_cvx.joint.moments import StatedMoment
from maxent_cvx.joint.variables import Variable, extreme_correlation, normal_mass
from maxent_cvx.solvers.control import Clock

PEARSON = ("covariance", "correlation")
_LEVELS = np.linspace(-14, 14, 897)
_WEIGHTS = normal_mass(_LEVELS - 1 / 64, _LEVELS + 1 / 64)


@dataclass(frozen=True, eq=False)
class Group:
    """Some or all of the variables, and what is known among them. Each has a *place*: its index in `members`."""

    members: tuple[int, ...]  # their numbers in the whole distribution, by which a moment's scope names them
    names: tuple[Hashable, ...]
    variables: tuple[Variable, ...]
    kind: str  # the argument that stated the dependence
    correlation: Floats  # of the scores; NaN where it is not known, and on the diagonal
    moments: tuple[StatedMoment, ...]
    clock: Clock  # of the time limit on fitting them

    def part(self, places: Sequence[int]) -> Group:
        """A moment of one variable ties nothing, so it is left out."""
        members, names = tuple(self.members[k] for k in places), tuple(self.names[k] for k in places)
        moments = tuple(m for m in self.moments if len(m.scope) > 1 and {*m.scope} <= {*members})
        variables = tuple(self.variables[k] for k in places)
        matrix = self.correlation[np.ix_(places, places)]
        return Group(members, names, variables, self.kind, matrix, moments, self.clock)

    def places(self, members: Iterable[int]) -> tuple[int, ...]:
        return tuple(map(self.members.index, members))

    @property
    def is_copula(self) -> bool:
        """Whether the scores are the normal scores, and not those of `variables`."""
        return self.kind == "normal_score_correlation"

    @cached_property
    def ends(self) -> Floats:
        """For each known pair, the end of its attainable range on the side of its correlation: exact if near."""
        scores = np.array(
            [_LEVELS if self.is_copula else v.score(v.at_level(_LEVELS)) for v in self.variables]
        )
        weighted = scores * _WEIGHTS
        ends = np.where(self.correlation < 0, weighted @ scores[:, ::-1].T, weighted @ scores.T)
        ends[np.isnan(self.correlation)] = np.nan
        for i, j in _upper(np.abs(self.correlation) >= 0.8 * np.abs(ends)):
            ends[i, j] = ends[j, i] = self.end(i, j)
        return np.asarray(ends)

    @cached_property
    def locked(self) -> list[tuple[int, int]]:
        """The pairs that are at that end."""
        return _upper(np.abs(self.ends - self.correlation) <= CANCELLED)

    @cached_property
    def pairs(self) -> list[tuple[int, int]]:
        """The other known pairs."""
        return _upper(np.abs(self.ends - self.correlation) > CANCELLED)

    def sign(self, i: int, j: int) -> float:
        return -1.0 if self.correlation[i, j] < 0 else 1.0

    def end(self, i: int, j: int) -> float:
        """One of `ends`, exactly. A correlation past it is an error."""
        first, second = self.variables[i], self.variables[j]
        extreme = float if self.is_copula else partial(extreme_correlation, first, second)
        wanted, end = self.correlation[i, j], extreme(self.sign(i, j))
        if abs(wanted) > abs(end) + CANCELLED:
            low, high = (self.stated(i, j, extreme(sign)) for sign in (-1.0, 1.0))
            raise InfeasibleError(
                f"No distribution with these marginals gives {self.part((i, j))} a "
                f"{self.noun} of {self.stated(i, j, wanted)}. The attainable range is "
                f"{low} to {high}. Choose a value within it, or other marginals."
            )
        return end

    @property
    def noun(self) -> str:
        return self.kind.replace("_", " ").replace("normal ", "normal-")

    def stated(self, i: int, j: int, correlation: float) -> str:
        """A correlation in the terms that the user chose."""
        unit = self.variables[i].unit * self.variables[j].unit if self.kind == "covariance" else 1
        return number(correlation * unit, 7)

    def __str__(self) -> str:
        return listing(map(variable_name, self.names))


def variable_name(name: Hashable) -> str:
    return f"variable {name}" if isinstance(name, int) else str(name)


def dependent_blocks(whole: Group) -> dict[Group, list[Group]]:
    """The blocks that are independent of each other, each with its groups.

    Zero correlations between blocks are met by their product, which has the greatest entropy of all.
    """
    from scipy.sparse.csgraph import connected_components

    tied = np.nan_to_num(whole.correlation) != 0
    for i, j in (pair for moment in whole.moments for pair in permutations(moment.scope, 2)):
        tied[i, j] = True
    if np.count_nonzero(tied) == tied.size - len(tied):
        block = whole.part(whole.members)
        return {block: [block]}
    labels = connected_components(csr_array(tied), directed=False)[1]
    blocks: dict[int, list[Group]] = {}
    for members in _biconnected((tied | ~np.isnan(whole.correlation)) & np.equal.outer(labels, labels)):
        blocks.setdefault(labels[members[0]], []).append(whole.part(members))
    return {whole.part(np.flatnonzero(labels == k).tolist()): own for k, own in blocks.items()}


def _upper(chosen: Bools) -> list[tuple[int, int]]:
    return [(i, j) for i, j in np.argwhere(np.triu(chosen)).tolist()]


def _biconnected(linked: Bools) -> list[tuple[int, ...]]:
    """Hopcroft and Tarjan's rule, on a depth-first search from an extra node that leads to every variable."""
    from scipy.sparse.csgraph import depth_first_order

    order, parents = depth_first_order(csr_array(np.pad(linked, (0, 1), constant_values=True)), len(linked))
    visit = order.argsort()
    low = np.array([*(visit[:-1][row].min(initial=len(order)) for row in linked), 0])
    for v in order[:0:-1]:
        low[parents[v]] = min(low[parents[v]], low[v])
    block_of: dict[int, list[int]] = {}
    for v in order[1:][parents[order[1:]] < len(linked)].tolist():
        block_of[v] = [int(parents[v])] if low[v] >= visit[parents[v]] else block_of[parents[v]]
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
