import os
import subprocess
import sys

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from kspine import GraphPredictor, InputError
from kspine.graph.network import from_networkx
from kspine.graph.trees import draw_spines

KARATE = nx.karate_club_graph()


def taught(model, labels):
    for node, label in labels.items():
        model.learn(node, label)
    return model


def test_one_spine_answers_with_the_label_fewest_hops_away():
    rng = np.random.default_rng(0)
    graph = nx.disjoint_union(KARATE, nx.les_miserables_graph())  # weighted, in two pieces
    model, labels, mistakes = GraphPredictor(graph), {}, 0
    place = {node: at for at, node in enumerate(model.spine)}
    for node, label in rng.integers([len(graph), 4], size=(300, 2)).tolist():
        nearest = sorted(labels, key=lambda at: (abs(place[at] - place[node]), place[at]))
        expected = labels[nearest[0]] if nearest else None
        assert model.predict(node) == expected
        model.learn(node, label)
        labels[node], mistakes = label, mistakes + (expected != label)
    assert (model.trials, model.mistakes) == (300, mistakes)


def test_a_committee_sums_the_harmonic_solutions_of_its_spines():
    rng = np.random.default_rng(0)
    model = GraphPredictor(KARATE, spines=5, seed=7)
    labels = {node: node % 3 for node in rng.choice(34, 9, replace=False).tolist()}
    taught(model, labels)
    edges, same = from_networkx(KARATE, "weight").edges, np.random.default_rng(7)
    votes = np.zeros((34, 3))
    for _ in range(5):
        (order,), (place,), (gaps,) = draw_spines(edges, 1, same)
        along = np.append(0, gaps[1:].cumsum())[place]
        known = [node for node in order if node in labels]
        for label in range(3):
            votes[:, label] += np.interp(along, along[known], [labels[at] == label for at in known])
    chosen = votes[range(34), [model.predict(node) for node in range(34)]]
    assert chosen == pytest.approx(votes.max(axis=1), abs=1e-4)


def test_more_spines_make_fewer_mistakes():
    graph = nx.planted_partition_graph(4, 100, 0.1, 0.01, seed=0)
    labels = {node: node // 100 for node in np.random.default_rng(0).permutation(400).tolist()}
    one, many = (taught(GraphPredictor(graph, spines), labels) for spines in (1, 17))
    assert many.mistakes < one.mistakes / 2
    assert many.spine == one.spine


def test_a_committee_stays_in_the_component_and_else_guesses_the_commonest_label():
    graph = nx.disjoint_union_all([nx.path_graph(9)] * 3)
    model = taught(GraphPredictor(graph, spines=3), {0: "a", 1: "a", 17: "b"})
    assert [model.predict(node) for node in (8, 9, 18)] == ["a", "b", "a"]
    assert model.unreached() == list(range(18, 27))
    assert taught(model, {0: "c", 1: "c"}).predict(18) == "c"


@pytest.mark.parametrize("spines", [1, 4])
def test_any_hashable_is_a_node_or_a_label_and_the_latest_label_wins(spines):
    nodes = [1, "1", 2.5, (1, "a"), ("a", 1), frozenset("ab"), b"x", object(), object()]
    model = GraphPredictor(nx.path_graph(nodes), spines)
    assert model.predict("1") is None
    taught(model, dict.fromkeys(nodes, "old"))
    labels = dict(zip(nodes, [0, "", (), *nodes[3:]], strict=True))
    taught(model, labels)
    assert {node: model.predict(node) for node in nodes} == labels


@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph, nx.MultiGraph, nx.MultiDiGraph])
def test_direction_loops_and_repeats_add_no_edges(kind):
    graph = kind([(1, 0), (0, 1), (1, 0), (2, 1), (2, 2)])
    graph.add_node(3)
    report = GraphPredictor(graph).report({0: "a", 1: "b", 2: "b", 3: "b"})
    assert (report.nodes, report.edges, report.components, report.graph_cut) == (4, 2, 2, 1)


@pytest.mark.parametrize("spines", [1, 3])
def test_graphs_with_no_edges(spines):
    assert GraphPredictor(nx.Graph(), spines).mistake_bound({}) == 1
    assert taught(GraphPredictor(nx.empty_graph(3), spines), {0: "a"}).predict(2) == "a"


def test_every_way_to_list_a_graph_gives_the_same_spine():
    pairs, weights = np.array(KARATE.edges), [w for _, _, w in KARATE.edges(data="weight")]
    plain, weighted = GraphPredictor(KARATE, weight=None).spine, GraphPredictor(KARATE).spine
    assert plain != weighted != GraphPredictor(KARATE, seed=1).spine
    for edges in (pairs, pairs[::-1, ::-1], pairs.tolist(), KARATE.edges, pd.DataFrame(pairs)):
        assert GraphPredictor(edges).spine == plain
    for scale, shift in [(3, 5), (10**12, -7)]:
        assert GraphPredictor(pairs * scale + shift).spine == [at * scale + shift for at in plain]
    assert GraphPredictor(pairs.astype(object) + 2**70).spine == [at + 2**70 for at in plain]
    assert GraphPredictor(pairs.astype(str)).spine == list(map(str, plain))
    assert GraphPredictor.from_edges(pairs, weights=weights).spine == weighted
    assert GraphPredictor.from_edges(KARATE.edges(data="weight")).spine == weighted
    assert GraphPredictor.from_edges(KARATE.edges(data=True)).spine == weighted


def test_the_hash_seed_does_not_matter():
    program = """if True:
        import networkx as nx, kspine
        graph = nx.Graph(set(nx.les_miserables_graph().edges))
        print(kspine.GraphPredictor(graph).spine)
        sets = nx.relabel_nodes(graph, lambda name: frozenset([name, "x"]))
        print([sorted(node) for node in kspine.GraphPredictor(sets).spine])
    """
    first, second = (
        subprocess.check_output(
            [sys.executable, "-c", program], env=os.environ | {"PYTHONHASHSEED": seed}
        )
        for seed in "12"
    )
    assert first == second
    assert b"Valjean" in first


@pytest.mark.parametrize(
    ("light", "heavy"), [(1e-3, 1e3), (5e-324, 1), (1, 1e308), (1e-300, 1e300)]
)
@pytest.mark.parametrize("spines", [1, 5])
def test_trees_follow_heavy_edges_however_extreme(light, heavy, spines):
    graph = nx.complete_graph(20)
    for a, b in graph.edges:
        graph.edges[a, b]["weight"] = heavy if a % 2 == b % 2 else light
    model = GraphPredictor(graph, spines)
    assert model.report({node: node % 2 for node in graph}).spine_cut <= 2


def test_a_committee_still_measures_distance_beyond_a_very_light_edge():
    edges = [(at, at + 1, 1e-200 if at == 0 else 1) for at in range(10)]
    model = taught(GraphPredictor(edges, spines=3), {0: "far", 2: "a", 10: "b"})
    assert [model.predict(node) for node in (1, 3, 9)] == ["a", "a", "b"]


@pytest.mark.parametrize("weight", [0, -1, np.nan, np.inf, None, "2", [1], 1j])
def test_a_bad_weight_is_refused_with_its_edge(weight):
    graph = nx.Graph([("a", "b"), ("b", "c", {"weight": weight})])
    with pytest.raises(InputError, match="the edge 'b' - 'c' has the weight"):
        GraphPredictor(graph)
    assert GraphPredictor(graph, weight=None).nodes == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: GraphPredictor(KARATE, spines=0), "spines is a whole number"),
        (lambda: GraphPredictor(KARATE, spines=1.5), "spines is a whole number"),
        (lambda: GraphPredictor(np.arange(200_002).reshape(-1, 2), 1000), "over the limit"),
        (lambda: GraphPredictor(["ab"]), "an edge is"),
        (lambda: GraphPredictor("edges.csv"), "a NetworkX graph or rows"),
        (lambda: GraphPredictor(np.zeros((2, 5), int)), "an edge is"),
        (lambda: GraphPredictor([(1, np.nan)]), "a node is missing"),
        (lambda: GraphPredictor([([1], 2)]), "hashable"),
        (lambda: GraphPredictor.from_edges([(1, 2)], weights=[1, 2]), "there are 1 edges"),
    ],
)
def test_bad_arguments_are_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_a_refused_call_changes_nothing():
    model = GraphPredictor(KARATE)
    with pytest.raises(InputError, match="no node '3'; its nodes are like 0"):
        model.predict("3")
    with pytest.raises(InputError, match="no node 99"):
        model.mistake_bound({99: "a"})
    for node, label in [(99, "a"), ([], "a"), (0, None), (0, np.nan), (0, pd.NA), (0, [])]:
        with pytest.raises(InputError):
            model.learn(node, label)
    assert (model.trials, model.predict(0)) == (0, None)
    assert taught(model, {0: "b"}).predict(1) == "b"
