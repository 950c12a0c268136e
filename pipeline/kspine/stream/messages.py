"""Many JSON messages at once. The results are those of `decode` and `process`, only sooner."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import groupby
from operator import attrgetter
from typing import Annotated, cast

import msgspec
import numpy as np
import pyarrow
import pyarrow.csv
from msgspec import UNSET, Meta, UnsetType
from numpy.typing import NDArray

from kspine.errors import InputError
from kspine.stream.events import (
    DEFAULT_STREAM,
    Features,
    Name,
    Points,
    Predictions,
    Reject,
    Row,
    WireId,
    WireLabel,
    decode,
    stacked,
)
from kspine.stream.loop import Streams

MANY, MOST_COLUMNS = 64, 1_024  # within which Arrow reads numbers sooner than msgspec

_Absent = Annotated[int, Meta(gt=0, lt=0)]  # no value is one


class _Addressed(msgspec.Struct, gc=False):
    stream: Name | None = None


class _Single(msgspec.Struct, gc=False, kw_only=True):
    """A single point, as nearly all messages are. Anything else fails to decode as one."""

    id: WireId
    label: WireLabel = None
    stream: Name | None = None
    asked: _Absent | UnsetType = UNSET
    ids: _Absent | UnsetType = UNSET
    labels: _Absent | UnsetType = UNSET


class _Plain(_Single):
    features: Row


class _Unparsed(_Single):
    features: msgspec.Raw


_BAD = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)
_addressed = msgspec.json.Decoder(_Addressed).decode
_unparsed = msgspec.json.Decoder(_Unparsed).decode
_plain = msgspec.json.Decoder(_Plain).decode


def stream_of(message: bytes) -> str | Reject:
    """The stream that a message is for, without decoding the rest.

    >>> stream_of(b'{"id": 1, "stream": "door"}'), stream_of(b"[]").reason
    ('door', 'Expected `object`, got `array`')
    """
    try:
        return _addressed(message).stream or DEFAULT_STREAM
    except _BAD as error:
        event = decode(message)
        return event if isinstance(event, Reject) else Reject("", str(error))


def answer(
    streams: Streams, messages: Sequence[bytes], as_label: Sequence[bool]
) -> Iterator[Predictions | Reject]:
    """Process messages in order. The place of a reject is its message's index."""
    if not any(as_label) and (answers := _all_at_once(streams, messages)):
        yield answers
        return
    points = list(map(_point, messages, as_label))
    start = 0
    for likeness, group in groupby(points, _likeness):
        run = list(group)
        indices = range(start, start + len(run))
        start += len(run)
        if likeness and (answers := _together(streams, cast(list[_Plain], run))):
            yield answers
        else:
            yield from streams.process(
                decode(messages[index], str(index), as_label=as_label[index]) for index in indices
            )


def _all_at_once(streams: Streams, messages: Sequence[bytes]) -> Predictions | None:
    """The usual case: many good points of one stream, each with an array of features."""
    if len(messages) < MANY:
        return None
    try:
        points = list(map(_unparsed, messages))
        if len(set(map(attrgetter("stream"), points))) > 1:
            return None
        features = _numbers(list(map(attrgetter("features"), points)))
    except (*_BAD, pyarrow.ArrowInvalid):
        return None
    return _observed(streams, points, lambda: features) if len(features) == len(points) else None


def _numbers(arrays: list[msgspec.Raw]) -> NDArray[np.float64]:
    """JSON arrays of numbers, read as lines of CSV, which makes no Python object for each."""
    joined = b"".join(arrays)
    lines = joined[1:-1].replace(b"][", b"\n")
    names = list(map(str, range(bytes(arrays[0]).count(b",") + 1)))
    if joined[0] != ord("[") or len(names) > MOST_COLUMNS or lines.count(b"\n") != len(arrays) - 1:
        raise pyarrow.ArrowInvalid("not a line for each array")
    table = pyarrow.csv.read_csv(
        pyarrow.BufferReader(lines + b"\n"),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(lines) + 2),
        pyarrow.csv.ParseOptions(quote_char=False),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pyarrow.float64()), null_values=[]
        ),
    )
    return (
        np.asarray(table.combine_chunks().to_batches()[0].to_tensor())
        if len(table)
        else np.zeros((0, 0))
    )


def _point(message: bytes, as_label: bool) -> _Plain | None:
    try:
        return None if as_label else _plain(message)
    except _BAD:
        return None


def _likeness(point: _Plain | None) -> Hashable:
    if point is None:
        return None
    features = point.features
    return point.stream, tuple(features) if isinstance(features, dict) else len(features)


def _together(streams: Streams, run: list[_Plain]) -> Predictions | None:
    return _observed(streams, run, lambda: stacked([point.features for point in run], len(run)))


def _observed(
    streams: Streams, run: Sequence[_Single], features: Callable[[], Features]
) -> Predictions | None:
    """None if any point is bad. Nothing has changed then, and one at a time finds the culprit."""
    labels = [point.label for point in run]
    try:
        return streams.observe(
            Points(
                ids=[point.id for point in run],
                features=features(),
                labels=labels if labels.count(None) < len(run) else None,
                stream=run[0].stream or DEFAULT_STREAM,
            )
        )
    except InputError:
        return None
