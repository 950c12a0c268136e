"""Many JSON messages at once. The results are those of `decode` and `process`, only sooner."""

from collections.abc import Hashable, Iterator, Sequence
from itertools import groupby
from operator import attrgetter
from typing import Annotated, cast

import msgspec
from msgspec import UNSET, Meta, UnsetType

from kspine.errors import InputError
from kspine.stream.events import (
    DEFAULT_STREAM,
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

_Absent = Annotated[int, Meta(gt=0, lt=0)]  # no value is one


class _Addressed(msgspec.Struct, gc=False):
    stream: Name | None = None


class _Plain(msgspec.Struct, gc=False):
    """A single point, as nearly all messages are. Anything else fails to decode as one."""

    id: WireId
    features: Row
    label: WireLabel = None
    stream: Name | None = None
    asked: _Absent | UnsetType = UNSET
    ids: _Absent | UnsetType = UNSET
    labels: _Absent | UnsetType = UNSET


_BAD = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)
_addressed = msgspec.json.Decoder(_Addressed).decode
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
    """The usual case: nothing but good points of one stream, with no named features."""
    try:
        points = list(map(_plain, messages))
    except _BAD:
        return None
    kinds = set(map(type, map(attrgetter("features"), points)))
    alike = dict not in kinds and len(set(map(attrgetter("stream"), points))) == 1
    return _together(streams, points) if alike else None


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
    """None if any point is bad. Nothing has changed then, and one at a time finds the culprit."""
    labels = [point.label for point in run]
    try:
        return streams.observe(
            Points(
                ids=[point.id for point in run],
                features=stacked([point.features for point in run], len(run)),
                labels=labels if labels.count(None) < len(run) else None,
                stream=run[0].stream or DEFAULT_STREAM,
            )
        )
    except InputError:
        return None
