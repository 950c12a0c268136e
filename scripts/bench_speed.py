"""Events per CPU-second of `Labeler`, Vowpal Wabbit and River's KNN, in one run on one core.

Each predicts every point and learns from the 1% that have labels. Each gets its input ready
made: arrays, lines of text or dicts. `Labeler` is called once for each run of points up to a
label and once for the label. The streams are 30 overlapping Gaussian groups in 10 classes, or
the NAME.npz files (X and y) of a folder, drawn with replacement.
"""

import argparse
import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np
import vowpalwabbit
from river.neighbors import KNNClassifier

from kspine import Labeler

POINTS, RATE, REPEATS = 100_000, 0.01, 3
KNN_STEP = 50  # the KNN is too slow to predict every point: it is timed on one in this many


class Stream(NamedTuple):
    X: np.ndarray
    classes: list[int]
    labelled: list[int]


def streams(folder: Path | None) -> Iterator[tuple[str, Stream]]:
    rng = np.random.default_rng(0)
    labelled = np.flatnonzero(rng.random(POINTS) < RATE).tolist()
    for path in sorted(folder.glob("*.npz")) if folder else ():
        with np.load(path) as stored:
            rows = rng.integers(len(stored["y"]), size=POINTS)
            rows = np.sort(rows) if stored.get("in_time_order") else rows
            classes = np.unique(stored["y"], return_inverse=True)[1][rows].tolist()
            yield path.stem, Stream(stored["X"][rows].astype(np.float32), classes, labelled)
    for width in () if folder else (16, 64, 384):
        groups = rng.integers(30, size=POINTS)
        X = rng.normal(size=(30, width))[groups] * 4 / width**0.5 + rng.normal(size=(POINTS, width))
        yield "Gaussian", Stream(X.astype(np.float32), (groups % 10).tolist(), labelled)


def seconds(work: Callable[..., object], *arguments: object) -> float:
    start = time.process_time()
    work(*arguments)
    return time.process_time() - start


def kspine(stream: Stream) -> Callable[[], float]:
    ids = list(range(POINTS))

    def play() -> None:
        model, start = Labeler(), 0
        for row in stream.labelled:
            model.observe(ids[start : row + 1], stream.X[start : row + 1])
            model.teach([row], [stream.classes[row]])
            start = row + 1
        model.observe(ids[start:], stream.X[start:])

    play()  # loads the compiled kernels
    return lambda: seconds(play)


def vowpal_wabbit(stream: Stream) -> Callable[[], float]:
    form = "| " + " ".join(f"f{column}:%.5g" for column in range(stream.X.shape[1]))
    lines, labelled = [form % tuple(row.tolist()) for row in stream.X], set(stream.labelled)

    def play() -> None:
        model = vowpalwabbit.Workspace(f"--oaa {max(stream.classes) + 1} --quiet")
        for row, line in enumerate(lines):
            model.predict(line)
            if row in labelled:
                model.learn(f"{stream.classes[row] + 1} {line}")

    return lambda: seconds(play)


def river_knn(stream: Stream) -> float:
    model, labelled, total = KNNClassifier(), set(stream.labelled), 0.0
    for row in sorted(labelled.union(range(0, POINTS, KNN_STEP))):
        point = dict(enumerate(stream.X[row].tolist()))
        if row % KNN_STEP == 0:
            total += KNN_STEP * seconds(model.predict_one, point)
        if row in labelled:
            total += seconds(model.learn_one, point, stream.classes[row])
    return total


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path)
    folder = parser.parse_args().folder
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    print("| Stream | Features | kspine | Vowpal Wabbit | Ratio | River KNN | Ratio |")
    print("|---|---|---|---|---|---|---|")
    for name, stream in streams(folder):
        rivals = kspine(stream), vowpal_wabbit(stream)
        rounds = [[rival() for rival in rivals] for _ in range(REPEATS)]
        ours, theirs = (POINTS / median(times) for times in zip(*rounds, strict=True))
        knn = POINTS / river_knn(stream)
        print(
            f"| {name} | {stream.X.shape[1]} | {ours:,.0f} | {theirs:,.0f} | {ours / theirs:.1f} "
            f"| {knn:,.0f} | {ours / knn:.0f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
