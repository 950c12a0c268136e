"""The default predictor: the committee of spines in a learnt metric, with its advisers."""

from typing import Any, Self

import msgspec
import numpy as np

from kspine.arrays import quantile, resized
from kspine.graph.neighbours import nearest, scan
from kspine.jit import Floats, Ints, Longs, kernel
from kspine.model.advisers import Advisers, advise, appoint, inform, with_classes
from kspine.model.balance import class_weights, rebalance
from kspine.model.committee import VOTERS, Committee, Tally, convene, splice, vote, weigh
from kspine.model.frame import Frame, fit_frame, placed
from kspine.model.horizon import Horizon, chosen, contest, recalling
from kspine.model.memory import ranks_in_class
from kspine.model.metric import learn_metric
from kspine.model.predictor import Ballot, Ground, Reasons
from kspine.model.trust import Trust, combine, first_trust, judge

MOST_SPLICES = 512  # labels that can be added between rebuilds
LEAST_MASS = 1.5  # a cell with one point is an outlier, or is in the sample already


class Ensemble(msgspec.Struct, tag="spines"):
    """Vertices are the cells' means, then the sample, then the labelled points that count."""

    frame: Frame
    committee: Committee
    advisers: Advisers
    trust: Trust
    horizon: Horizon
    reach: int  # how many of the latest labels count, or 0 for all
    cells: int
    unlabelled: int
    vertices: int
    usual_step: float  # nine in ten sample points have a vertex within this squared distance
    support: Ints  # the labelled vertices of each class
    balance: Floats
    cell_of: Ints
    slots: Longs  # where the memory keeps each labelled vertex

    @classmethod
    def build(cls, ground: Ground, before: Any) -> Self:
        """A new graph and metric. What was learnt about the opinions and the horizon stays."""
        reach = chosen(before.horizon.scores, before.reach) if before else 0
        counting = ranks_in_class(ground.classes[::-1])[::-1] == 0  # no class is lost altogether
        counting[-reach:] = True
        codes, classes, cells = ground.labelled[counting], ground.classes[counting], ground.cells
        heavy = np.flatnonzero(cells.facts["mass"][: cells.size] > LEAST_MASS).astype(np.int32)
        unlabelled, spare = len(heavy) + len(ground.sample), min(32 + len(codes), MOST_SPLICES)

        frame = fit_frame(learn_metric(codes, classes), ground.sample)
        vertices = np.concatenate([cells.means[heavy], ground.sample, codes])
        points, room = placed(frame, vertices), len(vertices) + spare
        committee, steps = convene(points, classes, spare, ground.rng)
        cell_of = nearest(vertices[len(heavy) :], cells.means[: cells.size], 1)[0][:, 0]
        contexts, numbers = placed(frame, ground.contexts[counting]), ground.numbers[counting]
        support = np.bincount(classes, minlength=ground.class_count).astype(np.int32)
        return cls(
            frame=frame,
            committee=committee,
            advisers=appoint(points, contexts, classes, numbers, ground.class_count, ground.rng),
            trust=before.trust if before else first_trust(),
            horizon=recalling(
                before and before.horizon, placed(frame, ground.labelled), ground.classes, spare
            ),
            reach=reach,
            cells=len(heavy),
            unlabelled=unlabelled,
            vertices=len(vertices),
            usual_step=quantile(steps[len(heavy) : unlabelled], 0.9),
            support=support,
            balance=class_weights(committee.tally, len(heavy), unlabelled, support),
            cell_of=resized(np.concatenate([heavy, cell_of]), room),
            slots=resized(ground.slots[counting], room - unlabelled),
        )

    @property
    def full(self) -> bool:
        """Whether the next label needs a rebuild first."""
        return self.vertices == len(self.cell_of)

    @property
    def outdated(self) -> bool:
        """Whether a rebuild would rest other labels than now."""
        return chosen(self.horizon.scores, self.reach) != self.reach

    @property
    def counting(self) -> Longs:
        """The memory's slots of the labels that count."""
        return self.slots[: self.vertices - self.unlabelled]

    def place(self, codes: Floats) -> Floats:
        """The points in the metric that this predictor uses."""
        return placed(self.frame, codes)

    def vote(self, codes: Floats, contexts: Floats, first: int, in_turn: bool) -> Ballot:
        """Label points that come `in_turn` from number `first`, or else each as that one."""
        best, chances, near, distances, _ = self._poll(codes, contexts, first, in_turn)
        strays = np.count_nonzero(distances[:, 0] > self.usual_step)
        return Ballot(best, chances, self.support, near, self.cell_of, int(strays))

    def learn(self, code: Floats, context: Floats, taught: int, number: int, slot: int) -> None:
        """Take in one labelled point, given as a row, with effect from the very next point."""
        if taught >= len(self.support):
            self.support = resized(self.support, taught + 1)
            self.balance = resized(self.balance, taught + 1, fill=1)
            self.advisers = with_classes(self.advisers, taught + 1)
        _, chances, near, distances, opinions = self._poll(code, context, number, False)
        if self.support[taught]:
            judge(*self.trust, opinions, chances, taught)
        point, vertex = placed(self.frame, code), self.vertices
        classes, numbers = np.array([taught], np.int32), np.array([number])
        inform(self.advisers, point, placed(self.frame, context), classes, numbers)
        contest(self.horizon, point, taught)
        splice(self.committee, vertex, point, taught, near, distances)
        self.support[taught] += 1
        self.cell_of[vertex] = self.cell_of[near[0, 0]]
        self.slots[vertex - self.unlabelled] = slot
        self.vertices += 1
        labels = self.vertices - self.unlabelled
        if labels % (1 + labels // 32) == 0:  # one more among many changes little
            self.balance = class_weights(
                self.committee.tally, self.cells, self.unlabelled, self.support
            )

    def reasons(self, code: Floats, context: Floats, number: int) -> Reasons:
        """The labels that the spines took one point's vote from, with their shares of it."""
        _, _, near, distances, _ = self._poll(code, context, number, False)
        weights, committee = np.empty_like(distances), self.committee
        weigh(near, distances, weights)
        own = near[0] >= self.unlabelled
        others = ~own & (near[0] >= 0)
        pulls = committee.pulls[near[0, others]]
        pulls *= weights[0, others, None] / (pulls.sum(axis=1, keepdims=True) + 1e-30)
        sources = np.append(near[0, own], committee.sources[near[0, others]])
        shares = np.append(weights[0, own], pulls)
        return Reasons(self.slots[sources[sources >= 0] - self.unlabelled], shares[sources >= 0])

    def _poll(self, codes: Floats, contexts: Floats, first: int, in_turn: bool) -> Any:
        return _poll(
            placed(self.frame, codes),
            placed(self.frame, contexts),
            self.committee.panel,
            self.vertices,
            self.committee.tally,
            self.advisers,
            self.trust.weights,
            self.support,
            self.balance,
            first,
            int(in_turn),
        )


@kernel
def _poll(
    points: Floats,
    contexts: Floats,
    panel: Floats,
    vertices: int,
    tally: Tally,
    advisers: Advisers,
    trust: Any,
    support: Ints,
    balance: Floats,
    first: int,
    step: int,
) -> tuple[Ints, Floats, Ints, Floats, Floats]:
    """The best class, the chances, the voters and their distances, and each opinion's scores."""
    count = len(points)
    near, distances = np.empty((count, VOTERS), np.int32), np.empty((count, VOTERS), np.float32)
    scan(points, panel, vertices, near, distances)
    weights = np.empty((count, VOTERS), np.float32)
    weigh(near, distances, weights)
    opinions = np.zeros((len(trust), count, advisers.smooth.weights.shape[1]), np.float32)
    vote(tally, near, weights, opinions[0])
    rebalance(opinions[0], balance, opinions[1])
    advise(advisers, points, contexts, first, step, opinions[2:])
    chances, best = np.empty((count, len(support)), np.float32), np.empty(count, np.int32)
    combine(trust, opinions, support, chances, best)
    return best, chances, near, distances, opinions
