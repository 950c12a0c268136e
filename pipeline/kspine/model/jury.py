"""The default predictor's answer: the spines vote, the advisers advise, and trust weighs them."""

from typing import NamedTuple

import numpy as np

from kspine.graph.neighbours import scan
from kspine.held import Held
from kspine.jit import Doubles, Floats, Ints, kernel
from kspine.model.advisers import Advisers, advise
from kspine.model.balance import rebalance
from kspine.model.committee import VOTERS, Tally, vote, weigh
from kspine.model.frame import Frame, placed
from kspine.model.predictor import NO_TIME
from kspine.model.trust import OPINIONS, combine

Poll = tuple[Ints, Floats, Ints, Floats, Floats, int]


class Jury(NamedTuple):
    """The parts of an `Ensemble` that an answer needs."""

    frame: Frame
    panel: Floats
    usual_step: float
    tally: Tally
    advisers: Advisers
    steady: Doubles
    timely: Doubles
    support: Ints
    balance: Floats


@kernel
def poll(
    held: Held, vertices: int, timely: bool, codes: Floats, contexts: Floats, first: int, step: int
) -> Poll:
    """Answer points that are numbered from `first`, by `step`, with a `Jury`.

    Returns the best classes, the chances of all, the nearest vertices, their squared distances,
    the opinions, and how many points are beyond the usual step from the graph.
    """
    jury = held.parts
    count, points, advisers = len(codes), placed(jury.frame, codes), jury.advisers
    near, distances = np.empty((count, VOTERS), np.int32), np.empty((count, VOTERS), np.float32)
    scan(points, jury.panel, vertices, near, distances)
    weights, strays = np.empty((count, VOTERS), np.float32), 0
    weigh(near, distances, weights)
    opinions = np.zeros((OPINIONS, count, advisers.smooth.weights.shape[1]), np.float32)
    vote(jury.tally, near, weights, opinions[0])
    rebalance(opinions[0], jury.balance, opinions[1])
    freshness = advise(advisers, points, placed(jury.frame, contexts), first, step, opinions[2:])
    for row in range(count):
        freshness[row] *= timely and first != NO_TIME
        strays += distances[row, 0] > np.float32(jury.usual_step)
    chances, best = np.empty((count, len(jury.support)), np.float32), np.empty(count, np.int32)
    combine(jury.steady, jury.timely, freshness, opinions, jury.support, chances, best)
    return best, chances, near, distances, opinions, strays
