"""`Labeler`: points and labels by id, on top of the engine."""

from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from kspine.errors import InputError
from kspine.jit import Bools, Doubles
from kspine.model import snapshot
from kspine.model.engine import CHECK, Answers
from kspine.model.inputs import checked_ids, checked_labels, checked_rows
from kspine.model.ledger import Counts, Fate, Ledger
from kspine.model.metrics import Metrics
from kspine.model.options import Options, PredictorName
from kspine.model.table import Id, Label
from kspine.model.window import Window

DEFAULT = Options()


class Predictions(NamedTuple):
    """One entry for each row."""

    labels: list[Label | None]  # as taught; None where there is no answer
    confidence: Doubles  # the estimated chance that the label is right
    novel: Bools  # whether the row is unlike anything seen so far


class Labeler:
    """Label every point of a stream from a handful of labels.

    Results depend only on the order of the events, never on how they were cut into calls. A call
    with bad input raises `InputError` and changes nothing.

    >>> model = Labeler()
    >>> model.observe(["a", "b"], [[0.0, 0.1], [5.0, 5.2]]).labels
    [None, None]
    >>> model.teach(["a", "b"], ["cat", "dog"])
    ['taught', 'taught']
    >>> model.observe(["c"], [[4.8, 5.0]]).labels
    ['dog']
    """

    def __init__(
        self,
        *,
        predictor: PredictorName = DEFAULT.predictor,
        k: int = DEFAULT.k,
        growth: float = DEFAULT.growth,
        window: int = DEFAULT.window,
        min_confidence: float = DEFAULT.min_confidence,
        seed: int = DEFAULT.seed,
    ) -> None:
        options = Options(
            predictor=predictor,
            k=k,
            growth=growth,
            window=window,
            min_confidence=min_confidence,
            seed=seed,
        )
        self._ledger = Ledger(options, Window(window))

    def observe(self, ids: Any, X: Any, labels: Any = None) -> Predictions:
        """Predict each row of `X`, then learn from it.

        With `labels`, each row's label (None for none) is taught before the next row is predicted.
        """
        ledger = self._ledger
        ids, keys = checked_ids(ids)
        rows, columns = checked_rows(X, ledger.columns)
        if len(ids) != len(rows):
            raise InputError(f"there are {len(ids)} ids but {len(rows)} rows")
        carried: dict[int, Label] = {}
        if labels is not None:
            given = checked_labels(labels, len(ids))
            carried = {row: label for row, label in enumerate(given) if label is not None}
            ledger.check_classes(carried.values())
        ledger.columns = columns
        return self._joined(ledger.observe(ids, keys, rows, carried))

    def predict(self, X: Any) -> Predictions:
        """Predict each row as if it came next, and change nothing."""
        return self._joined(self._answers(X))

    def predict_proba(self, X: Any) -> Doubles:
        """Each row's probability of each of `classes`. A row sums to 1, or to 0 with no answer."""
        parts = [answers.chances for answers in self._answers(X)]
        chances = np.zeros((sum(map(len, parts)), len(self.classes)))
        if parts:
            chances[:, : parts[0].shape[1]] = np.concatenate(parts)
        total = chances.sum(axis=1, keepdims=True)
        return np.divide(chances, total, out=chances, where=total > 0)  # type: ignore[no-any-return]

    def teach(
        self, ids: Any, labels: Any, *, asked: bool = False, features: Any = None
    ) -> list[Fate]:
        """Label points by id, with effect from the very next point. Returns what became of each.

        A second label corrects the first, and None withdraws it. A label for an id that has not
        come yet is "waiting" for it. One whose point has left the window is "late" and is not
        learnt, unless `features` has its row. Set `asked` for answers to `ask`.
        """
        ledger = self._ledger
        ids, keys = checked_ids(ids)
        labels = checked_labels(labels, len(ids))
        ledger.check_classes(labels)
        rows: Any = [None] * len(ids)
        if features is not None:
            rows, columns = checked_rows(features, ledger.columns)
            if len(ids) != len(rows):
                raise InputError(f"there are {len(ids)} ids but {len(rows)} rows of features")
            ledger.columns = columns
        return [
            ledger.teach(*event, bool(asked))
            for event in zip(ids, keys.tolist(), labels, rows, strict=True)
        ]

    def ask(self, n: int = 1) -> list[Id]:
        """The ids of up to `n` points whose labels would help most, the most helpful first.

        Predictions do not change. The points can be taught even after they leave the window.
        """
        if not isinstance(n, int | np.integer) or n < 0:
            raise InputError(f"n must be a whole number from 0 up, not {n!r}")
        return self._ledger.ask(int(n))

    @property
    def options(self) -> Options:
        return self._ledger.options

    @property
    def classes(self) -> list[Label]:
        """Every label taught so far, in order of first use."""
        return list(self._ledger.metrics.classes)

    @property
    def feature_names(self) -> list[str] | None:
        """The features' names, or None for a model that takes arrays."""
        names = self._ledger.columns.names
        return None if names is None else list(names)

    @property
    def width(self) -> int | None:
        """The number of features, or None before the first point."""
        return self._ledger.columns.width or None

    @property
    def counts(self) -> Counts:
        return self._ledger.tally()

    @property
    def metrics(self) -> Metrics:
        return self._ledger.metrics

    def state(self) -> snapshot.State:
        """A copy of the whole model as plain values, for `from_state`."""
        return snapshot.flatten(self._ledger)  # type: ignore[no-any-return]

    @classmethod
    def from_state(cls, state: snapshot.State) -> Self:
        model = cls()
        model._ledger = snapshot.restore(state, Ledger)
        return model

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model to one file. A crash or a full disk leaves the old file whole."""
        snapshot.write(Path(path), self.state())

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """The model that `save` wrote. It goes on exactly as the saved one would have."""
        return cls.from_state(snapshot.read(Path(path)))

    def _answers(self, X: Any) -> list[Answers]:
        rows, _ = checked_rows(X, self._ledger.columns)
        engine = self._ledger.engine
        if engine is None:
            count = len(rows)
            return [
                Answers(
                    np.full(count, -1, np.int32),
                    np.zeros(count),
                    np.ones(count, bool),
                    np.zeros((count, 0), np.float32),
                )
            ]
        return [
            engine.answer(rows[start : start + CHECK], learn=False)
            for start in range(0, len(rows), CHECK)
        ]

    def _joined(self, parts: list[Any]) -> Predictions:
        if not parts:
            return Predictions([], np.zeros(0), np.zeros(0, bool))
        classes, confidence, novel = (
            parts[0][:3]
            if len(parts) == 1
            else (np.concatenate([part[i] for part in parts]) for i in range(3))
        )
        names = [*self._ledger.metrics.classes, None]
        return Predictions([names[number] for number in classes.tolist()], confidence, novel)
