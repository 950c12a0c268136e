"""The features of the latest points, kept as short codes so that late labels can find them."""

import msgspec
import numpy as np

from kspine.arrays import resized, room_for
from kspine.jit import Doubles, Floats, Ints, Longs
from kspine.model.space import Space, decoded


class Archive(msgspec.Struct):
    """A ring of codes. Each is stored with its epoch, and an epoch's space lasts as long as they."""

    capacity: int
    codes: Floats = msgspec.field(default_factory=lambda: np.zeros((0, 0), np.float32))
    epochs: Ints = msgspec.field(default_factory=lambda: np.zeros(0, np.int32))

    def write(self, first: int, codes: Floats, epoch: int) -> None:
        """Store the entries numbered from `first`. They must not pass the end of the ring."""
        start = first % self.capacity
        stop = start + len(codes)
        self._fit(stop, codes.shape[1])
        self.codes[start:stop, : codes.shape[1]] = codes
        self.epochs[start:stop] = epoch

    def rewrite(self, numbers: Longs, codes: Floats, epoch: int) -> None:
        """Replace stored entries with their codes in a newer space."""
        self._fit(0, codes.shape[1])
        self.codes[numbers % self.capacity, : codes.shape[1]] = codes
        self.epochs[numbers % self.capacity] = epoch

    def read(self, number: int, spaces: dict[int, Space]) -> Doubles:
        """Entry `number`, as a raw row."""
        slot = number % self.capacity
        return decoded(spaces[int(self.epochs[slot])], self.codes[slot : slot + 1])[0]  # type: ignore[no-any-return]

    def _fit(self, rows: int, width: int) -> None:
        if rows > len(self.codes) or width > self.codes.shape[1]:
            rows = max(room_for(rows, self.capacity), len(self.codes))
            self.codes = resized(self.codes, rows, max(width, self.codes.shape[1]))
            self.epochs = resized(self.epochs, rows)
