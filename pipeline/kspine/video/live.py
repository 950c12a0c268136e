"""A camera or a stream: always the newest frames, through dropped connections."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace

from kspine.errors import InputError
from kspine.video.decoding import Address, Reader
from kspine.video.frame import Frame

STALE_SECONDS = 0.025  # a frame that has waited this long gives way to a newer one
WAITING = 16  # frames at most: networks deliver them in bursts
FIRST_RETRY, LAST_RETRY = 0.25, 5.0  # seconds between attempts, doubling


class Live:
    """Frames are numbered as they are decoded, so dropped ones leave gaps in the numbers."""

    def __init__(self, address: Address, reader: Reader, key: str) -> None:
        self.name, self.key = address.name, key
        self.dropped = 0
        self.arrived = 0.0  # when the frame last given was decoded, by `time.monotonic`
        self.connected = True
        self._address, self._reader = address, reader
        self._waiting: deque[tuple[float, Frame]] = deque(maxlen=WAITING)
        self._news = threading.Condition()
        self._closed = threading.Event()
        self._error: BaseException | None = None
        self._thread: threading.Thread | None = None

    def frames(
        self, say: Callable[[str], None], stopped: Callable[[], bool] = lambda: False
    ) -> Iterator[Frame]:
        """Frames until `close` or `stopped()`. `say` hears of lost and regained connections."""
        self._thread = threading.Thread(target=self._receive, args=[say], daemon=True)
        self._thread.start()
        last = -1
        while not (self._closed.is_set() or stopped()):
            with self._news:
                if not self._news.wait_for(lambda: self._waiting, 0.1):
                    continue
                self.arrived, frame = self._waiting.popleft()
                if self._waiting and time.monotonic() - self.arrived > STALE_SECONDS:
                    self.arrived, frame = self._waiting.pop()
                    self._waiting.clear()
            self.dropped += frame.number - last - 1
            last = frame.number
            yield frame
        if self._error:
            raise self._error

    def close(self) -> None:
        self._closed.set()
        if self._thread:
            self._thread.join(1)  # a silent connection is left to its timeout
        else:
            self._reader.close()

    def _receive(self, say: Callable[[str], None]) -> None:
        try:
            for frame in self._reconnecting(say):
                with self._news:
                    self._waiting.append((time.monotonic(), frame))
                    self._news.notify()
        except BaseException as error:  # raised again in `frames`
            self._error = error
            self._closed.set()

    def _reconnecting(self, say: Callable[[str], None]) -> Iterator[Frame]:
        reader, number, pause = self._reader, 0, FIRST_RETRY
        began, latest = None, 0.0
        while True:
            shift = None  # from this connection's clock to seconds since the very first frame
            with closing(reader):
                for frame in reader.frames():
                    began = began or time.monotonic()
                    now = time.monotonic() - began if number else 0.0
                    if not self.connected:
                        say(f"{self.name}: connected again, at frame {number}")
                    self.connected, pause = True, FIRST_RETRY
                    if frame.time is not None:
                        shift = max(now, latest) - frame.time if shift is None else shift
                        if reader.segmented:  # seconds come at once, and are played at their pace
                            self._closed.wait(min(1, frame.time + shift - now))
                        now = frame.time + shift
                    if self._closed.is_set():
                        return
                    latest = max(latest, round(now, 6))
                    yield replace(frame, number=number, time=latest)
                    number += 1
            if self.connected and not self._closed.is_set():
                say(f"{self.name}: the connection was lost after {number:,} frames; trying again")
            self.connected = False
            while True:
                if self._closed.wait(pause):
                    return
                pause = min(2 * pause, LAST_RETRY)
                try:
                    reader = self._address.open()
                    break
                except InputError:
                    continue
