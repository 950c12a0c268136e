import numpy as np
import pytest
from scipy.spatial.distance import cdist

from kspine.graph.neighbours import nearest, neighbour_graph


def cloud(count, width, seed=0):
    return np.random.default_rng(seed).normal(size=(count, width)).astype(np.float32)


@pytest.mark.parametrize(("count", "width"), [(1, 1), (5, 2), (33, 7), (2_000, 48)])
def test_the_scan_finds_what_sorting_finds(count, width):
    points, queries = cloud(count, width), cloud(203, width, seed=1)
    found, distances = nearest(queries, points, 8)
    exact = cdist(queries, points, "sqeuclidean")
    best, got = np.sort(exact)[:, :8], np.take_along_axis(exact, found.astype(int), axis=1)
    np.testing.assert_allclose(distances, got, rtol=2e-3, atol=1e-5)
    np.testing.assert_allclose(got[:, :4], best[:, :4], rtol=2e-3, atol=1e-5)
    assert np.isclose(got, best, rtol=2e-3, atol=1e-5).mean() > 0.99
    assert all(len(set(row)) == len(row) for row in found.tolist())


@pytest.mark.parametrize("points", [cloud(60, 3), np.zeros((40, 3), np.float32), cloud(1, 3)])
def test_the_graph_has_each_pair_of_neighbours_once(points):
    edges, _ = neighbour_graph(points, 5)
    found, _ = nearest(points, points, 6)
    wanted = {frozenset((a, b)) for a, row in enumerate(found.tolist()) for b in row if a != b}
    pairs = list(map(frozenset, zip(edges.tails.tolist(), edges.heads.tolist(), strict=True)))
    assert len(pairs) == len(wanted) and set(pairs) == wanted
    assert (edges.weights > 0).all()
