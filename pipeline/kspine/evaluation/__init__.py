"""How well kspine would label a stream, measured on one whose labels are all known.

>>> import numpy as np
>>> y = np.arange(600) % 3
>>> X = np.random.default_rng(0).normal(size=(600, 2)) + 30 * y[:, None]
>>> result = evaluate(X, y, Protocol(rate=0.1, seeds=2))
>>> result.kspine.accuracy > 0.8 > result.baselines["majority"].accuracy
True
"""

from kspine.evaluation.compare import budget_curve, evaluate
from kspine.evaluation.protocol import Protocol
from kspine.evaluation.results import Evaluation, Score

__all__ = ["Evaluation", "Protocol", "Score", "budget_curve", "evaluate"]
