import numpy as np
import pytest

from kspine import InputError, Labeler
from synthetic import blobs, play


@pytest.mark.parametrize("predictor", ["spines", "spine", "harmonic"])
def test_the_first_questions_find_every_group(predictor):
    X, truth = blobs(3_000, width=8, classes=7)
    model = Labeler(predictor=predictor)
    assert model.ask(3) == []
    model.observe([f"p{row}" for row in range(3_000)], X)
    assert {truth[int(point[1:])] for point in model.ask(7)} == set(range(7))
    model.teach(["p0"], [truth[0]])
    assert {truth[int(point[1:])] for point in model.ask(7)} >= set(range(7)) - {truth[0]}


def test_a_rare_class_from_long_ago_is_found():
    X, truth = blobs(30_000)
    rare = np.arange(2_000, 2_060, 2)
    X[rare], truth[rare] = X[rare] / 10 + 25, 9
    model = Labeler()
    play(model, X, truth, every=499)
    assert 9 in truth[model.ask(3)]


def test_questions_are_distinct_unlabelled_and_as_their_ids_were_given():
    model = Labeler()
    model.observe([1, "2", 3, 3, 4], [[0], [0], [1], [2], [3]], [None] * 4 + ["a"])
    assert sorted(model.ask(100), key=str) == [1, "2", 3]
    assert model.ask(2) == model.ask(3)[:2] and model.ask(0) == []
    with pytest.raises(InputError):
        model.ask(-1)


def test_more_questions_than_the_sample_holds():
    model = Labeler()
    model.observe(range(5_000), blobs(5_000)[0])
    assert len(set(model.ask(3_000))) == 3_000


def test_a_question_stays_answerable(tmp_path):
    X, truth = blobs(3_000)
    model = Labeler(window=100)
    model.observe(range(500), X[:500])
    asked = model.ask(3)
    model.observe(range(500, 3_000), X[500:])
    model.save(tmp_path / "model")
    model = Labeler.load(tmp_path / "model")
    assert model.teach(asked, truth[asked], asked=True) == ["taught"] * 3
    assert np.mean(model.predict(X).labels == truth) > 0.95


def test_chosen_labels_beat_random_ones():
    X, truth = blobs(4_000, width=10, classes=12, spread=1.0)
    model, right = Labeler(), []
    for start in range(0, 4_000, 100):
        rows = slice(start, start + 100)
        right += list(model.observe(range(start, start + 100), X[rows]).labels == truth[rows])
        asked = model.ask(1)
        model.teach(asked, truth[asked], asked=True)
    assert 1 - np.mean(right) < 0.8 * (1 - play(Labeler(), X, truth, every=100).mean())
