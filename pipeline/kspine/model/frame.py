"""The learnt metric as a change of coordinates."""

from typing import NamedTuple

import numpy as np

from kspine.jit import Doubles, Floats, kernel
from kspine.lanes import multiply, widened


class Frame(NamedTuple):
    """Codes times `metric`, less `origin`: a space where the typical point has length 1."""

    metric: Floats
    origin: Floats


def fit_frame(metric: Doubles, sample: Floats) -> Frame:
    """The frame of `metric` for the sample's points, but for the farthest twentieth."""
    points = placed(Frame(widened(metric), np.zeros(len(metric), np.float32)), sample)
    kept = len(points) - len(points) // 20
    points = points[np.argsort(np.einsum("ij,ij->i", sample, sample), kind="stable")[:kept]]
    origin = points.mean(axis=0)
    unit = np.sqrt(np.square(points - origin).sum() / kept)
    unit = unit if unit > 1e-3 else 1
    return Frame(widened(metric / unit), (origin / unit).astype(np.float32))


@kernel
def placed(frame: Frame, codes: Floats) -> Floats:
    wide = np.empty((len(codes), frame.metric.shape[1]), np.float32)
    multiply(codes, frame.metric, wide)
    points = np.empty((len(codes), len(frame.origin)), np.float32)
    for row in range(len(codes)):
        for feature in range(len(frame.origin)):
            points[row, feature] = wide[row, feature] - frame.origin[feature]
    return points
