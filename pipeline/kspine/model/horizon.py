"""How far back the labels still hold.

Each new label is guessed by its nearest neighbour among the latest 8, 16, 32, ... labels, and
among them all. While no shorter horizon is clearly the better guesser, every label counts. The
labels beyond a horizon only rest: they count again if it loses its lead.
"""

from typing import NamedTuple

import numpy as np

from kspine.jit import Doubles, Floats, Ints, inner, kernel

SHORTEST, HORIZONS = 8, 8
MEMORY = 128  # labels over which a lead is measured, at most; short horizons use twice their length
# Leads, in standard errors, that a horizon needs to take over and to stay.
TAKE_OVER, STAY = 2.3, 1.3


class Horizon(NamedTuple):
    """For each horizon, the fading sums of its wins minus its losses, and of their squares."""

    lead: Doubles
    noise: Doubles


def no_horizon() -> Horizon:
    return Horizon(np.zeros(HORIZONS), np.zeros(HORIZONS))


@kernel
def contest(
    horizon: Horizon, past: Floats, classes: Ints, count: int, point: Floats, taught: int
) -> None:
    """Score each horizon on a new label. `past[feature, :count]` has the others, oldest first."""
    apart = np.zeros(count, np.float32)
    for feature in range(len(past)):
        value = point[feature]
        for label in range(count):
            apart[label] += (past[feature, label] - value) * (past[feature, label] - value)
    right, nearest, label = np.zeros(HORIZONS + 1), count - 1, count - 1
    for level in range(HORIZONS + 1):
        while label >= (max(count - (SHORTEST << level), 0) if level < HORIZONS else 0):
            nearest = label if apart[label] < apart[nearest] else nearest
            label -= 1
        right[level] = classes[nearest] == taught
    for level in range(HORIZONS):
        kept, won = 1 - 1 / min(2 * SHORTEST << level, MEMORY), right[level] - right[HORIZONS]
        horizon.lead[level] = kept * horizon.lead[level] + won
        horizon.noise[level] = kept * kept * horizon.noise[level] + won * won


@inner
def chosen(horizon: Horizon, current: int) -> int:
    """How many of the latest labels should count, given how many do; 0 stands for all."""
    best, margin = 0, 0.0
    for level in range(HORIZONS):
        needed = STAY if SHORTEST << level == current else TAKE_OVER
        lead = horizon.lead[level] / np.sqrt(horizon.noise[level] + 1) - needed
        if lead > margin:
            best, margin = SHORTEST << level, lead
    return best
