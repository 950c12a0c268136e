"""`kspine send`."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from kspine.cli import connection
from kspine.cli.terminal import BAD_INPUT, console, deferred_signals, printable, refusals
from kspine.errors import InputError
from kspine.files.options import Decimal, Format, Options

if TYPE_CHECKING:
    from kspine.files.reader import Batch

REJECTS_SHOWN = 100
Columns = list[str] | None


def send(
    name: connection.Name,
    file: Annotated[
        Path | None,
        Argument(metavar="[FILE]", readable=False, help="Anything that `kspine run` reads."),
    ] = None,
    bootstrap: connection.Bootstrap = None,
    label: Annotated[str | None, Option(metavar="COLUMN", help="The labels.")] = None,
    id: Annotated[str | None, Option(metavar="COLUMN", help="The ids; else row numbers.")] = None,
    labels: Annotated[
        Path | None, Option(metavar="FILE", help="Rows of id,label, with or without FILE.")
    ] = None,
    stream: Annotated[str | None, Option(metavar="NAME", help="Instead of `default`.")] = None,
    rate: Annotated[float | None, Option(min=0.1, help="Rows a second; else at once.")] = None,
    batch: Annotated[int | None, Option(min=1, help="Rows in each batch event.")] = None,
    ignore: Annotated[Columns, Option(metavar="COLUMN", help="As for `run`.")] = None,
    numeric: Annotated[Columns, Option(metavar="COLUMN", help="As for `run`.")] = None,
    categorical: Annotated[Columns, Option(metavar="COLUMN", help="As for `run`.")] = None,
    format: Annotated[Format | None, Option(help="As for `run`.")] = None,
    header: Annotated[bool | None, Option(help="As for `run`.")] = None,
    decimal: Annotated[Decimal | None, Option(help="As for `run`.")] = None,
    encoding: Annotated[str, Option(metavar="NAME", help="As for `run`.")] = "utf-8",
    properties: connection.Properties = None,
    client: connection.Client = None,
    config: connection.Config = None,
    points_topic: connection.PointsTopic = None,
    labels_topic: connection.LabelsTopic = None,
) -> None:
    """Send the rows of a file or a pipe to Kafka, as events for `kspine kafka`."""
    from kspine.kafka.cluster import Cluster
    from kspine.kafka.sender import Sender
    from kspine.kafka.topics import Topics
    from kspine.model.table import MAX_TEXT
    from kspine.stream.events import DEFAULT_STREAM, Points, Reject

    options = Options(
        label=label,
        id=id,
        ignore=ignore or (),
        numeric=numeric or (),
        categorical=categorical or (),
        format=format,
        header=header,
        decimal=decimal,
        encoding=encoding,
    )
    connection.log_to_terminal()
    screen, rejected = console(), 0

    def steps(sender: Sender) -> Iterator[None]:
        nonlocal rejected
        for only_labels, events in _events(file, labels, options):
            for event in events:
                if isinstance(event, Reject):
                    if (rejected := rejected + 1) <= REJECTS_SHOWN:
                        screen.print(printable(f"rejected: {event.place}: {event.reason}"))
                    continue
                if stream and event.stream == DEFAULT_STREAM:
                    event = replace(event, stream=stream)
                whole = len(event.ids) if isinstance(event, Points) and event.batch else None
                topic = topics.labels if only_labels else topics.points
                yield from sender.send(topic, event, batch or whole)
            sender.flush()
            yield

    with refusals():
        if file == labels:
            raise InputError("give a FILE of points, or --labels FILE, or one of each")
        if stream is not None and not (0 < len(stream) <= MAX_TEXT and stream.isprintable()):
            raise InputError(f"--stream takes 1 to {MAX_TEXT:,} printable characters")
        topics = Topics.named(name, points=points_topic, labels=labels_topic)
        with (
            Cluster.given(bootstrap, properties, client).reached() as connected,
            closing(Sender(connected, topics, rate)) as sender,
            deferred_signals() as signals,
        ):
            try:
                for _ in steps(sender):
                    if signals:
                        break
            finally:
                screen.print(
                    f"sent {sender.sent:,} rows" + f", rejected {rejected:,}" * (rejected > 0)
                )
    if signals or rejected:
        raise typer.Exit(128 + signals[0] if signals else BAD_INPUT)


def _events(
    file: Path | None, labels: Path | None, options: Options
) -> Iterator[tuple[bool, "Batch"]]:
    """Runs of events, and whether each is for the topic of labels.

    A label travels with its row where it has one, so that no file is too long for it.
    """
    from kspine.files.labels import GivenLabels, read_labels
    from kspine.files.reader import is_pipe, read
    from kspine.stream.events import Event, Labels

    if file is None:
        given = read_labels(labels, options) if labels else GivenLabels()
    else:
        with read(file, options) as source:
            given = read_labels(labels, options, source.numbered) if labels else GivenLabels()
            if given and not is_pipe(file):  # of rows with one id, the label is for the last
                with read(file, options) as again:
                    yield True, list(given.count(again.events()))
            for batch in source.batches:
                events: Batch = []
                for item in batch:
                    events += given.attach(item) if isinstance(item, Event) else [item]
                # Among points, a label with features would be taken for one more point.
                yield (
                    False,
                    [
                        replace(one, features=None)
                        if isinstance(one, Labels) and not one.asked
                        else one
                        for one in events
                    ],
                )
    yield True, list(given.take(lambda _: True))
