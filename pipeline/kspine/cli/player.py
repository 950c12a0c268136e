"""What `kspine video` calls for `--ui` and `--faces`. Import it inside the command.

A `listener` is `ListenOptions.listener()`, made before any slow work.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from kspine import Labeler
from kspine.server.listener import Listener
from kspine.video.clip import Clip
from kspine.video.live import Live
from kspine.video.timeline import Follower, Timeline


def play_clip(clip: Clip, timeline: Timeline, listener: Listener) -> None:
    """Serve the player until Finish is pressed, or a signal comes. Write the outputs afterwards.

    `timeline` has been taught the labels file and `saved.load_labels(clip)`, and may have no label
    yet. Every change goes to `saved.save_labels` and to `timeline`.
    """
    raise NotImplementedError


@contextmanager
def play_live(
    live: Live, follower: Follower, listener: Listener, save: Callable[[], None]
) -> Iterator["LiveFrames"]:
    """Serve the player while the caller reads the source, and give what stands in for `follower`.

    Call its `step(frame: Frame, row) -> (label, confidence)` in place of the follower's, and stop
    when its `finished` is true. `save` stores `follower.model`; it is called after every label.
    """
    raise NotImplementedError


def label_faces(
    source: Clip | Live,
    model: Labeler | None,
    save: Callable[[Labeler], None],
    *,
    labels: Path | None = None,
    output: Path | None = None,
    segments: Path | None = None,
    render: Path | None = None,
    listener: Listener | None = None,
) -> None:
    """All of `--faces`: find them, read their labels, run the player if there is a `listener`,
    write the outputs (rows go to standard output by default), and print a summary.

    The caller has checked the paths. `model` is one carried over, and `save` stores the new one.
    Its features are `faces.FEATURES`, not those of whole frames.
    """
    raise NotImplementedError
