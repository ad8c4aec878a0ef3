"""Seeded problems of realistic size, for the tests and the benchmarks."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist


def city(zones, seed=0):
    """(distance, prior, truth) for zones in eight clusters. The truth has drifted from the prior."""
    rng = np.random.default_rng(seed)
    centres = rng.uniform(0, 60, (8, 2))
    places = centres[rng.integers(8, size=zones)] + rng.normal(0, 4, (zones, 2))
    distance = 1 + cdist(places, places)
    productions, attractions = rng.lognormal(0, 1, (zones, 1)), rng.lognormal(0, 1.4, zones)
    prior = np.exp(-0.1 * distance) * productions * attractions
    prior *= 1000 * zones / prior.sum()
    drift = rng.lognormal(0, 0.3, prior.shape)
    drift = drift * rng.lognormal(0, 0.2, (zones, 1)) * rng.lognormal(0, 0.2, zones)
    return distance, prior, 1.2 * prior * drift * np.exp(-0.01 * distance)


def _routes(before, centres, link_of):
    """(links, cells): each link on the shortest path of each pair of zones, found by walking back."""
    zones = len(centres)
    cells, nodes, links, users = np.arange(zones**2), np.tile(centres, zones), [], []
    while cells.size:
        previous = before[cells // zones, nodes]
        going = previous >= 0
        links.append(link_of[previous[going], nodes[going]])
        cells, nodes = cells[going], previous[going]
        users.append(cells)
    return np.concatenate(links), np.concatenate(users)


def road_counts(side, zones, links, seed=0):
    """(truth, prior, routing, counts) on a square grid of roads, with three routes a pair and 8% noise."""
    rng = np.random.default_rng(seed)
    grid = np.arange(side**2).reshape(side, side)
    one_end = np.append(grid[:, :-1], grid[:-1])
    other_end = np.append(grid[:, 1:], grid[1:])
    ends = np.append(one_end, other_end), np.append(other_end, one_end)
    minutes = np.tile(rng.lognormal(0, 0.8, len(one_end)), 2)
    centres = rng.choice(grid.size, zones, replace=False)
    link_of = np.zeros((grid.size, grid.size), np.int32)
    link_of[ends] = np.arange(len(minutes))
    routing = sparse.csr_array((len(minutes), zones**2))
    for share in (0.5, 0.3, 0.2):
        network = sparse.csr_array((minutes * rng.lognormal(0, 0.2, len(minutes)), ends))
        times, before = dijkstra(network, indices=centres, return_predecessors=True)
        used = _routes(before, centres, link_of)
        routing += sparse.csr_array((np.full(len(used[0]), share), used), routing.shape)
    cost = times[:, centres]

    def scatter(*sigmas):
        shapes = ((zones, 1), zones, cost.shape)
        by_row, by_column, by_cell = (
            rng.lognormal(0, s, shape) for s, shape in zip(sigmas, shapes, strict=True)
        )
        return by_row * by_column * by_cell

    truth = scatter(0.4, 0.6, 0.3) * np.exp(-2 * cost / cost.mean())
    truth *= 500 * zones / truth.sum()
    prior = 0.92 * truth * scatter(0.15, 0.15, 0.3)
    busy = np.flatnonzero(routing @ truth.ravel() > 150)
    routing = routing[rng.permutation(busy)[:links]]
    loads = routing @ truth.ravel()
    return truth, prior, routing, np.round(loads * rng.normal(1, 0.08, len(loads)))


def local_flows(zones, seed=0):
    """(prior, row sums, column sums), where a zone reaches only its 20 nearest."""
    rng = np.random.default_rng(seed)
    places = rng.random((zones, 2))
    pairs = np.arange(zones).repeat(20), KDTree(places).query(places, 20)[1].ravel()
    prior = sparse.csr_array((rng.lognormal(0, 1, 20 * zones), pairs))
    truth = sparse.csr_array((prior.data * rng.uniform(0.7, 1.4, prior.nnz), prior.indices, prior.indptr))
    return prior, truth.sum(axis=1), truth.sum(axis=0)


def thin_contacts(bins, seed=1):
    """A symmetric sparse matrix with too few contacts for every row and column to sum to 1."""
    rng = np.random.default_rng(seed)
    depth = rng.lognormal(0, 0.7, bins)
    first = rng.choice(bins, 6 * bins, p=depth / depth.sum())
    second = first + 1 + np.ceil(np.exp(rng.uniform(0, np.log(bins / 10), len(first)))).astype(int)
    first, second = first[second < bins], second[second < bins]
    seen = rng.random(len(second)) < np.minimum(1, depth[second] / 2)
    upper = sparse.csr_array((np.ones(seen.sum()), (first[seen], second[seen])), (bins, bins))
    contacts = upper + upper.T
    touched = np.flatnonzero(contacts.sum(axis=1))
    return contacts[touched][:, touched]


def firms(count=6000, seed=1):
    """(records, totals by country and size) for a sample in which some classes are thin."""
    rng = np.random.default_rng(seed)
    records = pd.DataFrame(index=pd.RangeIndex(count, name="firm"))
    records["country"] = rng.choice(list("ABCDEFGHIJKL"), count)
    records["size"] = rng.choice(4, count, p=[0.6, 0.3, 0.09, 0.01])
    records["sector"] = rng.choice(list("wxyz"), count)
    records["weight"] = rng.uniform(1, 5, count)
    turnover = records["weight"] * rng.lognormal(6, 1, count)
    return records, turnover.groupby([records["country"], records["size"]]).sum()
