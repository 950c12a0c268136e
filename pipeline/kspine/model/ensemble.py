"""The default predictor: the committee of spines in a learnt metric, with its advisers."""

from typing import NamedTuple, Self

import msgspec
import numpy as np

from kspine.arrays import resized
from kspine.graph.neighbours import nearest, scan
from kspine.jit import Floats, Ints, Longs, kernel
from kspine.lanes import multiply, widened
from kspine.model.advisers import LANDMARKS, Advisers, advise, appoint, inform
from kspine.model.committee import VOTERS, Committee, Tally, convene, splice, vote, weigh
from kspine.model.horizon import Horizon, chosen, contest, no_horizon
from kspine.model.memory import ranks_in_class
from kspine.model.metric import learn_metric
from kspine.model.predictor import Ballot, Ground
from kspine.model.trust import Trust, combine, first_trust, judge

MOST_SPLICES = 512  # labels that can be added between rebuilds


class Frame(NamedTuple):
    """Codes times `metric`, less `origin`: a space where the typical point has length 1."""

    metric: Floats
    origin: Floats


class Past(NamedTuple):
    """Every remembered label, resting or not, oldest first: `points[feature, label]`."""

    points: Floats
    classes: Ints


class Ensemble(msgspec.Struct, tag="spines"):
    """Vertices are the cells' means, then the sample, then the labelled points that count."""

    trust: Trust
    horizon: Horizon
    reach: int  # how many of the latest labels count, or 0 for all
    frame: Frame
    committee: Committee
    advisers: Advisers
    past: Past
    remembered: int
    vertices: int
    support: Ints  # the labelled vertices of each class
    cell_of: Ints  # a cell near each vertex
    slots: Longs  # where the memory keeps each labelled vertex; -1 for the others
    numbers: Longs  # a real point at or near each unlabelled vertex
    points: Floats  # the unlabelled vertices

    @classmethod
    def build(cls, ground: Ground, before: Self | None) -> Self:
        trust, horizon = (before.trust, before.horizon) if before else (first_trust(), no_horizon())
        reach = chosen(horizon, before.reach if before else 0)
        counting = ranks_in_class(ground.classes[::-1])[::-1] == 0  # no class is lost altogether
        counting[-reach:] = True
        classes, cells = ground.classes[counting], ground.cells
        means = cells.means[: cells.size]

        frame = _fit_frame(learn_metric(ground.labelled[counting], classes), ground.sample)
        labelled = _placed(frame, ground.labelled)
        found, apart = nearest(np.concatenate([ground.sample, ground.labelled[counting]]), means, 1)
        distinct = np.abs(ground.sample - means[found[: len(ground.sample), 0]]).max(axis=1) > 1e-5
        points = _placed(frame, np.concatenate([means, ground.sample[distinct]]))
        cell_of = found[np.concatenate([distinct, np.ones(len(classes), bool)]), 0]
        spare = min(32 + len(labelled), MOST_SPLICES)
        committee = convene(
            np.concatenate([points, labelled[counting]]),
            np.concatenate([np.full(len(points), -1, np.int32), classes]),
            spare,
            ground.rng,
        )
        room = len(committee.classes)
        # Labelled points make the best landmarks; unlabelled ones make up the number.
        landmarks = np.concatenate(
            [
                ground.rng.permutation(labelled[counting])[:LANDMARKS],
                points[ground.rng.integers(len(points), size=LANDMARKS)],
            ]
        )[:LANDMARKS]
        advisers = appoint(
            landmarks,
            labelled[counting],
            _placed(frame, ground.contexts[counting]),
            classes,
            ground.times[counting],
            max(ground.class_count, 1),
        )
        return cls(
            trust=trust,
            horizon=horizon,
            reach=reach,
            frame=frame,
            committee=committee,
            advisers=advisers,
            past=Past(
                resized(labelled.T, labelled.shape[1], len(labelled) + spare),
                resized(ground.classes, len(labelled) + spare),
            ),
            remembered=len(labelled),
            vertices=room - spare,
            support=np.bincount(classes, minlength=ground.class_count).astype(np.int32),
            cell_of=resized(np.concatenate([np.arange(len(means), dtype=np.int32), cell_of]), room),
            slots=resized(np.concatenate([np.full(len(points), -1), ground.slots[counting]]), room),
            numbers=np.concatenate(
                [cells.facts["last"][: cells.size], ground.sample_numbers[distinct]]
            ),
            points=points,
        )

    @property
    def full(self) -> bool:
        """Whether the next label needs a rebuild first."""
        return self.vertices == len(self.cell_of)

    @property
    def outdated(self) -> bool:
        """Whether a rebuild would rest other labels than now."""
        return chosen(self.horizon, self.reach) != self.reach

    @property
    def labels(self) -> int:
        return self.vertices - len(self.points)

    @property
    def counting(self) -> Longs:
        """The memory's slots of the labels that count."""
        return self.slots[len(self.points) : self.vertices]

    def place(self, codes: Floats) -> Floats:
        """The points in the learnt metric."""
        return _placed(self.frame, codes)

    def vote(self, codes: Floats, contexts: Floats, first: int, step: int) -> Ballot:
        """Label points that are numbered from `first`, by `step`."""
        committee = self.committee
        chances, best, near, _, _ = _vote(
            self.frame, committee.panel, self.vertices, committee.tally, self.advisers, self.trust,
            self.support, codes, contexts, first, step,
        )  # fmt: skip
        return Ballot(best, chances, self.support, near, self.cell_of)

    def learn(self, code: Floats, context: Floats, taught: int, time: int, slot: int) -> None:
        """Take in one labelled point, given as a row, with effect from the very next point."""
        if taught >= len(self.support):
            self._widen(taught + 1)
        committee, vertex = self.committee, self.vertices
        chances, _, near, distances, opinions = _vote(
            self.frame, committee.panel, vertex, committee.tally, self.advisers, self.trust,
            self.support, code, context, time, 0,
        )  # fmt: skip
        if self.support[taught]:
            judge(self.trust, opinions, chances, taught)
        point = _learn(
            self.frame,
            self.advisers,
            self.horizon,
            self.past,
            self.remembered,
            code,
            context,
            taught,
            time,
        )
        splice(committee, vertex, point, taught, near[0], distances[0])
        self.support[taught] += 1
        self.cell_of[vertex], self.slots[vertex] = self.cell_of[near[0, 0]], slot
        self.vertices, self.remembered = vertex + 1, self.remembered + 1

    def _widen(self, classes: int) -> None:
        self.support = resized(self.support, classes)
        smooth, trend = self.advisers.smooth, self.advisers.trend
        if classes > smooth.weights.shape[1]:
            self.advisers = self.advisers._replace(
                smooth=smooth._replace(
                    weights=widened(resized(smooth.weights, len(smooth.weights), classes))
                ),
                trend=trend._replace(
                    weights=widened(resized(trend.weights, len(trend.weights), classes))
                ),
            )


def _fit_frame(metric: np.ndarray, sample: Floats) -> Frame:
    points = _placed(Frame(widened(metric), np.zeros(len(metric), np.float32)), sample)
    ordered = np.sort(points, axis=0)
    tail = len(points) // 20
    origin = ordered[tail : len(points) - tail].mean(axis=0)
    lengths = np.sort(((points - origin) ** 2).sum(axis=1))
    unit = np.sqrt(lengths[: len(points) - tail].mean())
    unit = unit if unit > 1e-3 else 1
    return Frame(widened(metric / unit), (origin / unit).astype(np.float32))


@kernel
def _placed(frame: Frame, codes: Floats) -> Floats:
    wide = np.empty((len(codes), frame.metric.shape[1]), np.float32)
    multiply(codes, frame.metric, wide)
    points = np.empty((len(codes), len(frame.origin)), np.float32)
    for row in range(len(codes)):
        for feature in range(len(frame.origin)):
            points[row, feature] = wide[row, feature] - frame.origin[feature]
    return points


@kernel
def _vote(
    frame: Frame,
    panel: Floats,
    vertices: int,
    tally: Tally,
    advisers: Advisers,
    trust: Trust,
    support: Ints,
    codes: Floats,
    contexts: Floats,
    first: int,
    step: int,
) -> tuple[Floats, Ints, Ints, Floats, Floats]:
    count, points = len(codes), _placed(frame, codes)
    near, distances = np.empty((count, VOTERS), np.int32), np.empty((count, VOTERS), np.float32)
    scan(points, panel, vertices, near, distances)
    weights = np.empty((count, VOTERS), np.float32)
    weigh(near, distances, weights)
    opinions = np.zeros((len(trust.weights), count, advisers.smooth.weights.shape[1]), np.float32)
    vote(tally, near, weights, opinions[0])
    advise(advisers, points, _placed(frame, contexts), first, step, opinions[1:])
    chances, best = np.empty((count, len(support)), np.float32), np.empty(count, np.int32)
    combine(trust, opinions, support, chances, best)
    return chances, best, near, distances, opinions


@kernel
def _learn(
    frame: Frame,
    advisers: Advisers,
    horizon: Horizon,
    past: Past,
    remembered: int,
    code: Floats,
    context: Floats,
    taught: int,
    time: int,
) -> Floats:
    point = _placed(frame, code)
    inform(
        advisers,
        point,
        _placed(frame, context),
        np.full(1, taught, np.int32),
        np.full(1, time, np.int64),
    )
    if remembered:
        contest(horizon, past.points, past.classes, remembered, point[0], taught)
    past.classes[remembered] = taught
    for feature in range(len(past.points)):
        past.points[feature, remembered] = point[0, feature]
    return point
