"""What can be set on a model."""

from typing import Literal, get_args

import msgspec

from kspine.errors import InputError
from kspine.quantize.doubling import check_settings

PredictorName = Literal["spines", "spine", "harmonic"]

MAX_K = 20_000  # every rebuild compares all pairs of centres
MAX_WINDOW = 100_000_000


class Options(msgspec.Struct, frozen=True):
    """The defaults serve every stream. docs/python.md says what each is for."""

    predictor: PredictorName = "spines"
    k: int = 400
    growth: float = 1.05
    window: int = 200_000
    min_confidence: float = 0.0
    seed: int = 0
    video: bool = False

    def __post_init__(self) -> None:
        check_settings(self.k, self.growth, most=MAX_K)
        if self.predictor not in get_args(PredictorName):
            names = ", ".join(get_args(PredictorName))
            raise InputError(f"predictor must be one of {names}, not {self.predictor!r}")
        if not isinstance(self.window, int) or not 1 <= self.window <= MAX_WINDOW:
            raise InputError(f"window must be from 1 to {MAX_WINDOW:,}, not {self.window!r}")
        if not isinstance(self.min_confidence, int | float) or not 0 <= self.min_confidence <= 1:
            raise InputError(f"min_confidence must be from 0 to 1, not {self.min_confidence!r}")
        if not isinstance(self.seed, int) or not 0 <= self.seed < 2**63:
            raise InputError(f"seed must be a whole number from 0 up, not {self.seed!r}")
