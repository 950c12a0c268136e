"""Which rows a state has learnt, so that a file can be run again without learning twice.

A file is known by the values in its rows, not by its name or its bytes: it is still itself when
it has been moved, saved with another separator, given more labels or appended to.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import chain
from typing import Annotated

import msgspec
import numpy as np
import xxhash
from msgspec import Meta
from numpy.typing import NDArray

from kspine.files.edits import Edits
from kspine.model.table import Table
from kspine.stream.events import Event, Features, Points, matrix

MAX_ENTRIES = 10_000  # the files run most recently
MAX_VERSIONS = 8  # of a file that keeps growing, so that an older copy is still known

Count = Annotated[int, Meta(ge=0, lt=2**62)]


class Entry(msgspec.Struct):
    """The start of one file that has been learnt."""

    rows: Count = 0
    first: str = ""  # digest of its first row, which rules most files out at once
    points: str = ""  # digest of all of these rows, without their labels
    cells: bytes = b""  # their labels, as `Edits` packs them
    given: str = ""  # digest of the --labels file
    # From this row on, ids count up from this number.
    numbers: Annotated[list[tuple[Count, Count]], Meta(min_length=1)] = []


class Ledger(msgspec.Struct):
    entries: list[Entry] = []
    next_number: Count = 0
    overruled: dict[str, set[str]] = {}  # by stream: the ids whose last label came from --labels


class Tally:
    """Running digests of some events, the same however their rows are grouped."""

    def __init__(self, numbered: bool) -> None:
        self.rows = 0
        self.first = ""
        self._numbered = numbered
        self._ids, self._values = xxhash.xxh3_128(), xxhash.xxh3_128()

    def add(self, event: Event) -> None:
        size = len(event.ids)
        if not self.rows and size > 1:
            self.add(event.cut(0, 1))
            self.add(event.cut(1))
            return
        if not self._numbered:
            end = f"\0{event.stream}\0"
            self._ids.update((end.join(map(str, event.ids)) + end).encode())
        if isinstance(event, Points):
            self._values.update(_fingerprints(event.features).tobytes())
        else:
            self._ids.update(("\0".join(map(str, event.labels or [None] * size)) + "\0").encode())
        self.rows += size
        self.first = self.first or self.points

    @property
    def points(self) -> str:
        return xxhash.xxh3_128_hexdigest(self._ids.digest() + self._values.digest())


class Visit:
    """One run over one input: numbers its rows, and marks those that were learnt before."""

    def __init__(self, ledger: Ledger, numbered: bool, given: str, recorded: bool) -> None:
        self._ledger = ledger
        self._before = ledger.entries
        self._numbered = numbered
        self._given = given
        self._tally = Tally(numbered) if recorded else None
        self._rows = 0
        self._known = Entry()
        self._numbers = [(0, ledger.next_number)]
        self._edits = Edits(b"")
        self.newly_given = False  # whether the rows learnt before have other --labels now
        self.changed = False  # whether it starts like a file of the ledger, and then differs

    def recognise(self, events: Iterable[Event]) -> None:
        """Find the longest start of this file that the ledger holds, by a pass of its own."""
        tally = Tally(self._numbered)
        goals, candidates = [1], self._ledger.entries
        for event in events:
            while goals and len(event.ids):
                wanted = goals[0] - tally.rows
                tally.add(event.cut(0, wanted))
                event = event.cut(wanted)
                if tally.rows < goals[0]:
                    continue
                candidates = [entry for entry in candidates if entry.first == tally.first]
                for entry in candidates:
                    if (entry.rows, entry.points) == (tally.rows, tally.points):
                        self._known = entry
                        self._edits = Edits(entry.cells)
                        self.newly_given = entry.given != self._given
                goals = sorted({entry.rows for entry in candidates if entry.rows > tally.rows})
            if not goals:
                break
        self.changed = bool(tally.rows and candidates) and not self._known.rows
        self._numbers = [*self._known.numbers, (self._known.rows, self._ledger.next_number)]

    def is_earlier(self, point: str) -> bool:
        """Whether an id cannot be the number of a row of this file."""
        if not (point.isdecimal() and point == str(int(point))):
            return True
        return int(point) < self._numbers[-1][1] and not any(
            first <= int(point) < first + stop - start for start, stop, first in self._spans()[:-1]
        )

    def admit(self, event: Event) -> Iterator[tuple[Event, list[int] | None]]:
        """The event in parts, with their final ids.

        A part that was learnt before comes with the rows whose labels have changed since.
        """
        if self._tally:
            self._tally.add(event)
        at = self._rows
        self._rows += len(event.ids)
        for rows, ids in self._parts(at, self._rows):
            whole = len(rows) == len(event.ids)
            part = event if whole else event.cut(rows.start - at, rows.stop - at)
            edited = self._edits.changed(part) if self._tally and isinstance(part, Points) else []
            learnt = rows.start < self._known.rows
            yield replace(part, ids=ids) if self._numbered else part, edited if learnt else None

    def numbers(self, rows: range) -> Sequence[int]:
        """The ids that `admit` gives to these rows of a file that has none of its own."""
        spans = [ids for _, ids in self._parts(rows.start, rows.stop)]
        return spans[0] if len(spans) == 1 else list(chain(*spans))

    def record(self) -> None:
        """Bring the ledger up to the rows admitted so far, all of which must have been learnt."""
        start, first = self._numbers[-1]
        if self._rows < start or not self._rows:
            return
        self._ledger.next_number = first + self._rows - start
        if tally := self._tally:
            numbers = self._numbers if self._rows > start else self._numbers[:-1]
            cells = self._edits.packed()
            now = Entry(tally.rows, tally.first, tally.points, cells, self._given, numbers)
            others = [entry for entry in self._before if entry.numbers[0] != numbers[0]]
            versions = [
                entry
                for entry in self._before
                if entry.numbers[0] == numbers[0] and entry.points != now.points
            ]
            self._ledger.entries = [*others, *versions[1 - MAX_VERSIONS :], now][-MAX_ENTRIES:]

    def _parts(self, begin: int, end: int) -> Iterator[tuple[range, range]]:
        """These rows in runs that are numbered without a gap, each with its numbers."""
        for start, stop, first in self._spans():
            if (low := max(start, begin)) < (high := min(stop, end)):
                yield range(low, high), range(first + low - start, first + high - start)

    def _spans(self) -> list[tuple[int, int, int]]:
        stops = [start for start, _ in self._numbers[1:]] + [2**63]
        return [(a, b, first) for (a, first), b in zip(self._numbers, stops, strict=True)]


def _fingerprints(features: Features) -> NDArray[np.uint64]:
    """A number for each row. Missing counts as 0, as a category does before and after it is met."""
    values = matrix(features)
    names = features.names if isinstance(features, Table) else range(values.shape[1])
    bits = np.where(np.isnan(values), 0, values + 0.0).view(np.uint64)
    bits = (bits ^ (bits >> np.uint64(32))) * _weights(tuple(names))
    return np.asarray((bits ^ (bits >> np.uint64(29))).sum(axis=1))


@lru_cache(maxsize=16)
def _weights(names: tuple[str | int, ...]) -> NDArray[np.uint64]:
    return np.array([xxhash.xxh3_64_intdigest(str(name).encode()) | 1 for name in names], np.uint64)
