import math
from itertools import pairwise

import networkx as nx
import numpy as np
import pytest

from kspine import GraphPredictor
from kspine.graph.bounds import path_bound


def play_adversary(model, labels, choose):
    """Ask for a node that will be got wrong, for as long as there is one."""
    asked = 0
    while wrong := [node for node, label in labels.items() if model.predict(node) != label]:
        node = choose(wrong)
        model.learn(node, labels[node])
        asked += 1
    assert model.mistakes == asked
    return asked


def choosers(rng):
    return [min, max, lambda wrong: wrong[len(wrong) // 2], lambda wrong: rng.choice(wrong)]


@pytest.mark.parametrize("classes", range(2, 21))
def test_the_path_bound_holds_against_an_adversary(classes):
    rng, nodes = np.random.default_rng(classes), 200
    for choose in choosers(rng):
        cut = classes - 1 + int(rng.integers(3))
        borders = np.sort(rng.choice(np.arange(1, nodes), cut, replace=False))
        labels = dict(enumerate(np.searchsorted(borders, range(nodes), "right") % classes))
        model = GraphPredictor(nx.path_graph(nodes))
        mistakes = play_adversary(model, labels, choose)
        bound = 2 * cut + cut * math.log2(nodes / cut) + 1
        assert cut < mistakes <= bound
        assert model.report(labels).spine_bound == pytest.approx(bound)


def test_the_adversary_comes_close_to_the_bound():
    labels = {node: node == 255 for node in range(256)}
    model = GraphPredictor(nx.path_graph(256))
    assert path_bound(256, 1) - 2 <= play_adversary(model, labels, halving()) <= 11


def halving():
    """The odd one out first, then always the wrong node that is farthest from it."""
    first = [255]
    return lambda wrong: first.pop() if first else min(wrong)


def random_case(rng):
    """A weighted graph, often in pieces, whose classes are regions with a little noise."""
    nodes, seed = int(rng.integers(2, 120)), int(rng.integers(2**31))
    graph = [
        nx.gnm_random_graph(nodes, int(nodes * rng.uniform(0.5, 3)), seed),
        nx.random_labeled_tree(nodes, seed=seed),
        nx.random_geometric_graph(nodes, 0.17, seed=seed),
        nx.star_graph(nodes - 1),
    ][rng.integers(4)]
    nx.set_edge_attributes(graph, {edge: rng.lognormal(0, 3) for edge in graph.edges}, "weight")
    regions = nx.voronoi_cells(graph, set(rng.integers(nodes, size=rng.integers(1, 6)).tolist()))
    labels = {node: name for name, region in regions.items() for node in region}
    return graph, labels | dict.fromkeys(rng.integers(nodes, size=rng.integers(3)).tolist(), "odd")


@pytest.mark.parametrize("seed", range(60))
def test_the_graph_bound_holds_and_the_spine_cuts_at_most_twice_as_much(seed):
    rng = np.random.default_rng(seed)
    graph, labels = random_case(rng)
    model = GraphPredictor(graph, seed=seed)
    mistakes = play_adversary(model, labels, choosers(rng)[seed % 4])

    report, jumps = model.report(labels), nx.number_connected_components(graph) - 1
    assert report.graph_cut == sum(labels[a] != labels[b] for a, b in graph.edges)
    assert report.spine_cut == sum(labels[a] != labels[b] for a, b in pairwise(model.spine))
    k = 2 * report.graph_cut + jumps
    assert report.spine_cut <= k
    bound = k * max(0, math.log2(len(graph) / k)) + 2 * k + 1 if k else 1
    assert model.mistake_bound(labels) == pytest.approx(bound)
    assert report.applies
    assert mistakes <= report.spine_bound <= report.bound


@pytest.mark.parametrize("seed", range(30))
def test_the_bound_of_a_partial_labelling_holds(seed):
    rng = np.random.default_rng(seed)
    graph, labels = random_case(rng)
    some = {node: label for node, label in labels.items() if node % 3 == 0}
    model = GraphPredictor(graph, seed=seed)
    assert play_adversary(model, some, choosers(rng)[seed % 4]) <= model.mistake_bound(some)
    assert model.report(some).graph_bound is None


def test_unlabelled_nodes_do_not_hide_the_cut_from_the_bound():
    model, leaves = GraphPredictor(nx.star_graph(30)), {leaf: leaf for leaf in range(1, 31)}
    assert play_adversary(model, leaves, min) == 30 <= model.mistake_bound(leaves)
    assert model.report().graph_cut == 0


def test_the_report_says_when_the_bound_does_not_apply():
    assert "vote of 3" in GraphPredictor(nx.path_graph(4), spines=3).report().caveats[0]
    model = GraphPredictor(nx.path_graph(4))
    model.learn(0, "a")
    model.learn(0, "a")
    assert model.report().applies
    assert "not among those given" in model.report({0: "b"}).caveats[0]
    model.learn(0, "b")
    report = model.report()
    assert report.mistakes > report.bound
    assert not report.applies
    assert "1 changed" in report.caveats[0]
