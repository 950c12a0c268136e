"""What `kspine video` calls for `--ui` and `--faces`. Import it inside the command.

A `listener` is `ListenOptions.listener()`, made before any slow work.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from kspine.cli.listening import wait_until
from kspine.cli.terminal import deferred_signals
from kspine.server.app import build, serving
from kspine.server.dashboard import static_files
from kspine.server.listener import Listener
from kspine.video.clip import Clip
from kspine.video.live import Live
from kspine.video.player import Player, Subject
from kspine.video.player_clips import ClipFrames
from kspine.video.player_live import LiveFrames
from kspine.video.player_routes import STATIC, Exports, router
from kspine.video.state import State
from kspine.video.work import LiveWork, Work


def play_clip(work: Work, listener: Listener) -> None:
    """Serve the player until Finish is pressed, or a signal comes. Write the outputs afterwards.

    It handles signals itself. `work` may have no label yet.
    """
    play(ClipFrames(work), listener, {})


@contextmanager
def play_live(
    work: LiveWork, listener: Listener, kept: bool = True
) -> Iterator[Callable[[], bool]]:
    """Serve the player around the caller's loop over `work.steps`.

    What it gives says whether Finish was pressed: make it part of `stopped`. `kept` is whether the
    state has a folder; if not, the page says that labels will not last.
    """
    subject = LiveFrames(work)
    with playing(subject, listener, {}, kept):
        yield lambda: subject.finished


def label_faces(
    source: Clip | Live,
    state: State,
    *,
    labels: Path | None = None,
    output: Path | None = None,
    segments: Path | None = None,
    render: Path | None = None,
    listener: Listener | None = None,
) -> None:
    """All of `--faces`: find them, read their labels, run the player if there is a `listener`,
    write the outputs (rows go to standard output by default), save the state, print a summary.

    The caller has checked the paths, and opened `state` with `carried(folder, faces.FEATURES)`.
    """
    raise NotImplementedError


def play(subject: Subject, listener: Listener, exports: Exports) -> None:
    with deferred_signals() as signals, playing(subject, listener, exports):
        wait_until(lambda: signals or subject.finished)


@contextmanager
def playing(
    subject: Subject, listener: Listener, exports: Exports, kept: bool = True
) -> Iterator[None]:
    own = router(Player(subject), exports, kept), static_files(STATIC, "/player/static")
    with serving(build(listener, *own, static_files()), listener):
        yield
