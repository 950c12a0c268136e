"""The built-in frame features: colours, layout and edges of a thumbnail. Nothing to download."""

import numpy as np
from numpy.typing import NDArray

from kspine.jit import Floats

WIDTH, HEIGHT = 64, 48
VERSION = 0  # of the features, for caches and stored models


def describe(pictures: NDArray[np.uint8]) -> Floats:
    """A row of features for each RGB picture of HEIGHT by WIDTH."""
    blocks = pictures.reshape(len(pictures), 6, 8, 8, 8, 3).mean(axis=(2, 4), dtype=np.float32)
    rows: Floats = blocks.reshape(len(pictures), 144) / np.float32(255)
    return rows
