"""Small models that advise the spines: they see what a graph of neighbours cannot.

- `smooth` is a kernel regression on a few landmarks. It averages out wrong labels and overlap.
- `trend` is a linear model that forgets, on the point and on the mean of the points before it.
- `recent` is a vote of the latest labels, by nearness and by age.
- `last` is the very latest label, for as long as it is fresh.
"""

from typing import NamedTuple

import numpy as np

from kspine.algebra import inverse
from kspine.arrays import resized
from kspine.jit import Floats, Ints, Longs, kernel
from kspine.lanes import multiply, padded, product
from kspine.model.ridge import Ridge, fit

LANDMARKS = 64
# Points are scaled so that a typical one has length 1. In those units:
BANDWIDTH = 2.0  # the squared distance at which the kernel has fallen to a quarter
REACH = 3.0  # linear terms stop growing at this length, so that an outlier has no leverage
# Prior variances of the weights, with the noise in a label as the unit.
KERNEL_VARIANCE = 10.0
SLOPE_VARIANCE = 3.0
TREND_VARIANCE = 7.0
TREND_FADE = 0.002  # a label
TREND_REPLAY = 256  # labels that a rebuild replays into the trend
RECENT = 32  # labels in the recent vote
RECENT_FADE = 0.93  # a label
FRESHNESS = 16.0  # points after which the last label counts half


class Advisers(NamedTuple):
    """`anchors` has a column for each landmark, then one for each recent label, newest first.

    A column holds -2 times the coordinates, and `lengths` has their squared lengths.
    """

    anchors: Floats
    lengths: Floats
    recent: Ints  # the recent labels' classes, or -1
    latest: Longs  # the number of the newest labelled point
    smooth: Ridge
    trend: Ridge


def appoint(
    vertices: Floats,
    contexts: Floats,
    classes: Ints,
    numbers: Longs,
    columns: int,
    rng: np.random.Generator,
) -> Advisers:
    """Advisers that have learnt the last of the `vertices`, which have `classes`, oldest first."""
    points = vertices[-len(classes) :]
    # Labelled points make the best landmarks; any others make up the number.
    others = vertices[rng.integers(len(vertices), size=LANDMARKS)]
    landmarks = np.concatenate([points[rng.permutation(len(points))[:LANDMARKS]], others])[
        :LANDMARKS
    ]
    width = landmarks.shape[1]
    anchors = np.zeros((width, LANDMARKS + RECENT), np.float32)
    anchors[:, :LANDMARKS] = -2 * landmarks.T
    lengths = np.zeros(LANDMARKS + RECENT, np.float32)
    lengths[:LANDMARKS] = np.einsum("ij,ij->i", landmarks, landmarks)
    apart = (
        lengths[:LANDMARKS, None] + lengths[:LANDMARKS] + product(landmarks, anchors)[:, :LANDMARKS]
    )
    gram = (1 + apart.astype(float).clip(min=0) / BANDWIDTH) ** -2
    prior = np.eye(LANDMARKS + width + 1) * SLOPE_VARIANCE
    # This prior makes regression on the landmarks the Nyström form of kernel ridge regression.
    prior[:LANDMARKS, :LANDMARKS] = KERNEL_VARIANCE * inverse(gram + 1e-3 * np.eye(LANDMARKS))
    size = 2 * width + 1
    advisers = Advisers(
        anchors,
        lengths,
        np.full(RECENT, -1, np.int32),
        np.zeros(1, np.int64),
        Ridge(np.zeros((len(prior), padded(columns)), np.float32), prior, 0.0, 0.0),
        Ridge(
            np.zeros((size, padded(columns)), np.float32),
            np.eye(size) * TREND_VARIANCE,
            TREND_FADE,
            TREND_VARIANCE,
        ),
    )
    inform(advisers, points, contexts, classes, numbers)
    return advisers


def with_classes(advisers: Advisers, classes: int) -> Advisers:
    """The same advisers, with a column of weights for each of `classes`."""
    smooth, trend = (
        ridge._replace(weights=resized(ridge.weights, len(ridge.weights), padded(classes)))
        for ridge in (advisers.smooth, advisers.trend)
    )
    return advisers._replace(smooth=smooth, trend=trend)


@kernel
def _describe(
    advisers: Advisers, points: Floats, contexts: Floats
) -> tuple[Floats, Floats, Floats]:
    """The features of the smooth model and of the trend, and squared distances to the anchors."""
    count, width = len(points), len(advisers.anchors)
    smooth = np.empty((count, LANDMARKS + width + 1), np.float32)
    trend = np.empty((count, 2 * width + 1), np.float32)
    apart = np.empty((count, LANDMARKS + RECENT), np.float32)
    multiply(points, advisers.anchors, apart)
    for row in range(count):
        length = np.float32(0)
        for feature in range(width):
            length += points[row, feature] * points[row, feature]
        for anchor in range(LANDMARKS + RECENT):
            squared = apart[row, anchor] + advisers.lengths[anchor] + length
            apart[row, anchor] = max(squared, np.float32(1e-6))
        for anchor in range(LANDMARKS):
            near = np.float32(BANDWIDTH) / (np.float32(BANDWIDTH) + apart[row, anchor])
            smooth[row, anchor] = near * near
        shrink = np.float32(REACH / max(np.sqrt(length), REACH))
        for feature in range(width):
            smooth[row, LANDMARKS + feature] = points[row, feature] * shrink
        for feature in range(width):
            trend[row, feature] = points[row, feature] * shrink
        for feature in range(width):
            trend[row, width + feature] = contexts[row, feature]
        smooth[row, LANDMARKS + width], trend[row, 2 * width] = 0.5, 1
    return smooth, trend, apart


@kernel
def inform(
    advisers: Advisers, points: Floats, contexts: Floats, classes: Ints, numbers: Longs
) -> None:
    """Teach the advisers these labelled points, oldest first."""
    smooth, trend, _ = _describe(advisers, points, contexts)
    fit(advisers.smooth, smooth, classes)
    fit(advisers.trend, trend[-TREND_REPLAY:], classes[-TREND_REPLAY:])
    anchors, lengths, recent = advisers.anchors, advisers.lengths, advisers.recent
    for row in range(max(len(points) - RECENT, 0), len(points)):
        for age in range(RECENT - 1, 0, -1):
            recent[age], lengths[LANDMARKS + age] = recent[age - 1], lengths[LANDMARKS + age - 1]
        recent[0], lengths[LANDMARKS], advisers.latest[0] = classes[row], 0, numbers[row]
        for feature in range(len(anchors)):
            for age in range(RECENT - 1, 0, -1):
                anchors[feature, LANDMARKS + age] = anchors[feature, LANDMARKS + age - 1]
            anchors[feature, LANDMARKS] = -2 * points[row, feature]
            lengths[LANDMARKS] += points[row, feature] * points[row, feature]


@kernel
def advise(
    advisers: Advisers, points: Floats, contexts: Floats, first: int, step: int, opinions: Floats
) -> None:
    """Add each adviser's score for each class to `opinions[adviser, point, class]`, from zeros.

    The points are numbered from `first`, by `step`.
    """
    smooth, trend, apart = _describe(advisers, points, contexts)
    multiply(smooth, advisers.smooth.weights, opinions[0])
    multiply(trend, advisers.trend.weights, opinions[1])
    recent, ages, weights = (
        advisers.recent,
        np.empty(RECENT, np.float32),
        np.empty(RECENT, np.float32),
    )
    known, fading = 0, 1.0
    for age in range(RECENT):
        known += recent[age] >= 0
        ages[age], fading = fading, fading * RECENT_FADE
    for row in range(len(points) if known else 0):
        for age in range(RECENT):
            weights[age] = ages[age] / (apart[row, LANDMARKS + age] * apart[row, LANDMARKS + age])
        total = np.float32(1e-30)
        for age in range(known):
            total += weights[age]
        unit = np.float32(1) / total
        for age in range(known):
            opinions[2, row, np.uint32(recent[age])] += weights[age] * unit
        since = abs(first + row * step - advisers.latest[0])
        opinions[3, row, recent[0]] = FRESHNESS / (FRESHNESS + since)
