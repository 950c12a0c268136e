"""The model on numbers alone: rows in, class numbers out. It decides when to refit and rebuild.

Everything here is a function of the order of events. Work is scheduled by counting points and
labels, and `room` tells the caller where a batch must be cut so that none is skipped.
"""

from typing import NamedTuple

import msgspec
import numpy as np

from kspine.graph.neighbours import nearest
from kspine.jit import Bools, Doubles, Floats, Ints, kernel
from kspine.model import sample as sampling
from kspine.model.archive import Archive
from kspine.model.cells import CELL, Cells, cells_from, count_points, roomy
from kspine.model.ensemble import Ensemble
from kspine.model.memory import Memory, Point
from kspine.model.options import Options
from kspine.model.predictor import Ground, no_ballot
from kspine.model.questions import choose
from kspine.model.window import Window
from kspine.model.space import Space, decoded, encode, encoded, fit_space

RARE = 0.5
CHECK = 256  # points between looks at whether a refit or a rebuild is due
# An epoch lasts as long as the stream before it, and at most this many points. A cell that has
# had no point for that long is left behind, which lets R shrink again.
LONGEST_EPOCH = 32_768
SHORTEST_EPOCH = 2_048  # but for the first few, since each keeps a space in memory
# A rebuild is due when the labels have grown by this share, or this share of the cells is new.
MORE_LABELS, MORE_CELLS = 0.8, 0.25
# Rebuilds are paid for from a credit that events earn, which bounds their cost per event while a
# burst of change can still be followed closely. A rebuild costs 1 for each vertex.
POINT_EARNS, LABEL_EARNS, MOST_CREDIT = 0.25, 8.0, 16_000.0

CONTEXT = 48  # a point's context is the fading mean of about this many points, up to itself
CONTEXT_STEP = 8  # points that share one stored context
NOVELTY = 1.5  # times the distance within which nearly every centre has another


class Answers(NamedTuple):
    classes: Ints
    confidence: Doubles
    novel: Bools
    chances: Floats


class Engine(msgspec.Struct):
    options: Options
    spaces: dict[int, Space]  # by epoch
    epoch: int
    cells: Cells
    sample: sampling.Sample
    memory: Memory
    codes: Archive
    contexts: Archive
    context: Floats
    predictor: Ensemble | None = None
    points: int = 0
    class_count: int = 0
    stale: bool = False  # a label was changed or dropped: rebuild before the next use
    credit: float = MOST_CREDIT
    fitted_at: int = 0
    labels_at_build: int = 0
    opened: int = 0  # cells since the last rebuild
    strange: int = 0  # novel points since the last refit
    usual_loss: float = 0.0  # what a code may leave out before that counts as distance
    usual_gap: float = 0.0  # the squared distance from the centres beyond which a point is novel

    @classmethod
    def start(cls, options: Options, row: Doubles) -> "Engine":
        """An engine that has seen nothing, in a space fitted to the first row that it will see."""
        space = fit_space(row)
        none = np.zeros((0, space.dimensions), np.float32)
        return cls(
            options,
            spaces={0: space},
            epoch=0,
            cells=cells_from(options.k, options.growth, none, np.zeros(0, CELL)),
            sample=sampling.Sample(),
            memory=Memory(),
            codes=Archive(options.window),
            contexts=Archive(options.window // CONTEXT_STEP + 2),
            context=np.zeros(space.dimensions, np.float32),
        )

    @property
    def space(self) -> Space:
        return self.spaces[self.epoch]

    def room(self) -> int:
        """How many points `observe` can take in one call."""
        points, window = self.points, self.options.window
        due = 1 << points.bit_length() if points < CHECK else (points // CHECK + 1) * CHECK
        span = self.contexts.capacity * CONTEXT_STEP
        return min(due - points, window - points % window, span - points % span)

    def answer(self, rows: Doubles, *, learn: bool) -> Answers:
        """Label each row and, with `learn`, count it into the stream."""
        predictor, first = self.ready(), self.points
        codes, contexts, far = _prepare(
            self.space, rows, self.context, first, self.usual_loss, learn
        )
        if learn:
            self.cells = roomy(self.cells, len(rows))
        ballot = (
            predictor.vote(codes, contexts, first, int(learn))
            if predictor
            else no_ballot(len(rows))
        )
        opened = count_points(self.cells, codes, first, ballot.near, ballot.cell_of, learn, far)
        confidence, novel, strange = _temper(
            ballot.best, ballot.chances, far, self.usual_gap, ballot.support
        )
        if learn:
            self.sample.add(rows, first)
            self.codes.write(first, codes, self.epoch)
            ends = np.append(np.arange(~first % CONTEXT_STEP, len(rows) - 1, CONTEXT_STEP), -1)
            self.contexts.write(first // CONTEXT_STEP, contexts[ends], self.epoch)
            self.points += len(rows)
            self.opened += opened
            self.strange += strange
            self.credit = min(self.credit + POINT_EARNS * len(rows), MOST_CREDIT)
            if self.points % CHECK == 0 or self.points.bit_count() == 1:
                self._check(rows.shape[1])
        return Answers(ballot.best, confidence, novel, ballot.chances)

    def recall(self, number: int) -> Doubles:
        """The raw row of a point in the window: exact while the sample has it."""
        row = self.sample.find(number)
        return self.codes.read(number, self.spaces) if row is None else row

    def teach(self, point: Point, taught: int, asked: bool) -> None:
        predictor = self.ready()
        code = context = encoded(self.space, point.row[None])[0]
        if point.number == self.points - 1:
            context = self.context[None]
        elif point.number >= max(self.points - self.options.window, 0):
            row = self.contexts.read(point.number // CONTEXT_STEP, self.spaces)
            context = encoded(self.space, row[None])[0]
        self.class_count = max(self.class_count, taught + 1)
        self.memory.add(point, taught, asked, code[0], context[0])
        if predictor is None:
            self.stale = True
            return
        predictor.learn(code, context, taught, point.number, self.memory.size - 1)
        self.credit = min(self.credit + LABEL_EARNS, MOST_CREDIT)
        grown = predictor.labels >= (1 + MORE_LABELS) * self.labels_at_build
        if self.memory.trim(self.class_count) or predictor.full:
            self._rebuild()
        elif (grown or predictor.outdated) and self._pay():
            if self.fitted_at < self.points <= sampling.SIZE:
                self._refit()
            self._rebuild()

    def questions(self, window: Window, count: int) -> list[int]:
        """The numbers of the points to ask about: from the sample, or the latest of a small cell."""
        predictor, sample, memory = self.ready(), self.sample, self.memory
        codes, numbers = (
            encoded(self.space, sample.rows[: sample.size])[0],
            sample.numbers[: sample.size],
        )
        weights = np.ones(len(codes))
        if (
            self.points > sample.size
        ):  # a rare class may have no point in the sample, but it has a cell
            means, facts = self.cells.means[: self.cells.size], self.cells.facts[: self.cells.size]
            unseen = np.setdiff1d(np.arange(len(means)), nearest(codes, means, 1)[0])
            codes, numbers = (
                np.concatenate([codes, means[unseen]]),
                np.append(numbers, facts["last"][unseen]),
            )
            weights = np.append(
                weights, RARE * facts["mass"][unseen] * sample.size / facts["mass"].sum()
            )
        labelled, doubts = memory.codes[:0], np.ones(len(codes))
        if predictor:
            ballot = predictor.vote(codes, np.tile(self.context, (len(codes), 1)), self.points, 0)
            doubts = 1 - ballot.chances.max(axis=1).astype(float)
            codes, labelled = (
                predictor.place(codes),
                predictor.place(memory.codes[predictor.counting]),
            )
        free = window.open(numbers)
        free &= np.isin(np.arange(len(numbers)), np.unique(numbers, return_index=True)[1])
        ages = self.points - 1 - numbers
        return numbers[choose(codes, weights, doubts, ages, free, labelled, count)].tolist()

    def correct(self, slot: int, taught: int, asked: bool) -> None:
        self.memory.facts["taught"][slot], self.memory.facts["asked"][slot] = taught, asked
        self.class_count, self.stale = max(self.class_count, taught + 1), True

    def withdraw(self, slot: int) -> None:
        self.memory.remove(slot)
        self.stale = True

    def ready(self) -> Ensemble | None:
        """The predictor, once there is a label. A rebuild depends on nothing but the state, so when it is done is unseen."""
        if self.stale:
            self._rebuild()
        return self.predictor

    def _pay(self) -> bool:
        cost = self.predictor.vertices if self.predictor else self.cells.size
        if self.credit < min(cost, MOST_CREDIT):
            return False
        self.credit -= cost
        return True

    def _check(self, width: int) -> None:
        age = self.points - self.fitted_at
        unfit = (
            self.strange > CHECK // 8
            or not np.isnan(self.sample.rows[:, len(self.space.centre) :]).all()
        )
        if age >= min(self.fitted_at, LONGEST_EPOCH) or (
            unfit and age >= min(self.points // 8, SHORTEST_EPOCH)
        ):
            self._refit()
            self._rebuild()
        elif self.opened > MORE_CELLS * self.cells.size and self._pay():
            self._rebuild()

    def _refit(self) -> None:
        """Start an epoch: fit a space to the sample, and carry everything over into it."""
        old, sample, memory = self.space, self.sample, self.memory
        rows, numbers = sample.rows[: sample.size], sample.numbers[: sample.size]
        space = fit_space(rows)
        self.epoch += 1
        self.spaces[self.epoch] = space
        codes, lost = encoded(space, rows)

        def carried(codes: Floats) -> Floats:
            return encoded(space, decoded(old, codes))[0]

        if self.points <= sampling.SIZE:
            seeds, facts = codes, np.zeros(len(codes), CELL)
            facts["mass"], facts["last"] = 1, numbers
        else:
            facts = self.cells.facts[: self.cells.size]
            alive = facts["last"] >= self.points - LONGEST_EPOCH
            seeds, facts = carried(self.cells.means[: len(facts)][alive]), facts[alive]
            facts["mass"] *= 0.5 ** ((self.points - self.fitted_at) / LONGEST_EPOCH)
        self.cells = cells_from(self.options.k, self.options.growth, seeds, facts)
        self.context = carried(self.context[None])[0]
        if memory.size:
            memory.codes, memory.contexts = encoded(space, memory.rows)[0], carried(memory.contexts)
        held = numbers >= self.points - self.options.window
        self.codes.rewrite(numbers[held], codes[held], self.epoch)
        used = {self.epoch, *np.unique(self.contexts.epochs).tolist()}
        self.spaces = {e: s for e, s in self.spaces.items() if e >= min(used)}
        self.usual_loss = 2 * _nearly_all(lost[np.isfinite(lost)])
        self.fitted_at, self.strange = self.points, 0

    def ground(self) -> Ground:
        sample, memory, cells = self.sample, self.memory, self.cells
        codes = encoded(self.space, sample.rows[: sample.size])[0]
        distinct = np.sort(np.unique(codes.view(f"V{codes.shape[1] * 4}"), return_index=True)[1])
        slots = memory.in_order()
        facts, width = memory.facts[slots], self.space.dimensions
        return Ground(
            cells=cells,
            sample=codes[distinct],
            sample_numbers=sample.numbers[distinct],
            labelled=memory.codes[slots].reshape(-1, width),
            contexts=memory.contexts[slots].reshape(-1, width),
            classes=facts["taught"].copy(),
            times=facts["number"].copy(),
            slots=slots,
            class_count=self.class_count,
            rng=np.random.default_rng([self.options.seed, self.points, memory.size]),
        )

    def _rebuild(self) -> None:
        self.predictor = Ensemble.build(self.ground(), self.predictor) if self.memory.size else None
        self.labels_at_build = self.predictor.labels if self.predictor else 0
        centres = np.ascontiguousarray(self.cells.centres.points[:, : self.cells.size].T)
        self.usual_gap = NOVELTY**2 * _nearly_all(nearest(centres, centres, 2)[1][:, -1])
        self.opened, self.stale = 0, False


def _nearly_all(values: Floats) -> float:
    """The value that 95% of these stay under."""
    return (
        float(np.sort(values)[len(values) * 19 // 20 - (len(values) > 2)]) if len(values) else 0.0
    )


@kernel
def _prepare(
    space: Space, rows: Doubles, context: Floats, first: int, usual_loss: float, learn: bool
) -> tuple[Floats, Floats, Floats]:
    """The rows' codes and contexts, and their squared distance from what the codes can say."""
    codes, far = np.empty((len(rows), len(context)), np.float32), np.empty(len(rows), np.float32)
    encode(space, rows, codes, far)
    contexts, bound = np.empty_like(codes), np.float32(np.sqrt(len(space.centre)))
    for row in range(len(rows)):
        far[row] = max(far[row] - usual_loss, 0)
        share = np.float32(1 / min(first + row * learn + 1, CONTEXT))
        for feature in range(len(context)):
            value = min(max(codes[row, feature], -bound), bound)  # an outlier must not linger
            contexts[row, feature] = context[feature] + share * (value - context[feature])
        if learn:
            for feature in range(len(context)):
                context[feature] = contexts[row, feature]
    return codes, contexts, far


@kernel
def _temper(
    best: Ints, chances: Floats, far: Floats, usual_gap: float, support: Ints
) -> tuple[Doubles, Bools, int]:
    """Confidence and novelty, and how many are novel.

    Confidence is the best class's chance, less the chance that the class has no label yet. That is
    high while many classes have only one (the Good-Turing estimate), and for a novel point.
    """
    labels, lonely = 0, 0
    for count in support:
        labels, lonely = labels + count, lonely + (count == 1)
    known = labels / (labels + 1 + lonely / 2)
    confidence, novel, strange = np.zeros(len(best)), np.empty(len(best), np.bool_), 0
    for row in range(len(best)):
        novel[row] = far[row] > usual_gap
        strange += novel[row]
        if best[row] >= 0:
            confidence[row] = chances[row, best[row]] * known
            if novel[row]:
                confidence[row] *= min(usual_gap / far[row], 0.5)
    return confidence, novel, strange
