"""`SpineClassifier`: the labeler behind River's interface."""

from typing import Any

from river import base
from river.utils import dataframe

from kspine.model.labeler import DEFAULT, Labeler
from kspine.model.options import PredictorName


class SpineClassifier(base.Classifier):
    """A semi-supervised River classifier: it learns from points with and without labels.

    Call `learn_one(x)` for a point with no label. Scaling is built in. The parameters are those
    of `kspine.Labeler`, and the model underneath is the attribute `labeler`.

    Examples
    --------
    >>> from river import datasets, evaluate, metrics
    >>> stream = datasets.Bananas().take(500)
    >>> score = evaluate.progressive_val_score(stream, SpineClassifier(), metrics.Accuracy())
    >>> score.get() > 0.8
    True

    References
    ----------
    [^1]: Valko, Kveton, Huang and Ting, "Online semi-supervised learning on quantized graphs".
    [^2]: Herbster, Lever and Pontil, "Online prediction on large diameter graphs".
    """

    def __init__(
        self,
        predictor: PredictorName = DEFAULT.predictor,
        k: int = DEFAULT.k,
        growth: float = DEFAULT.growth,
        seed: int = DEFAULT.seed,
    ) -> None:
        self.predictor, self.k, self.growth, self.seed = predictor, k, growth, seed
        # Labels come with their points here, so the window is needed only for the context.
        self.labeler = Labeler(
            predictor=predictor, k=k, growth=growth, seed=seed or 0, window=4_096
        )
        self._seen = 0

    @property
    def _multiclass(self) -> bool:
        return True

    def learn_one(self, x: dict[Any, Any], y: Any = None) -> None:
        self.labeler.observe([self._seen], [x], None if y is None else [y])
        self._seen += 1

    def predict_one(self, x: dict[Any, Any], **kwargs: Any) -> Any:
        return self.labeler.predict([x]).labels[0]

    def predict_proba_one(self, x: dict[Any, Any], **kwargs: Any) -> dict[Any, float]:
        chances = self.labeler.predict_proba([x])[0].tolist()
        return dict(zip(self.labeler.classes, chances, strict=True))

    def learn_many(self, X: Any, y: Any = None) -> None:
        """Learn from a data frame. `y` may have gaps, or be left out."""
        self.labeler.observe(range(self._seen, self._seen + len(X)), X, y)
        self._seen += len(X)

    def predict_many(self, X: Any) -> Any:
        """A series of labels, of the same kind as the data frame `X`."""
        labels = self.labeler.predict(X).labels
        return dataframe.to_native_series(labels, name=None, like=dataframe.into_frame(X))

    def predict_proba_many(self, X: Any) -> Any:
        """A data frame like `X`, with a column of probabilities for each class."""
        chances, like = self.labeler.predict_proba(X), dataframe.into_frame(X)
        return dataframe.to_native_frame(chances, like=like, columns=self.labeler.classes)
