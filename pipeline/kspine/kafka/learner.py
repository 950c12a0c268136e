"""The learner: read the log, and commit each prediction together with its offset."""

import logging
import time
from collections import Counter, deque
from collections.abc import Sequence

import msgspec

from kspine.kafka import checkpoint
from kspine.kafka.client import Fatal, Output, Partition
from kspine.kafka.records import Entry, opened
from kspine.kafka.shard import Shard
from kspine.kafka.stage import GATHER_SECONDS, Stage

MOST_ENTRIES = 64  # of one poll; each is up to a megabyte
# What one transaction takes on, so that it stays far shorter than its timeout.
STEP_SECONDS, CHORE_SECONDS = 0.1, 0.02
# Of snapshots in one transaction: little while predictions are prompt, and else a lot.
TRICKLE_BYTES, FLOOD_BYTES = 2**19, 2**24
REPLAY_SECONDS = 8  # the most work, over all its partitions, that a worker leaves to its heirs
LAST_STATUSES = 50  # in each transaction of a stop
DRAIN_SECONDS = 1

log = logging.getLogger(__name__)


class Learner(Stage):
    role = "learner"

    def subscription(self) -> Sequence[str]:
        return [self.topics.log]

    def run(self) -> None:
        self._shards: dict[Partition, Shard] = {}
        try:
            super().run()
        finally:
            self.reporter.watch({})

    def begin(self, assigned: list[Partition]) -> None:
        marks = self.committed(assigned)
        stores = [shard.store for shard in self._shards.values()]
        extents = self.client.extents(stores) if stores else {}
        # What is in memory still holds if no other worker has moved the offset or the snapshots.
        self._shards = {
            partition: shard
            for partition, shard in self._shards.items()
            if partition in assigned
            and marks.get(partition) == shard.answered
            and extents[shard.store].stop == shard.store_end
        }
        self.marks = marks
        self.reporter.watch(dict(self._shards))
        if new := [partition for partition in assigned if partition not in marks]:
            self.commit([], dict.fromkeys(new, 0))  # spares later owners the search for a copy
        for partition in assigned:
            if partition not in self._shards:
                self._shards[partition] = self._restored(partition)
        self.reporter.watch(dict(self._shards))
        self._pending: deque[tuple[Shard, int, bytes]] = deque()
        self.reader.assign({where: shard.position for where, shard in self._shards.items()})
        numbers = ", ".join(str(partition.partition) for partition in assigned) or "none"
        streams = sum(len(shard.streams) for shard in self._shards.values())
        log.info("learning from log partitions: %s (%d stored streams)", numbers, streams)

    def step(self) -> None:
        if not self._shards:
            self.stop.wait(0.1)
            return
        work = self._learn(self.reporter.due())
        now, shards = time.monotonic(), self._shards.values()
        costliest = max(shards, key=lambda shard: shard.work)
        costly = sum(shard.work for shard in shards) > REPLAY_SECONDS
        for shard in shards:
            stale = now - shard.saved_at > self.options.checkpoint_seconds
            if stale or (costly and shard is costliest):
                self._start_saving(shard)
        self._save(work)
        self._commit(work)

    def finish(self) -> None:
        """Answer what the log holds, if that is little, and leave nothing to be replayed."""
        shards, deadline = self._shards.values(), time.monotonic() + DRAIN_SECONDS
        ends = self.client.extents(list(self._shards)) if shards else {}
        while any(shard.replaying for shard in shards) or (
            time.monotonic() < deadline
            and (self._pending or any(self.reader.positions[p] < ends[p].stop for p in ends))
        ):
            self._commit(self._learn({}))
        while any(shard.unreported or not shard.saved for shard in shards):
            work = {one: self.reporter.rest(one, LAST_STATUSES) for one in shards if one.unreported}
            for shard in shards:
                self._start_saving(shard)
            self._save(work)
            self._commit(work)

    def _restored(self, partition: Partition) -> Shard:
        shard = Shard(self.deployment, partition, self.marks[partition])
        shard.store_end = self.client.extents([shard.store])[shard.store].stop
        table = checkpoint.stored(self.client, shard.store, shard.store_end, self.tick)
        extent = self.client.extents([partition])[partition]
        try:
            for _ in shard.restore(table, extent):
                self.tick()
        except Fatal:
            # If a new owner has trimmed the log meanwhile, nothing is lost, and this is fenced.
            self.commit([], {partition: self.marks[partition]})
            raise
        if shard.replaying:
            last = shard.answered - 1
            log.info("replaying %s, offsets %d to %d", partition, shard.position, last)
        return shard

    def _learn(self, work: dict[Shard, list[Output]]) -> dict[Shard, list[Output]]:
        """Work through the log for a moment. Each shard that has moved on is added to `work`."""
        pending, started = self._pending, time.monotonic()
        full = not pending and self._fetch(GATHER_SECONDS)
        while pending and time.monotonic() - started < GATHER_SECONDS + STEP_SECONDS:
            shard, offset, value = pending.popleft()
            entry = opened(value, Entry, f"{shard.partition}, offset {offset}", msgspec.msgpack)
            with self.reporter.lock:
                outputs = shard.apply(offset, entry)
            if offset >= shard.answered:
                work.setdefault(shard, []).extend(outputs)
            if full and not pending:  # many small streams: one poll is too little for a commit
                full = self._fetch(0.005)
        waiting = Counter(shard for shard, _, _ in pending)
        for partition, shard in self._shards.items():
            if shard.replaying and not pending:  # the last offsets may hold no record
                shard.position = min(self.reader.positions[partition], shard.answered)
            behind = self.reader.positions[partition] - shard.position if waiting[shard] else 0
            shard.lag = round((behind + self.reader.unread(partition)) * shard.density)
        return work

    def _fetch(self, seconds: float) -> bool:
        """Poll, and say whether there may be more."""
        for partition, some in self.reader.poll(MOST_ENTRIES, seconds).items():
            for offset, value in zip(some.offsets, some.values, strict=True):
                self._pending.append((self._shards[partition], offset, value or b""))
        return len(self._pending) > MOST_ENTRIES // 2

    def _start_saving(self, shard: Shard) -> None:
        if not (shard.saved or shard.saving or shard.replaying):
            shard.saving = shard.save()

    def _save(self, work: dict[Shard, list[Output]]) -> None:
        """Add some of the checkpoints under way. They commit with the offsets that they rest on."""
        room = FLOOD_BYTES if self._pending or self.stop.is_set() else TRICKLE_BYTES
        deadline = time.monotonic() + CHORE_SECONDS
        for shard in sorted(self._shards.values(), key=lambda shard: shard.saved_at):
            while shard.saving and room > 0 and time.monotonic() < deadline:
                for key, value in next(shard.saving):
                    work.setdefault(shard, []).append(Output(shard.store, key, [value]))
                    room -= len(value or key)

    def _commit(self, work: dict[Shard, list[Output]]) -> None:
        if work:
            outputs = [output for some in work.values() for output in some]
            self.commit(outputs, {shard.partition: shard.position for shard in work})
        for shard, some in work.items():
            shard.answered = shard.position
            self.reporter.record(shard.uncounted)
            shard.uncounted = []
            if stored := sum(output.to == shard.store for output in some):
                shard.store_end += stored + 1  # the transaction's marker takes an offset too
            # Only now is the log before a checkpoint of no more use.
            if shard.trimmed < shard.checkpoint.offset and not self.options.keep_log:
                self.client.trim(shard.partition, shard.checkpoint.offset)
                shard.trimmed = shard.checkpoint.offset
