"""How much each opinion counts, learnt from how well it foresaw the labels that came.

A class's score is the weighted sum of the opinions, and its probability the softmax of the
scores. The weights are a Gaussian belief that every new label updates, so they also make the
probabilities honest: where labels surprise the model, all weights shrink.
"""

from typing import NamedTuple

import numpy as np

from kspine.jit import Doubles, Floats, Ints, inner, kernel
from kspine.model.ridge import condition

# The opinions: the spines, plain and balanced, then the advisers smooth, trend, recent and last.
START = np.array([0.75, 1.75, 2.0, 0.5, 0.0, 0.0])
# All but the last stand in for each other, so how they share the weight is less sure than its sum.
_RIVALS = np.array([1.0, 1.0, 1.0, 1.0, 1.0, 0.0])
DOUBT = 2.5 * np.eye(len(START)) - 2 * np.outer(_RIVALS, _RIVALS) / _RIVALS.sum()
FADE = 0.001  # the share of the doubt that comes back with each label


class Trust(NamedTuple):
    weights: Doubles
    covariance: Doubles


def first_trust() -> Trust:
    return Trust(START.copy(), DOUBT.copy())


@inner
def combine(weights: Doubles, opinions: Floats, support: Ints, chances: Floats, best: Ints) -> None:
    """Each point's class probabilities and likeliest class. A class with no `support` gets none."""
    experts, count, _ = opinions.shape
    classes = chances.shape[1]
    for row in range(count):
        for column in range(classes):
            chances[row, column] = 0 if support[column] else -1e30
        for expert in range(experts):
            weight = np.float32(weights[expert])
            for column in range(classes):
                chances[row, column] += weight * opinions[expert, row, column]
        top, best[row] = np.float32(-1e29), -1
        for column in range(classes):
            best[row] = column if chances[row, column] > top else best[row]
            top = max(top, chances[row, column])
        for column in range(classes):
            chances[row, column] = _exp(chances[row, column] - top)
        total = np.float32(1e-30)
        for column in range(classes):
            total += chances[row, column]
        for column in range(classes):
            chances[row, column] *= np.float32(1) / total


@inner
def _exp(value: np.float32) -> np.float32:
    """(1 + x / 64) ** 64 for x <= 0: close to exp(x), and it vectorises. Exactly 0 far out."""
    base = np.float32(1) + value * np.float32(1 / 64) if value > -40 else np.float32(0)
    for _ in range(6):
        base *= base
    return base


@kernel
def judge(
    weights: Doubles, covariance: Doubles, opinions: Floats, chances: Floats, taught: int
) -> None:
    """Update the weights by the label of one point, with an online Newton step on its log loss."""
    experts = len(weights)
    expected, direction, gain = np.zeros(experts), np.empty(experts), np.empty(experts)
    for i in range(experts):
        for j in range(experts):
            covariance[i, j] += FADE * (DOUBT[i, j] - covariance[i, j])
        for column in range(chances.shape[1]):
            expected[i] += chances[0, column] * opinions[i, 0, column]
    # The curvature is half the expected one and half that seen, which tempers a great surprise.
    for column in range(chances.shape[1]):
        share = (chances[0, column] + (column == taught)) / 2
        if share > 1e-3:
            for i in range(experts):
                direction[i] = np.sqrt(share) * (opinions[i, 0, column] - expected[i])
            condition(covariance, direction, gain)
    for i in range(experts):
        for j in range(experts):
            weights[i] += covariance[i, j] * (opinions[j, 0, taught] - expected[j])
