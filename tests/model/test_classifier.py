import pandas as pd
import polars as pl
import pytest
from river import checks, datasets, evaluate, metrics, preprocessing

from kspine import SpineClassifier
from synthetic import blobs


@pytest.mark.parametrize(
    "check", list(checks.yield_checks(SpineClassifier())), ids=lambda c: c.__name__
)
def test_rivers_contract(check):
    check(SpineClassifier())


def test_in_a_pipeline_under_progressive_validation():
    model = preprocessing.StandardScaler() | SpineClassifier()
    score = evaluate.progressive_val_score(datasets.Phishing(), model, metrics.Accuracy(), delay=20)
    assert score.get() > 0.85


@pytest.mark.parametrize("library", [pd, pl])
def test_many_with_gaps_equals_one_by_one(library):
    X, truth = blobs(300, width=2)
    frame = library.DataFrame({"a": X[:, 0], "b": X[:, 1]})
    labels = ["xyz"[kind] if row % 15 == 0 else None for row, kind in enumerate(truth)]
    rows, one, many = [{"a": a, "b": b} for a, b in X], SpineClassifier(), SpineClassifier()
    assert one.predict_one(rows[0]) is None and one.predict_proba_one(rows[0]) == {}
    assert len(many.predict_many(frame)) == 300
    for row, label in zip(rows, labels, strict=True):
        one.learn_one(row, label) if label else one.learn_one(row)
    many.learn_many(frame, library.Series(labels))
    assert list(many.predict_many(frame)) == [one.predict_one(row) for row in rows]
    assert many.predict_proba_many(frame)["x"][0] == pytest.approx(
        one.predict_proba_one(rows[0])["x"]
    )
    assert many.labeler.counts.labels == 20
