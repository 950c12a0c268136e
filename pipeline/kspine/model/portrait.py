"""A read-only view of a model, for showing it: a map of its centres, its questions, its drift."""

from copy import copy
from functools import cached_property
from typing import NamedTuple

import numpy as np

from kspine.graph.neighbours import nearest, neighbour_graph
from kspine.graph.trees import draw_spines
from kspine.jit import Doubles, Floats, Ints, Longs
from kspine.model import layout
from kspine.model.engine import Engine
from kspine.model.explain import Evidence, explain
from kspine.model.ledger import Ledger
from kspine.model.predictor import NO_TIME, no_ballot
from kspine.model.questions import questions
from kspine.model.space import Space, encoded, recoded
from kspine.model.table import Id, Label

MOST_CENTRES = 600  # on a map, the heaviest first: a layout compares all pairs
DEGREE = 10
SHARPEST = 8  # a power of the weights, so that much the same tree is drawn each time
REGROWN = 1.5  # a map with this many times the centres that it was gathered for is gathered again
LATEST, FELLOWS = 128, 3  # drift: sample points that count as recent, and neighbours of each
BLUR = 0.003  # of a feature's range; or else equal points would all have the same few neighbours


class Atlas(NamedTuple):
    """Centres on a plane, in the order of one spine through them."""

    positions: Floats
    sizes: Doubles  # multiplicities, with those of earlier epochs counting for less
    classes: Ints  # -1 for no answer
    confidence: Floats
    taught: Longs  # the labelled points that are nearest to each
    codes: Floats
    space: Space
    gathered: int  # the number of centres when the layout last started afresh


class Doubt(NamedTuple):
    """A point worth labelling, and what the model makes of it now."""

    id: Id
    row: Doubles
    label: Label | None
    confidence: float
    evidence: list[Evidence]
    centre: int  # its place in the atlas


class Portrait:
    """Good until the model's next event. Nothing here changes a byte of the model's state."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    @property
    def centres(self) -> int:
        return self._ledger.engine.cells.size if self._ledger.engine else 0

    @property
    def answers(self) -> int:
        """How many of the labels in memory answered a question."""
        memory = self._ledger.engine.memory if self._ledger.engine else None
        return int(memory.facts["asked"][: memory.size].sum()) if memory else 0

    def support(self) -> Longs:
        """How many labelled points of each class the model holds."""
        engine = self._ledger.engine
        taught = engine.memory.facts["taught"][: engine.memory.size] if engine else np.zeros(0, int)
        return np.bincount(taught, minlength=len(self._ledger.metrics.classes))

    def drift(self) -> float | None:
        """How far the latest points keep to themselves, by Schilling's nearest-neighbour test.

        It is 0 if they mix with the earlier points of the sample, and 1 if they lie apart.
        """
        engine = self._ledger.engine
        if engine is None or engine.history.points < 3 * LATEST:
            return None
        rows, numbers = engine.history.sample()
        codes = encoded(engine.history.space, rows)[0]
        codes += BLUR * np.random.default_rng(0).standard_normal(codes.shape, np.float32)
        recent = numbers >= np.sort(numbers)[-LATEST]
        found = nearest(codes[recent], codes, FELLOWS + 1)[0]
        others = found[found != np.flatnonzero(recent)[:, None]]
        chance = recent.mean()
        return max(float((recent[others].mean() - chance) / (1 - chance)), 0.0)

    def atlas(self, before: Atlas | None = None) -> Atlas | None:
        """The map. Each centre starts where the nearest one of `before` lay, so it holds still."""
        if (engine := self._engine) is None:
            return None
        cells, memory, space = engine.cells, engine.memory, engine.history.space
        masses, predictor = cells.facts["mass"][: cells.size], engine.predictor
        shown = np.sort(np.argsort(-masses, kind="stable")[:MOST_CENTRES])
        codes = cells.means[shown]
        points = predictor.place(codes) if predictor else codes
        edges = neighbour_graph(points, DEGREE)[0]
        if before is None or len(codes) > REGROWN * before.gathered:
            start, gathered = layout.first_layout(points), len(codes)
            positions = layout.relaxed(start, edges, layout.GATHER, layout.SETTLE)
        else:
            old, gathered = recoded(before.space, space, before.codes), before.gathered
            start = before.positions[nearest(codes, old, 1)[0][:, 0]]
            positions = layout.relaxed(start, edges, layout.FOLLOW)
        sharpened = edges._replace(weights=edges.weights**SHARPEST)
        order = draw_spines(sharpened, 1, np.random.default_rng(0)).order[0]
        codes, ballot, homes = codes[order], no_ballot(len(codes)), np.zeros(0, np.int32)
        if predictor:
            contexts = np.repeat(engine.context, len(codes), axis=0)
            ballot = predictor.vote(codes, contexts, NO_TIME, False)
            homes = nearest(memory.codes[: memory.size], codes, 1)[0][:, 0]
        return Atlas(
            positions[order],
            masses[shown[order]],
            ballot.best,
            ballot.chances.max(axis=1, initial=0),
            np.bincount(homes, minlength=len(codes)),
            codes,
            space,
            gathered,
        )

    def doubts(self, count: int, evidence: int, atlas: Atlas) -> list[Doubt]:
        """What `ask` would ask, but with nothing pinned: an answer should bring the `row` along."""
        ledger, engine = self._ledger, self._engine
        if engine is None:
            return []
        classes, found = ledger.metrics.classes, []
        for number in questions(engine, ledger.window, count, False).tolist():
            point = ledger.point(engine, number)
            answer = engine.answer(point.row, learn=False, timeless=True)
            best, code = answer.classes[0], encoded(atlas.space, point.row)[0]
            found.append(
                Doubt(
                    point.id,
                    point.row[0].copy(),
                    classes[best] if best >= 0 else None,
                    float(answer.confidence[0]),
                    explain(engine, classes, point.row, evidence, glance=True),
                    int(nearest(code, atlas.codes, 1)[0][0, 0]),
                )
            )
        return found

    @cached_property
    def _engine(self) -> Engine | None:
        """A stand-in that shares the engine's arrays, and takes any rebuild that is due instead."""
        if self._ledger.engine is None:
            return None
        engine = copy(self._ledger.engine)
        engine.schedule, engine.predictor = copy(engine.schedule), copy(engine.predictor)
        engine.ready()
        return engine
