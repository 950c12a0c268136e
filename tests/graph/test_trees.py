from collections import Counter
from itertools import pairwise

import networkx as nx
import numpy as np
import pytest

from kspine.graph.trees import Edges, draw_spines, minimum_spanning_forest


def random_edges(rng):
    """With loops, repeated pairs and, often, several components."""
    nodes = int(rng.integers(1, 80))
    tails, heads = rng.integers(nodes, size=(2, rng.integers(3 * nodes)), dtype=np.int32)
    return Edges(nodes, tails, heads, rng.uniform(0.1, 10, len(tails)))


def as_networkx(edges):
    graph = nx.empty_graph(edges.nodes, nx.MultiGraph)
    for key, (tail, head, weight) in enumerate(zip(*edges[1:], strict=True)):
        graph.add_edge(int(tail), int(head), key, weight=weight)
    return graph


def forest_of(edges):
    return nx.Graph(nx.minimum_spanning_tree(as_networkx(edges)))


@pytest.mark.parametrize("values", [2, 10**6])
def test_the_forest_is_kruskals_with_ties_to_the_earlier_edge(values):
    rng = np.random.default_rng(values)
    for _ in range(60):
        edges = random_edges(rng)
        keys = rng.integers(values, size=len(edges.tails))
        untied = edges._replace(weights=keys * len(keys) + np.arange(len(keys)))
        expected = nx.minimum_spanning_edges(as_networkx(untied), data=False)
        found = minimum_spanning_forest(*edges[:3], keys.astype(np.float32))
        assert sorted(found) == sorted(key for _, _, key in expected)


def test_a_spine_lists_a_forest_depth_first_with_the_longest_edge_of_each_step():
    rng = np.random.default_rng(0)
    for _ in range(60):
        forest = forest_of(edges := random_edges(rng))
        tails, heads, weights = np.array([*forest.edges(data="weight")]).reshape(-1, 3).T
        ends = tails.astype(np.int32), heads.astype(np.int32)
        (order,), (place,), (gaps,) = draw_spines(Edges(edges.nodes, *ends, weights), 1, rng)

        visits = nx.dfs_preorder_nodes(
            forest, sort_neighbors=lambda nodes, place=place: sorted(nodes, key=place.item)
        )
        assert order.tolist() == list(visits)
        assert order[place].tolist() == list(range(edges.nodes))
        assert gaps[0] == np.inf
        for gap, (a, b) in zip(gaps[1:], pairwise(order.tolist()), strict=True):
            if nx.has_path(forest, a, b):
                walk = pairwise(nx.shortest_path(forest, a, b))
                lightest = min(forest.edges[step]["weight"] for step in walk)
                assert gap == pytest.approx(weights.max() / lightest)
            else:
                assert gap == np.inf


def test_every_spine_keeps_each_component_together():
    rng = np.random.default_rng(1)
    for _ in range(30):
        edges = random_edges(rng)
        expected = sorted(map(sorted, nx.connected_components(as_networkx(edges))))
        for order, _, gaps in zip(*draw_spines(edges, 3, rng), strict=True):
            parts = np.split(order, np.flatnonzero(np.isinf(gaps))[1:])
            assert sorted(map(sorted, parts)) == expected


def test_an_edge_is_taken_in_proportion_to_its_weight():
    ends = np.zeros(3, np.int32), np.ones(3, np.int32)
    spines = draw_spines(Edges(2, *ends, np.array([1.0, 2, 4])), 2000, np.random.default_rng(0))
    taken = Counter(spines.gaps[:, 1].tolist())  # the gap names the edge
    assert [taken[gap] / 2000 for gap in (4, 2, 1)] == pytest.approx(
        [1 / 7, 2 / 7, 4 / 7], abs=0.04
    )


def test_a_deep_tree_needs_no_recursion():
    nodes = np.arange(200_000, dtype=np.int32)
    path = Edges(len(nodes), nodes[:-1], nodes[1:], np.ones(len(nodes) - 1))
    assert np.array_equal(draw_spines(path, 1, np.random.default_rng(0)).order[0], nodes)
