"""Label frames from their features: a finished clip both ways, or a live one as it plays."""

from collections.abc import Mapping

import numpy as np

from kspine import Labeler
from kspine.jit import Doubles, Floats
from kspine.model.table import Label


def frame_id(clip: str, frame: int) -> str:
    return f"{clip}:{frame}"


class Timeline:
    """A finished clip. `model` is one carried over from other clips, and learns this one too."""

    def __init__(self, features: Floats, clip: str, model: Labeler | None = None) -> None:
        self.model, self._features, self._clip = model or Labeler(), features, clip
        self.given: dict[int, Label] = {}
        self.model.observe([frame_id(clip, frame) for frame in range(len(features))], features)

    def teach(self, labels: Mapping[int, Label | None]) -> None:
        """Set the labels of some frames. None withdraws one."""
        self.model.teach([frame_id(self._clip, frame) for frame in labels], list(labels.values()))
        for frame, label in labels.items():
            if label is None:
                self.given.pop(frame, None)
            else:
                self.given[frame] = label

    def result(self) -> tuple[list[Label | None], Doubles]:
        """Each frame's label, and the chance that it is right."""
        labels, confidence, _ = self.model.predict(self._features, timeless=True)
        for frame, label in self.given.items():
            labels[frame], confidence[frame] = label, 1
        return labels, confidence

    def ask(self, count: int = 1) -> list[int]:
        """The frames whose labels would help most, the most helpful first."""
        parts = (str(name).rpartition(":") for name in self.model.ask(count, timeless=True))
        return [int(frame) for clip, _, frame in parts if clip == self._clip]


class Follower:
    """A live source. Frames may be skipped, but come in order."""

    def __init__(self, model: Labeler | None, clip: str) -> None:
        self.model, self._clip = model or Labeler(), clip

    def step(self, frame: int, features: Floats) -> tuple[Label | None, float]:
        """Label the next frame, and learn from it."""
        out = self.model.observe([frame_id(self._clip, frame)], features[np.newaxis])
        return out.labels[0], float(out.confidence[0])

    def teach(self, frame: int, label: Label | None) -> None:
        self.model.teach([frame_id(self._clip, frame)], [label])
