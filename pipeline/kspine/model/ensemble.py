"""The default predictor: the committee of spines in a learnt metric, with its advisers."""

from typing import Any, Self

import msgspec
import numpy as np

from kspine.arrays import quantile, resized
from kspine.graph.neighbours import nearest
from kspine.jit import Floats, Ints, Longs
from kspine.model.advisers import Advisers, appoint, inform, with_classes
from kspine.model.balance import class_weights
from kspine.model.committee import Committee, convene, splice, weigh
from kspine.model.frame import Frame, fit_frame, placed
from kspine.model.horizon import Horizon, chosen, contest, recalling
from kspine.model.jury import Jury, poll
from kspine.model.memory import ranks_in_class
from kspine.model.metric import learn_metric
from kspine.model.predictor import Ballot, Ground, Reasons
from kspine.model.trust import (
    STEADY_START,
    TIMELY_START,
    Trust,
    first_trust,
    judge,
)

# More spines and more directions gain a little for a lot of time. That is worth it only where
# each label costs a question, and then every direction is kept.
SPINES, ASKING_SPINES = 16, 48
DIRECTIONS = 32  # of the learnt metric, or two for each class if that is more
MOST_SPLICES = 512  # labels that can be added between rebuilds


class Experience(msgspec.Struct):
    """What the labels have shown about the stream. It outlasts rebuilds."""

    steady: Trust = msgspec.field(default_factory=lambda: first_trust(STEADY_START))
    timely: Trust = msgspec.field(default_factory=lambda: first_trust(TIMELY_START))
    # Until a class has come back, the stream may be a file sorted by class. Following time would
    # then teach only that the last class is the last there is.
    follows_time: bool = False


class Ensemble(msgspec.Struct, tag="spines"):
    """Vertices are the cells' means, then the sample, then the labelled points that count."""

    frame: Frame
    committee: Committee
    advisers: Advisers
    experience: Experience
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
    outdated: bool = False  # whether a rebuild would rest other labels than now

    @classmethod
    def build(cls, ground: Ground, before: Any) -> Self:
        reach = chosen(before.horizon.scores, before.reach) if before else 0
        counting = ranks_in_class(ground.classes[::-1])[::-1] == 0  # no class is lost altogether
        counting[-reach:] = True
        codes, classes, cells = ground.labelled[counting], ground.classes[counting], ground.cells
        means, unlabelled = cells.means[: cells.size], cells.size + len(ground.sample)
        spare = min(32 + len(codes), MOST_SPLICES)

        most = codes.shape[1] if ground.asking else max(DIRECTIONS, 2 * ground.class_count)
        frame = fit_frame(learn_metric(codes, classes), ground.sample, most)
        vertices = np.concatenate([means, ground.sample, codes])
        points, room = placed(frame, vertices), len(vertices) + spare
        spines = ASKING_SPINES if ground.asking else SPINES
        trail = placed(frame, ground.trail)
        committee, steps = convene(points, classes, trail, spines, spare, ground.rng)
        cell_of = nearest(vertices, means, 1)[0][:, 0]
        contexts, numbers = placed(frame, ground.contexts[counting]), ground.numbers[counting]
        support = np.bincount(classes, minlength=ground.class_count).astype(np.int32)
        remembered = placed(frame, ground.labelled)
        return cls(
            frame=frame,
            committee=committee,
            advisers=appoint(points, contexts, classes, numbers, ground.class_count, ground.rng),
            experience=before.experience if before else Experience(),
            horizon=recalling(before and before.horizon, remembered, ground.classes, spare),
            reach=reach,
            cells=len(means),
            unlabelled=unlabelled,
            vertices=len(vertices),
            usual_step=quantile(steps[len(means) : unlabelled], 0.9),
            support=support,
            balance=class_weights(committee.tally, len(means), unlabelled, support),
            cell_of=resized(cell_of, room),
            slots=resized(ground.slots[counting], room - unlabelled),
        )

    @property
    def full(self) -> bool:
        """Whether the next label needs a rebuild first."""
        return self.vertices == len(self.cell_of)

    @property
    def counting(self) -> Longs:
        """The memory's slots of the labels that count."""
        return self.slots[: self.vertices - self.unlabelled]

    def place(self, codes: Floats) -> Floats:
        """The points in the metric that this predictor uses."""
        return placed(self.frame, codes)

    def vote(self, codes: Floats, contexts: Floats, first: int, in_turn: bool) -> Ballot:
        """Label points that come `in_turn` from number `first`, or else each as that one."""
        best, chances, near, _, _, strays = poll(self.jury(), codes, contexts, first, int(in_turn))
        return Ballot(best, chances, self.support, near, self.cell_of, strays)

    def learn(self, code: Floats, context: Floats, taught: int, number: int, slot: int) -> None:
        """Take in one labelled point, given as a row, with effect from the very next point."""
        if taught >= len(self.support):
            self.support = resized(self.support, taught + 1)
            self.balance = resized(self.balance, taught + 1, fill=1)
            self.advisers = with_classes(self.advisers, taught + 1)
        advisers, experience, vertex = self.advisers, self.experience, self.vertices
        _, _, near, distances, opinions, _ = poll(self.jury(), code, context, number, 0)
        point = placed(self.frame, code)
        in_order = number > advisers.numbers.item(0)  # else its turn is the labeller's choice
        if self.support[taught]:
            judge(experience.steady, opinions, self.support, taught)
            experience.follows_time |= in_order and taught != advisers.classes.item(0)
            if in_order and experience.follows_time:
                judge(experience.timely, opinions, self.support, taught)
        if in_order:
            contest(self.horizon, point, taught, experience.follows_time)
            self.outdated = chosen(self.horizon.scores, self.reach) != self.reach
        classes, numbers = np.array([taught], np.int32), np.array([number])
        inform(advisers, point, placed(self.frame, context), classes, numbers)
        splice(self.committee, vertex, point, taught, near, distances)
        self.cell_of[vertex] = self.cell_of[near[0, 0]]
        self.slots[vertex - self.unlabelled] = slot
        self.support[taught] += 1
        self.vertices += 1
        labels, tally = self.vertices - self.unlabelled, self.committee.tally
        if labels % (1 + labels // 32) == 0:  # one more among many changes little
            self.balance = class_weights(tally, self.cells, self.unlabelled, self.support)

    def reasons(self, code: Floats, context: Floats, number: int) -> Reasons:
        """The labels that the spines took one point's vote from, with their shares of it."""
        _, _, near, distances, _, _ = poll(self.jury(), code, context, number, 0)
        weights, committee = np.empty_like(distances), self.committee
        weigh(near, distances, weights)
        own = near[0] >= self.unlabelled
        others = ~own & (near[0] >= 0)
        pulls = committee.pulls[near[0, others]]
        pulls *= weights[0, others, None] / (pulls.sum(axis=1, keepdims=True) + 1e-30)
        sources = np.append(near[0, own], committee.sources[near[0, others]])
        shares = np.append(weights[0, own], pulls)
        return Reasons(self.slots[sources[sources >= 0] - self.unlabelled], shares[sources >= 0])

    def jury(self) -> Jury:
        committee, experience = self.committee, self.experience
        return Jury(
            self.frame,
            committee.panel,
            self.vertices,
            self.usual_step,
            committee.tally,
            self.advisers,
            experience.steady.weights,
            experience.timely.weights,
            experience.follows_time,
            self.support,
            self.balance,
        )
