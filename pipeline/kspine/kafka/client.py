"""The little that kspine asks of a Kafka client. `pure.py` and `confluent.py` provide it.

Group membership is kept apart from reading. A `Member` only learns which partitions are its own,
and a `Reader` reads from where it is told. So no position is ever set inside a rebalance callback,
and the intake can hold one partition as a lock while it reads all the others.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from kspine.errors import InputError

MAX_MESSAGE = 1_048_588  # what a broker takes by default
REQUEST_SECONDS = 10
CONNECT_SECONDS = 5
# A rebalance waits this many sessions for a member to rejoin. The clients' own five minutes would
# let one that has stuck, as in a broker's restart, hold up every worker.
REJOIN_SESSIONS = 2


class Fatal(InputError):
    """Trying again will not help. docs/kafka.md says what to do for each."""


class Interrupted(Exception):
    """The broker is away, or has fenced this client. Only what was committed counts."""


class Partition(NamedTuple):
    topic: str
    partition: int

    def __str__(self) -> str:
        return f"{self.topic}, partition {self.partition}"


class Records(NamedTuple):
    """Consecutive records of one partition, a column for each field."""

    offsets: list[int]
    times: list[int]  # in milliseconds
    keys: list[bytes | None]
    values: list[bytes | None]


class Output(NamedTuple):
    """Records to write under one key. A value of None deletes the key."""

    to: Partition
    key: bytes | None
    values: Sequence[bytes | None]


@dataclass(frozen=True, eq=False)
class Term:
    """One generation of a group. The broker refuses offsets sent with an earlier one's `proof`."""

    partitions: list[Partition]
    proof: Any


class Member(Protocol):
    def term(self) -> Term | None:
        """Take part in any rebalance. None, after a short wait, while one goes on."""

    def committed(self, partitions: Collection[Partition]) -> dict[Partition, int] | None:
        """The offsets that exist. None, after a short wait, while a transaction may move them."""

    def close(self) -> None: ...


class Reader(Protocol):
    """Sees committed records only, and never skips a gap."""

    positions: dict[Partition, int]  # also moves past transaction markers and aborted records

    def assign(self, positions: Mapping[Partition, int]) -> None: ...

    def poll(self, most: int, seconds: float) -> dict[Partition, Records]:
        """Gather records until there are `most`, or the time is up."""

    def caught_up(self, partition: Partition) -> bool:
        """Whether the broker had no more when it last answered."""

    def unread(self, partition: Partition) -> int:
        """How many offsets the broker had beyond the position, when it last answered."""

    def pause(self, partitions: Collection[Partition]) -> None: ...

    def resume(self, partitions: Collection[Partition]) -> None: ...

    def close(self) -> None: ...


class Writer(Protocol):
    def commit(
        self,
        outputs: Iterable[Output],
        marks: Mapping[Partition, int] | None = None,
        term: Term | None = None,
    ) -> None:
        """Write all of this in one transaction. After an error, the writer is of no more use."""

    def close(self) -> None: ...


class Client(Protocol):
    """A connection to a cluster. Every method raises only `Interrupted` and `Fatal`."""

    def topics(self) -> dict[str, int]:
        """The number of partitions of each topic."""

    def create(self, topic: str, partitions: int, settings: Mapping[str, str]) -> None:
        """Make a topic unless it exists, with the cluster's default replication."""

    def settings(self, topic: str) -> dict[str, str]:
        """A topic's configuration, defaults included."""

    def extents(self, partitions: Collection[Partition]) -> dict[Partition, range]:
        """The offsets that each partition holds, open transactions included."""

    def trim(self, partition: Partition, before: int) -> None: ...

    def member(self, group: str, topics: Sequence[str], timeout: float) -> Member: ...

    def reader(self) -> Reader: ...

    def writer(self, name: str, timeout: float) -> Writer:
        """Aborts whatever an earlier writer of this name left open."""

    def close(self) -> None: ...
