"""What `kspine video` calls for `--ui`. Import it inside the command.

A `listener` is `ListenOptions.listener()`, made before any slow work.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from kspine.cli.listening import wait_until
from kspine.cli.terminal import deferred_signals
from kspine.cli.video.tables import Cell, frames_table, write_table
from kspine.server.app import build, serving
from kspine.server.dashboard import static_files
from kspine.server.listener import Listener
from kspine.video.player.clips import ClipFrames
from kspine.video.player.live import LiveFrames
from kspine.video.player.routes import STATIC, Exports, router
from kspine.video.player.session import Player, Subject
from kspine.video.segments import Row, Segment
from kspine.video.work import LiveWork, Work


def play_clip(work: Work, listener: Listener) -> None:
    """Serve the player until Finish is pressed, or a signal comes. Write the outputs afterwards.

    It handles signals itself. `work` may have no label yet.
    """
    exports = {
        "segments": lambda: as_csv(Segment._fields, work.segments()),
        "frames": lambda: as_csv(*frames_table(work.clip, Row._fields, work.rows())),
    }
    play(ClipFrames(work), listener, exports)


@contextmanager
def play_live(work: LiveWork, listener: Listener) -> Iterator[Callable[[], bool]]:
    """Serve the player around the caller's loop over `work.steps`.

    What it gives says whether Finish was pressed: make it part of `stopped`.
    """
    subject = LiveFrames(work)
    with playing(subject, listener, {}):
        yield lambda: subject.finished


def as_csv(names: Sequence[str], rows: Sequence[Sequence[Cell]]) -> bytes:
    """What the command would write to a file."""
    with TemporaryDirectory() as folder:
        write_table(path := Path(folder, "table.csv"), names, rows)
        return path.read_bytes()


def play(subject: Subject, listener: Listener, exports: Exports) -> None:
    with deferred_signals() as signals, playing(subject, listener, exports):
        wait_until(lambda: signals or subject.finished)


@contextmanager
def playing(subject: Subject, listener: Listener, exports: Exports) -> Iterator[None]:
    own = router(Player(subject), exports), static_files(STATIC, "/player/static")
    with serving(build(listener, *own, static_files()), listener):
        yield
