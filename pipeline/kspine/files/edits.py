"""Which label cells of a file have changed since it was last run."""

import gzip
import io
import zlib
from functools import lru_cache

from kspine.files.text import GZIP_ERRORS, refusing
from kspine.model.table import Label
from kspine.stream.events import Points
from kspine.stream.spelling import identity

_EMPTY = bytes(4)


class Edits:
    """Compares a checksum of each row's label with the last run's. Both are held compressed."""

    def __init__(self, before: bytes) -> None:
        self._before = gzip.GzipFile(fileobj=io.BytesIO(before))
        self._packer = zlib.compressobj(wbits=31)  # as gzip
        self._packed = bytearray()

    def changed(self, points: Points) -> list[int]:
        """Which of these rows, the next of the file, had another label or none."""
        size = len(_EMPTY)
        length = size * len(points.ids)
        with refusing("--state", *GZIP_ERRORS):
            old = self._before.read(length).ljust(length, b"\0")
        # A run without --label says nothing about the cells.
        new = old if points.labels is None else b"".join(map(_checksum, points.labels))
        self._packed += self._packer.compress(new)
        starts = range(0, length, size) if new != old else ()
        return [at // size for at in starts if old[at : at + size] != new[at : at + size]]

    def packed(self) -> bytes:
        """The rows so far, for the next run."""
        return bytes(self._packed + self._packer.copy().flush())


@lru_cache(maxsize=4_096, typed=True)
def _checksum(label: Label | None) -> bytes:
    return _EMPTY if label is None else zlib.crc32(identity(label).encode()).to_bytes(len(_EMPTY))
