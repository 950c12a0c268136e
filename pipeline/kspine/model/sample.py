"""A bounded sample of raw rows, dense in the recent past and thinning out with age."""

import msgspec
import numpy as np

from kspine.arrays import resized, room_for
from kspine.jit import Doubles, Longs, inner

# Shelf s takes one point in 2 ** (s + 1), so each shelf reaches twice as far back as the last.
SHELVES, SHELF = 8, 128
SIZE = SHELVES * SHELF


class Sample(msgspec.Struct):
    """Holds every one of the first SIZE points, and after that always the latest."""

    rows: Doubles = msgspec.field(default_factory=lambda: np.zeros((0, 0)))
    numbers: Longs = msgspec.field(default_factory=lambda: np.zeros(0, np.int64))
    size: int = 0

    def add(self, rows: Doubles, first: int) -> None:
        """Take in the stream's points from number `first` on."""
        self.size = min(first + len(rows), SIZE)
        if self.size > len(self.rows) or rows.shape[1] > self.rows.shape[1]:
            room, width = room_for(self.size, SIZE), max(rows.shape[1], self.rows.shape[1])
            self.rows = resized(self.rows, room, width, fill=np.nan)
            self.numbers = resized(self.numbers, room)
        _shelve(self.rows, self.numbers, rows, first)

    def find(self, number: int) -> Doubles | None:
        """The row of point `number`, if it is still here."""
        slot = _slot(number)
        return self.rows[slot] if self.numbers[slot] == number else None


@inner
def _slot(number: int) -> int:
    """Where a point goes. A hash picks, so that a periodic stream is sampled evenly."""
    if number < SIZE:
        return number
    mixed = np.uint64(number) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(31))) * np.uint64(0xBF58476D1CE4E5B9)
    bits, shelf = np.int64(mixed >> np.uint64(32)), 0
    while shelf < SHELVES - 1 and bits >> shelf & 1:
        shelf += 1
    return int(shelf * SHELF + (bits >> SHELVES) % SHELF)


@inner
def _shelve(held: Doubles, numbers: Longs, rows: Doubles, first: int) -> None:
    for row in range(len(rows) - 1, -1, -1):  # backwards, so that each slot is written once
        slot = _slot(first + row)
        if numbers[slot] <= first + row:
            numbers[slot] = first + row
            for feature in range(rows.shape[1]):
                held[slot, feature] = rows[row, feature]
