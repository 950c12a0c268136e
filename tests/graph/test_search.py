import numpy as np
import pytest

from kspine.graph.search import beside, mark, nearest_mark, unmarked
from kspine.graph.trees import Spines


def spines_with(gaps):
    order = np.indices(gaps.shape, np.int32)[1]
    return Spines(order, order, gaps)


def slow_nearest(gaps, marked, place):
    distances = [gaps[min(place, at) + 1 : max(place, at) + 1].sum() for at in marked]
    distance, at = min(zip(distances, marked, strict=True), default=(np.inf, -1))
    return at if distance < np.inf else -1


@pytest.mark.parametrize("hops", [True, False])
@pytest.mark.parametrize("nodes", [1, 2, 63, 64, 65, 4095, 4096, 4097, 64**3 + 1])
def test_the_search_finds_what_a_scan_does(nodes, hops):
    rng = np.random.default_rng(nodes)
    gaps = rng.integers(1, 4, (2, nodes)).astype(np.float32)
    gaps[:, [0, *rng.integers(nodes, size=2)]] = np.inf
    marks, marked = unmarked(spines_with(gaps), hops=hops), set()
    seen = np.ones(nodes) if hops else gaps[1]
    for new in [*rng.integers(nodes, size=12).tolist(), 0, nodes - 1, 0]:
        near = [max(new - 1, 0), new, min(new + 1, nodes - 1)]
        for place in [0, nodes - 1, *near, *rng.integers(nodes, size=4).tolist()]:
            assert nearest_mark(marks, 1, place) == slow_nearest(seen, marked, place)
            before, after = [at for at in marked if at < place], [at for at in marked if at > place]
            assert beside(marks, 1, place, False) == max(before, default=-1)
            assert beside(marks, 1, place, True) == min(after, default=-1)
        mark(marks, 1, new, 7)
        marked.add(new)
    assert nearest_mark(marks, 0, nodes // 2) == -1  # the other spine was never marked


def test_a_tie_goes_backwards_and_the_latest_source_wins():
    marks = unmarked(spines_with(np.ones((1, 5), np.float32)), hops=True)
    for place, source in [(4, 1), (0, 2), (0, 3)]:
        mark(marks, 0, place, source)
    assert marks.source[0, nearest_mark(marks, 0, 2)] == 3
