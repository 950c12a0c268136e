"""Which points to ask about: those whose labels would bring most doubtful points near a label."""

from typing import Any

import numpy as np

from kspine.graph.neighbours import nearest
from kspine.jit import Bools, Doubles, Floats, Longs, kernel
from kspine.lanes import product

# Distances count by this root of their square. A concave scale prefers the middle of a dense
# group to the lone outlier.
ROOT = 4
LEAST_DOUBT = 0.02  # so that a region far from every label is asked about even when it looks sure
# A label says most about the present. An old point's worth falls towards OLD over RECENT points.
RECENT, OLD = 200.0, 0.5
CANDIDATES = 512


def choose(
    points: Floats,
    weights: Doubles,
    doubts: Doubles,
    ages: Longs,
    free: Bools,
    labelled: Floats,
    count: int,
) -> list[int]:
    """Up to `count` of the `free` points, the most helpful first.

    Each point stands for `weights` of the stream. The choice is greedy, and counts the earlier
    choices as labelled, so the questions of one call are varied.
    """
    lengths = np.einsum("ij,ij->i", points, points)
    if len(labelled):
        reach = nearest(points, labelled, 1)[1][:, 0]
    else:
        reach = np.full(len(points), 4 * np.median(lengths) + 1, np.float32)
    candidates = np.flatnonzero(free)
    worth = OLD + (1 - OLD) * np.exp(-ages[candidates] / RECENT)
    apart = product(points[candidates], points.T)
    needs = (weights * (doubts + LEAST_DOUBT)).astype(np.float32)
    picks = _greedy(
        apart, lengths, candidates, worth, reach ** (1 / ROOT), needs, min(count, len(candidates))
    )
    return candidates[picks].tolist()  # type: ignore[no-any-return]


@kernel
def _greedy(
    apart: Floats,
    lengths: Floats,
    candidates: Longs,
    worth: Doubles,
    reach: Floats,
    needs: Floats,
    count: int,
) -> Any:
    """Turns `apart` from products into distances. Gains only shrink, so few need a second look."""
    for row in range(len(candidates)):
        own = lengths[candidates[row]]
        for point in range(len(lengths)):
            squared = own + lengths[point] - np.float32(2) * apart[row, point]
            apart[row, point] = np.sqrt(np.sqrt(max(squared, np.float32(0))))
    picks, gains = np.empty(count, np.int64), np.empty(len(candidates))
    for row in range(len(candidates)):
        gains[row] = worth[row] * _gain(apart[row], reach, needs)
    for pick in range(count):
        best, checked = gains.argmax(), -1
        while best != checked:
            gains[best] = worth[best] * _gain(apart[best], reach, needs)
            best, checked = gains.argmax(), best
        picks[pick], gains[best] = best, -1
        for point in range(len(reach)):
            reach[point] = min(reach[point], apart[best, point])
    return picks


@kernel
def _gain(apart: Floats, reach: Floats, needs: Floats) -> float:
    gain = np.float32(0)
    for point in range(len(reach)):
        gain += needs[point] * max(reach[point] - apart[point], np.float32(0))
    return float(gain)
