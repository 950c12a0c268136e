"""Load the model's kernels, or compile them, before anyone is waiting for an answer."""

import numpy as np
from msgspec.structs import asdict

from kspine import Labeler
from kspine.model.options import Options
from kspine.stream.monitor import Monitor

POINTS = 1_200  # enough for a refit, and for a measure of drift
WIDTHS = 4, 80  # rows that are coded as they are, and rows that are projected


def warm_up(options: Options) -> None:
    """Take throwaway models through all that a stream and its dashboard can ask of one."""
    for width in WIDTHS:
        model = Labeler(**asdict(options))
        rows = np.random.default_rng(0).normal(size=(POINTS, width))
        model.observe(range(POINTS), rows, [None if n % 20 else n % 3 for n in range(POINTS)])
        model.observe([0], rows[:1])
        model.teach([POINTS - 1, POINTS - 2, POINTS - 1], [0, 1, None], asked=True)
        Monitor().status("", model)
