import numpy as np
import pytest

from kspine.graph.harmonic import harmonic_solution
from kspine.graph.trees import Edges


@pytest.mark.parametrize("gamma", [1e-3, 1.0])
@pytest.mark.parametrize("seed", range(10))
def test_multiplicities_give_the_solution_of_the_expanded_graph(seed, gamma):
    rng = np.random.default_rng(seed)
    nodes = int(rng.integers(6, 25))
    upper = np.triu(rng.random((nodes, nodes)) * (rng.random((nodes, nodes)) < 0.25), 1)
    counts, classes = rng.integers(1, 6, nodes), np.full(nodes, -1, np.int32)
    classes[rng.choice(nodes, 4, replace=False)] = [0, 1, 2, rng.integers(3)]

    origin = np.repeat(np.arange(nodes), counts)  # every node as often as its multiplicity
    similar = (upper + upper.T + np.eye(nodes))[np.ix_(origin, origin)]
    laplacian = np.diag(similar.sum(axis=1)) - similar
    free = classes[origin] < 0
    expanded = np.linalg.solve(
        laplacian[np.ix_(free, free)] + gamma * np.eye(free.sum()),
        similar[np.ix_(free, ~free)] @ np.eye(3)[classes[origin][~free]],
    )

    edges = Edges(nodes, *np.nonzero(upper), upper[upper > 0])
    scores = harmonic_solution(edges, counts.astype(float), classes, gamma)
    assert expanded.max() > 0
    np.testing.assert_allclose(scores[origin][free], expanded, atol=1e-10)
