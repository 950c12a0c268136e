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


def test_the_order_in_which_late_labels_come_is_not_taken_for_drift():
    X, truth = blobs(6_000, classes=6, spread=2.0)
    rows, scores = np.arange(0, 6_000, 12), []
    for order in rows, rows[np.argsort(truth[rows], kind="stable")]:
        model = Labeler()
        model.observe(range(6_000), X)
        model.teach(order, truth[order])
        scores.append(np.mean(model.predict(X).labels == truth))
    assert scores[1] > scores[0] - 0.02


def test_a_stream_sorted_by_class_teaches_every_class():
    X, truth = blobs(6_000, classes=6, spread=2.0)
    order, mixed, ordered = np.argsort(truth, kind="stable"), Labeler(), Labeler()
    play(mixed, X, truth, every=12)
    play(ordered, X[order], truth[order], every=12)
    scores = [np.mean(model.predict(X).labels == truth) for model in (mixed, ordered)]
    assert scores[1] > scores[0] - 0.03


def test_runs_of_one_class_help_the_next_point_but_not_a_timeless_or_a_distant_one():
    X, truth = blobs(12_000, classes=3, spread=3.0)
    order = np.argsort(np.arange(12_000) // 600 * 3 + truth, kind="stable")  # runs of about 200
    mixed, runs = Labeler(), Labeler()
    plain = play(mixed, X, truth, every=10)[6_000:].mean()
    assert play(runs, X[order], truth[order], every=10)[6_000:].mean() > plain + 0.08
    assert np.mean(runs.predict(X, timeless=True).labels == truth) > plain - 0.04
    assert (
        np.mean(runs.observe(range(-3_000, 0), X[:3_000] + 0.01).labels == truth[:3_000])
        > plain - 0.06
    )
