"""Seeded streams, and a way to play them, for the tests of the model."""

import numpy as np


def blobs(count, width=4, classes=3, seed=0, spread=0.5):
    """Points around one centre for each class, and their classes."""
    rng = np.random.default_rng(seed)
    centres = rng.normal(size=(classes, width))
    centres *= (
        4 / np.linalg.norm(centres[:, None] - centres, axis=2)[np.triu_indices(classes, 1)].min()
    )
    truth = rng.integers(classes, size=count)
    return centres[truth] + spread * rng.normal(size=(count, width)), truth


def play(model, X, truth, every=20, first=0):
    """Whether each prediction was right, when every so many points carry their label."""
    labels = [label if row % every == 0 else None for row, label in enumerate(truth.tolist())]
    out = model.observe(range(first, first + len(X)), X, labels)
    return np.array(out.labels, object) == truth


def same(one, other):
    return (
        one.labels == other.labels
        and np.array_equal(one.confidence, other.confidence)
        and np.array_equal(one.novel, other.novel)
    )
