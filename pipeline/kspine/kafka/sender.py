"""Write events to a deployment's input topics, at a steady rate."""

import time
import uuid
from collections.abc import Iterator

from kspine.errors import InputError
from kspine.kafka.client import REQUEST_SECONDS, Client, Output
from kspine.kafka.options import DEFAULT_PARTITIONS
from kspine.kafka.records import MAX_EVENT
from kspine.kafka.topics import Topics, ensure, home
from kspine.stream.events import Event, matrix, spell

COMMIT_SECONDS, COMMIT_ROWS, COMMIT_VALUES = 0.05, 10_000, 2**18


class Sender:
    """Events are keyed by stream, so that each stream keeps its order."""

    def __init__(self, client: Client, topics: Topics, rate: float | None) -> None:
        existing = client.topics()
        count = existing.get(topics.points) or existing.get(topics.labels) or DEFAULT_PARTITIONS
        self._sizes = ensure(client, dict.fromkeys((topics.points, topics.labels), (count, {})))
        self._writer = client.writer(f"{topics.name}.send.{uuid.uuid4().hex}", 2 * REQUEST_SECONDS)
        self._rate, self._due = rate, time.monotonic()
        self._most = max(1, int(min((rate or 1e9) * COMMIT_SECONDS, COMMIT_ROWS)))
        self._outputs: list[Output] = []
        self._rows = self._values = 0  # in the outputs
        self.sent = 0  # rows that are committed

    def send(self, topic: str, event: Event, batch: int | None) -> Iterator[None]:
        """Send rows singly, or in batch events of up to `batch`. Pauses after each commit."""
        key = event.stream.encode()
        to = home(topic, self._sizes[topic], key)
        width = 1 if event.features is None else matrix(event.features).shape[1]
        step = batch or max(1, min(self._most, COMMIT_VALUES // width))
        for start in range(0, len(event.ids), step):
            part = event.cut(start, start + step)
            self._outputs.append(Output(to, key, _messages(part, batch is not None)))
            self._rows += len(part.ids)
            self._values += len(part.ids) * width
            if self._rows >= self._most or self._values >= COMMIT_VALUES:
                self.flush()
                yield

    def flush(self) -> None:
        if not self._outputs:
            return
        if self._rate:  # a pause in the input earns no more than a moment's burst
            time.sleep(max(0, self._due - time.monotonic()))
            self._due = max(self._due, time.monotonic() - 0.5) + self._rows / self._rate
        self._writer.commit(self._outputs)
        self.sent += self._rows
        self._outputs, self._rows, self._values = [], 0, 0

    def close(self) -> None:
        self._writer.close()


def _messages(event: Event, batch: bool) -> list[bytes]:
    messages = spell(event, batch)
    if max(map(len, messages)) <= MAX_EVENT:
        return messages
    if len(event.ids) == 1:
        raise InputError(f"{event.place}: as JSON, a row has more than {MAX_EVENT:,} bytes")
    middle = len(event.ids) // 2
    return _messages(event.cut(0, middle), batch) + _messages(event.cut(middle), batch)
