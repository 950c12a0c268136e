"""What the intake and the learner share: a place in a group, and fenced transactions."""

import time
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import ExitStack
from threading import Event

from kspine.kafka.client import REJOIN_SESSIONS, Client, Interrupted, Output, Partition, Term
from kspine.kafka.cluster import latest, released, reminder
from kspine.kafka.reporter import Reporter
from kspine.kafka.topics import Deployment

GATHER_SECONDS = 0.02  # what each stage adds to latency, so that its transactions are not tiny
LAST_TERM_SECONDS = 10  # how long a stop waits for a rebalance to end, so that it can finish


class _TermOver(Exception):
    """The group is rebalancing, or the worker is stopping: what was begun is given up."""


class Stage(ABC):
    """One connection's worth of work. After any error it is dropped, with all that it knew."""

    role: str

    def __init__(
        self, client: Client, deployment: Deployment, reporter: Reporter, worker: str, stop: Event
    ) -> None:
        self.client, self.deployment, self.stop = client, deployment, stop
        self.reporter = reporter
        self.topics, self.options = deployment.topics, deployment.options
        self.group = f"{self.topics.name}.{self.role}"
        self.marks: dict[Partition, int] = {}  # as last read or committed
        self._worker = worker
        self._term: Term | None = None
        self._waiting_since: float | None = None

    @abstractmethod
    def subscription(self) -> Sequence[str]:
        """The topics whose partitions the group shares out."""

    @abstractmethod
    def begin(self, assigned: list[Partition]) -> None:
        """Take up a new assignment, from what has been committed."""

    @abstractmethod
    def step(self) -> None:
        """Read for a moment, and commit all that comes of it."""

    @abstractmethod
    def finish(self) -> None:
        """The last transactions before a clean stop."""

    def run(self) -> None:
        client, timeout = self.client, self.options.session_seconds
        with ExitStack() as stack:
            name = f"{self.group}.{self._worker}"
            self._writer = stack.enter_context(released(client.writer(name, timeout)))
            self.reader = stack.enter_context(released(client.reader()))
            member = client.member(self.group, self.subscription(), timeout)
            self._member = stack.enter_context(released(member))
            while not self.stop.is_set():
                if self._ready():
                    self.step()
            if self.marks:
                deadline = time.monotonic() + LAST_TERM_SECONDS
                while not (ready := self._ready()) and time.monotonic() < deadline:
                    pass
                if ready:
                    self.finish()

    def _ready(self) -> bool:
        """Rebalances happen only here, between transactions, so that they abort none."""
        term, now = self._member.term(), time.monotonic()
        self._waiting_since = None if term else self._waiting_since or now
        if now - (self._waiting_since or now) > 2 * REJOIN_SESSIONS * self.options.session_seconds:
            raise Interrupted(f"the group {self.group} does not finish its rebalance")
        if term and term is not self._term:
            self._term = term
            try:
                self.begin(term.partitions)
            except _TermOver:
                self._term = None
                return False
        return term is not None

    def tick(self) -> None:
        """Called all through a long `begin`, so that the group never waits for it."""
        if self._member.term() is not self._term:
            raise _TermOver

    def committed(self, partitions: Collection[Partition]) -> dict[Partition, int]:
        """The committed offsets, once no earlier owner's transaction can still move them."""
        remind = reminder(f"the offsets of {self.group}")
        while (marks := self._member.committed(partitions) if partitions else {}) is None:
            self.tick()
            remind()
        if len(marks) < len(partitions):  # new, or a week old: brokers forget idle offsets
            copies = latest(self.client, self.topics.offsets, self.tick)
            for partition in partitions:
                if partition not in marks and (copy := copies.get(self._key(partition))):
                    marks[partition] = int(copy)
        return marks

    def commit(self, outputs: Iterable[Output], offsets: Mapping[Partition, int]) -> None:
        """Write outputs and offsets together, or not at all if the partitions have moved on."""
        assert offsets, "only offsets fence a transaction"
        copies = [
            Output(self.topics.offsets, self._key(partition), [b"%d" % offset])
            for partition, offset in offsets.items()
        ]
        self._writer.commit([*outputs, *copies], offsets, self._term)
        self.marks |= offsets

    def _key(self, partition: Partition) -> bytes:
        return f"{self.role}/{partition.topic}/{partition.partition}".encode()
