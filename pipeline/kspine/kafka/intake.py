"""The intake: give each stream's points and labels one order, and write that to the log."""

import logging
import time
from collections.abc import Iterator, Sequence

import msgspec
import numpy as np

from kspine.kafka import merge, records
from kspine.kafka.client import Fatal, Output, Partition
from kspine.kafka.records import MAX_EVENT, TOO_LARGE, Entry
from kspine.kafka.stage import GATHER_SECONDS, Stage
from kspine.kafka.topics import home
from kspine.stream.events import Reject
from kspine.stream.messages import streams_of

MOST_RECORDS = 20_000  # of one poll
POLL_BYTES = 2**23  # what a poll aims for, when events are large
HELD_BYTES = 2**26  # of all the records that wait for a slower partition
PATIENCE_SECONDS = 10  # for a partition that has more but yields nothing: its leader may be down
WRAPPING = 24  # bytes that an entry adds to each event, at most

log = logging.getLogger(__name__)


class Intake(Stage):
    role = "intake"

    def subscription(self) -> Sequence[str]:
        topics = self.topics
        spread = self.deployment.settings.spread_intake
        return [topics.points, topics.labels] if spread else [topics.control]

    def begin(self, assigned: list[Partition]) -> None:
        self._assigned, inputs = assigned, self._inputs(assigned)
        marks = self.committed(inputs)
        positions = {}
        for partition, extent in (self.client.extents(inputs) if inputs else {}).items():
            positions[partition] = self._start(partition, marks.get(partition), extent)
        self.marks = {}
        if positions:  # from now on, a loss of input would be noticed
            self.commit([], positions)
            log.info("taking in %d partitions of points and labels", len(positions))
        self.reader.assign(positions)
        self._lanes = {
            one: merge.Lane(2 * one.partition + (one.topic == self.topics.labels)) for one in inputs
        }
        self._heard = dict.fromkeys(inputs, time.monotonic())
        self._paused: set[Partition] = set()
        self._most = 64  # until the size of the events is known

    def step(self) -> None:
        lanes, reader = self._lanes, self.reader
        if len(self._inputs(self._assigned)) != len(lanes):  # partitions were added
            self._term = None
            return
        if not lanes:
            self.stop.wait(0.1)
            return
        found, now = reader.poll(self._most, GATHER_SECONDS), time.monotonic()
        for partition, some in found.items():
            lanes[partition].add(some)
        more = {partition for partition in lanes if not reader.caught_up(partition)}
        self._heard |= dict.fromkeys(found.keys() | self._paused | (lanes.keys() - more), now)
        behind = [lanes[one] for one in more if now - self._heard[one] < PATIENCE_SECONDS]
        if found:
            sizes = [lanes[one].sizes[-len(some.values) :] for one, some in found.items()]
            size = int(np.concatenate(sizes).mean()) + 1
            self._most = min(2 * self._most, MOST_RECORDS, POLL_BYTES // size + 1)
        self._pass_on(merge.take(lanes.values(), behind))
        self._throttle()

    def finish(self) -> None:
        """What still waits in a lane is not committed, and the next owner will read it."""

    def _inputs(self, assigned: list[Partition]) -> list[Partition]:
        """Unless the intake is spread, whoever is given the first control partition reads all."""
        deployment, topics = self.deployment, self.topics
        if deployment.settings.spread_intake:
            return assigned
        everything = deployment.partitions(topics.points) + deployment.partitions(topics.labels)
        return everything if topics.settings in assigned else []

    def _start(self, partition: Partition, offset: int | None, extent: range) -> int:
        if offset is None or extent.start <= offset <= extent.stop:
            return extent.start if offset is None else offset
        if offset < extent.start:
            loss = f"offsets {offset} to {extent.start - 1} were deleted before they were read"
        else:
            loss = f"it ends at offset {extent.stop}, but had been read up to {offset}"
        if not self.options.skip_lost_input:
            raise Fatal(f"{partition}: {loss}; to go on regardless, give --skip-lost-input once")
        log.warning("%s: %s; going on from offset %d", partition, loss, extent.start)
        return extent.start

    def _pass_on(self, merged: merge.Merged) -> None:
        offsets = {}
        for partition, lane in self._lanes.items():
            offset = int(lane.offsets[0]) if lane.events else self.reader.positions[partition]
            if offset != self.marks[partition]:
                offsets[partition] = offset
        if offsets:
            groups = list(_by_stream(merged))
            self.commit(self._outputs(groups), offsets)
            self.reporter.record(
                (why, None) for why, own in groups if isinstance(why, Reject) for _ in own.offsets
            )

    def _throttle(self) -> None:
        """Pause the partitions that have run ahead, until most of what they hold has gone."""
        share, ahead = HELD_BYTES // len(self._lanes), set()
        for partition, lane in self._lanes.items():
            held = int(lane.sizes.sum()) + WRAPPING * len(lane.events)
            if held > (share // 2 if partition in self._paused else share):
                ahead.add(partition)
        if ahead != self._paused:
            self.reader.pause(ahead - self._paused)
            self.reader.resume(self._paused - ahead)
            self._paused = ahead

    def _outputs(self, groups: list[tuple[str | Reject, merge.Merged]]) -> Iterator[Output]:
        topics, count = self.topics, self.deployment.settings.partitions
        inputs = (topics.points, topics.labels)
        for stream, own in groups:
            if isinstance(stream, Reject):
                rejects = [
                    records.reject(
                        Partition(inputs[source % 2], source // 2), at, None, stream.reason, event
                    )
                    for _, source, at, _, event in zip(*(one.tolist() for one in own), strict=True)
                ]
                yield Output(Partition(topics.rejects, 0), None, rejects)
                continue
            entries = [
                Entry(
                    stream=stream,
                    topics=inputs,
                    time=int(some.turns[0]) // 2,
                    sources=some.sources.tolist(),
                    offsets=some.offsets.tolist(),
                    events=some.events.tolist(),
                )
                for some in _fitting(own)
            ]
            key = stream.encode()
            values = list(map(msgspec.msgpack.encode, entries))
            yield Output(home(topics.log, count, key), key, values)


def _by_stream(merged: merge.Merged) -> Iterator[tuple[str | Reject, merge.Merged]]:
    """Each stream's events, and those that share a reason to be rejected."""
    streams = streams_of(merged.events.tolist())
    for index in np.flatnonzero(merged.sizes > MAX_EVENT):
        streams[index] = TOO_LARGE
    if streams and streams.count(streams[0]) == len(streams):
        return iter([(streams[0], merged)])
    numbers = {stream: number for number, stream in enumerate(dict.fromkeys(streams))}
    numbered = np.fromiter(map(numbers.__getitem__, streams), np.intp, len(streams))
    ends = np.cumsum(np.bincount(numbered)).tolist()
    grouped = merged.rows(np.argsort(numbered, kind="stable"))
    return zip(numbers, map(grouped.rows, map(slice, [0, *ends], ends)), strict=True)


def _fitting(merged: merge.Merged) -> Iterator[merge.Merged]:
    """The events in runs, each of which fits one record."""
    ends, start = np.cumsum(merged.sizes + WRAPPING), 0
    if ends[-1] <= MAX_EVENT + WRAPPING:
        yield merged
        return
    while start < len(ends):
        room = (ends[start - 1] if start else 0) + MAX_EVENT + WRAPPING
        stop = int(np.searchsorted(ends, room, "right"))
        yield merged.rows(slice(start, stop))
        start = stop
