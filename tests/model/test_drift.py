import numpy as np

from kspine import Labeler
from synthetic import blobs, play


def test_old_labels_give_way_when_the_classes_swap():
    X, truth = blobs(20_000, classes=4)
    truth[15_000:] = (truth[15_000:] + 1) % 4
    right = play(Labeler(), X, truth, every=25)
    assert right[10_000:15_000].mean() > 0.98 and right[16_500:].mean() > 0.95


def test_old_labels_stay_while_their_classes_are_away():
    X, truth = blobs(60_000, classes=5)
    away = (np.arange(60_000) > 2_000) & (truth >= 2)
    model = Labeler()
    play(model, X[~away], truth[~away], every=40)
    assert np.mean(model.predict(X[away][:1_000]).labels == truth[away][:1_000]) > 0.95


def test_an_endless_drift_leaves_the_quantizer_as_fine_as_it_was():
    X, truth = blobs(300_000, width=2, spread=0.8)
    X[:, 0] += np.arange(300_000) / 4_000
    model, tenths, radii = Labeler(), [], []
    for start in range(0, 300_000, 30_000):
        rows = slice(start, start + 30_000)
        tenths.append(play(model, X[rows], truth[rows], every=100, first=start).mean())
        radii.append(model.certificate().radius)
    assert tenths[-1] > tenths[1] - 0.02 and tenths[1] > 0.9
    assert max(radii[-3:]) < 1.5 * max(radii[1:4])


def test_questions_are_recent_after_a_move():
    X, truth = blobs(8_000)
    X[7_000:] += 12
    model = Labeler()
    play(model, X[:7_000], truth[:7_000], every=100)
    model.observe(range(7_000, 8_000), X[7_000:])
    assert min(model.ask(3)) >= 7_000


def test_a_tenth_of_the_labels_wrong_is_shrugged_off():
    X, truth = blobs(8_000, classes=4)
    given = np.where(np.random.default_rng(1).random(8_000) < 0.1, (truth + 1) % 4, truth)
    model = Labeler()
    play(model, X, given)
    assert np.mean(model.predict(X).labels == truth) > 0.97
