"""Which points to ask about: those whose labels would bring most doubtful points near a label."""

from typing import NamedTuple

import numpy as np

from kspine.arrays import quantile
from kspine.graph.neighbours import nearest
from kspine.jit import Doubles, Floats, Longs, inner, integer, kernel
from kspine.lanes import product
from kspine.model.engine import Engine
from kspine.model.history import SAMPLE
from kspine.model.space import encoded
from kspine.model.window import Window

LEAST_DOUBT = 0.02  # so that a region far from every label is asked about even if it looks sure
# A label says most about the present. A point's worth falls towards OLD over RECENT points.
RECENT, OLD = 200.0, 0.5
RARE = 0.5
REMOTE, MOST_REMOTE, DP = 9.0, 10.0, 1


class Crowd(NamedTuple):
    """Points that stand for the stream between them."""

    codes: Floats
    numbers: Longs
    weights: Doubles


def questions(engine: Engine, window: Window, count: int) -> list[int]:
    """The numbers of up to `count` points to ask about, the most helpful first.

    A question's gain is the sum, over the crowd, of weight times doubt times how much nearer to a
    label the answer would bring that point. Earlier choices count as labelled, so they vary.
    """
    predictor, now = engine.ready(), engine.history.points
    points, numbers, weights = _crowd(engine)
    if predictor:
        contexts = np.repeat(engine.context, len(points), axis=0)
        chances = predictor.vote(points, contexts, now, False).chances
        points, labelled = map(predictor.place, (points, engine.memory.codes[predictor.counting]))
        reach = nearest(points, labelled, 1)[1][:, 0].copy()
        remote = (reach / (REMOTE * quantile(reach[:SAMPLE], 0.9) + 1e-12) - 1).clip(0, MOST_REMOTE)
        weights = weights * ((1 - chances.max(axis=1)).clip(0) ** DP + LEAST_DOUBT + remote)
    else:
        reach = np.full(len(points), 4 * np.square(points).sum(axis=1).mean() + 1, np.float32)
    free = np.flatnonzero(window.open(numbers))
    worth = OLD + (1 - OLD) * np.exp((numbers[free] - now) / RECENT)
    lengths, products = np.einsum("ij,ij->i", points, points), product(points[free], points.T)
    picks = _pick(products, lengths, free, worth, reach, weights.astype(np.float32), count)
    chosen = numbers[free[picks]]
    if len(chosen) < count:  # the crowd is used up; any other points will do
        rest = np.setdiff1d(np.arange(max(now - window.capacity, 0), now), chosen)
        rest = np.random.default_rng(now).permutation(rest[window.open(rest)])
        chosen = np.append(chosen, rest[: count - len(chosen)])
    return [int(number) for number in chosen]


def _crowd(engine: Engine) -> Crowd:
    """The sample and, since it may miss a rare class, the latest point of each cell it misses."""
    history, cells = engine.history, engine.cells
    rows, numbers = history.sample()
    codes = encoded(history.space, rows)[0]
    means, facts = cells.means[: cells.size], cells.facts[: cells.size]
    missed = ~np.isin(facts["last"], numbers)
    missed[nearest(codes, means, 1)[0]] = False
    shares = RARE * facts["mass"][missed] / facts["mass"].sum()
    return Crowd(
        np.concatenate([codes, means[missed]]),
        np.append(numbers, facts["last"][missed]),
        np.append(np.full(len(rows), 1 / len(rows)), shares),
    )


@kernel
def _pick(
    apart: Floats,
    lengths: Floats,
    free: Longs,
    worth: Doubles,
    reach: Floats,
    needs: Floats,
    count: int,
) -> Longs:
    """Choose greedily among the `free` points, given their products with all points in `apart`."""
    for point in range(len(reach)):
        reach[point] = _felt(reach[point])
    picks, gains = np.empty(min(count, len(free)), np.int64), np.empty(len(free))
    for row in range(len(free)):
        own = lengths[free[row]]
        for point in range(len(reach)):
            apart[row, point] = _felt(own + lengths[point] - np.float32(2) * apart[row, point])
        gains[row] = worth[row] * _gain(apart[row], reach, needs)
    for pick in range(len(picks)):
        best, checked = integer(gains.argmax()), -1
        while best != checked:  # gains only shrink, so a best one that is up to date has won
            gains[best] = worth[best] * _gain(apart[best], reach, needs)
            best, checked = integer(gains.argmax()), best
        picks[pick], gains[best] = best, -1
        for point in range(len(reach)):
            reach[point] = min(reach[point], apart[best, point])
    return picks


@inner
def _felt(squared: np.float32) -> np.float32:
    """The root of the distance. A concave scale prefers the heart of a group to its outliers."""
    return np.float32(np.sqrt(np.sqrt(max(squared, np.float32(0)))))


@inner
def _gain(apart: Floats, reach: Floats, needs: Floats) -> float:
    gain = np.float32(0)
    for point in range(len(reach)):
        gain += needs[point] * max(reach[point] - apart[point], np.float32(0))
    return float(gain)
