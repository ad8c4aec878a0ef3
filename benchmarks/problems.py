"""The inputs of the benchmarks, all seeded."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import shortest_path
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist


def zones(count, rng):
    """Places in a dozen clusters over a 100 × 100 area."""
    return rng.uniform(0, 100, (12, 2))[rng.integers(0, 12, count)] + rng.normal(0, 4, (count, 2))


def margins(count, rng):
    rows, cols = rng.lognormal(5, 1, (2, count))
    return rows, cols * rows.sum() / cols.sum()


def gravity(count, beta, seed=0, *, clustered=True):
    """(prior, row sums, column sums), with the prior exp(−β · distance)."""
    rng = np.random.default_rng(seed)
    places = zones(count, rng) if clustered else rng.uniform(0, 100, (count, 2))
    return np.exp(-beta * cdist(places, places)), *margins(count, rng)


def capped(count, symmetric=False, seed=0):
    """(prior, row bounds, column sums, cell caps), all met by a hidden table. About a sixth of the caps bind."""
    rng = np.random.default_rng(seed)
    prior, rows, cols = gravity(count, 0.05, seed)
    hidden = rows[:, None] * prior * cols * rng.lognormal(0, 0.5, prior.shape)
    hidden *= rows.sum() / hidden.sum()
    room = rng.uniform(1.2, 4, prior.shape)
    if symmetric:
        hidden, room = (hidden + hidden.T) * (1 - np.eye(count)), (room + room.T) / 2
    return prior * hidden.sum() / prior.sum(), 1.2 * hidden.sum(axis=1), hidden.sum(axis=0), hidden * room


def network(nodes, seed=0):
    """(routing matrix, link loads, prior): shortest paths over a ring with a chord from each node."""
    rng = np.random.default_rng(seed)
    own = np.arange(nodes)
    ends = (
        np.tile(own, 2),
        np.concatenate([(own + 1) % nodes, (own + rng.integers(2, nodes - 1, nodes)) % nodes]),
    )
    graph = sparse.csr_array((rng.uniform(1, 2, 2 * nodes), ends), shape=(nodes, nodes))
    before = shortest_path(graph, directed=False, return_predecessors=True)[1]
    flows = np.arange(nodes * nodes)
    at, links, users = flows % nodes, [], []
    while flows.size:
        step = before[flows // nodes, at]
        flows, at, step = flows[step >= 0], at[step >= 0], step[step >= 0]
        links.append(step * nodes + at)
        users.append(flows)
        at = step
    rows = np.unique(np.concatenate(links), return_inverse=True)[1]
    routing = sparse.csr_array(
        (np.ones(len(rows)), (rows, np.concatenate(users))), (rows.max() + 1, nodes**2)
    )
    prior = np.outer(*rng.lognormal(0, 1, (2, nodes)))
    return routing, routing @ (prior * rng.lognormal(0, 1, prior.shape)).ravel(), prior


def many_ways(shape, pairs, seed=0):
    """(prior, margins by axes). The prior and the truth each have their own associations between the axes."""
    rng = np.random.default_rng(seed)

    def table():
        cells = rng.lognormal(0, 0.5, shape)
        for pair in pairs:
            cells *= rng.lognormal(0, 0.7, [n if axis in pair else 1 for axis, n in enumerate(shape)])
        return cells

    prior, truth = table(), table()
    return prior, {pair: truth.sum(tuple(set(range(len(shape))) - set(pair))) for pair in pairs}


def survey(count, seed=0):
    """(design weights, ten class columns, their totals, the cap). The classes share a hidden trait."""
    rng = np.random.default_rng(seed)
    trait, weights = rng.normal(size=count), rng.lognormal(0, 0.3, count)
    truth, columns = np.minimum(weights * np.exp(0.6 * trait + 0.3 * rng.normal(size=count)), 4), []
    for classes in (2, 2, 3, 4, 5, 5, 6, 8, 12, 20):
        score = 0.6 * trait + 0.8 * rng.normal(size=count)
        columns.append(np.searchsorted(np.quantile(score, np.arange(1, classes) / classes), score))
    return weights, columns, [np.bincount(column, truth) for column in columns], 4.0


def moments(count, seed=0):
    """(probabilities, 20 correlated features, their means under a tilted distribution)."""
    rng = np.random.default_rng(seed)
    features = 0.6 * rng.normal(size=count) + 0.8 * rng.normal(size=(20, count))
    features[10:] = features[10:] ** 2
    truth = np.exp(rng.normal(0, 0.1, 10) @ features[:10] - rng.uniform(0, 0.05, 10) @ features[10:])
    return np.full(count, 1 / count), features, features @ truth / truth.sum()


def sparse_gravity(count, each, seed=0):
    """(prior, row sums, column sums). A zone reaches its neighbours and, half of the time, any zone."""
    rng = np.random.default_rng(seed)
    places, far = zones(count, rng), each // 2
    near = KDTree(places).query(places, each - far)[1]
    columns = np.hstack([near, rng.integers(0, count, (count, far))]).astype(np.int32)
    distance = np.linalg.norm(places[columns] - places[:, None], axis=2)
    starts = np.arange(0, count * each + 1, each, dtype=np.int32)
    prior = sparse.csr_array((np.exp(-0.05 * distance).ravel(), columns.ravel(), starts), (count, count))
    prior.sum_duplicates()
    truth = (
        sparse.diags_array(rng.lognormal(0, 1, count))
        @ prior
        @ sparse.diags_array(rng.lognormal(0, 1, count))
    )
    truth.data *= rng.lognormal(0, 0.5, truth.nnz)
    return prior, truth.sum(axis=1), truth.sum(axis=0)
