"""JSON Lines: either events, or flat records that are the rows of a table."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from types import NoneType
from typing import Any

from kspine.errors import InputError
from kspine.files.options import Options
from kspine.files.sheet import (
    Block,
    Sheet,
    check_names,
    fold,
    lines_of,
    text_columns,
    until_error,
)
from kspine.files.text import Text
from kspine.stream.events import Event, Reject, decode

BLOCK_ROWS = 2_048  # each is several Python objects
BLOCK_EVENTS = 16_384  # enough that each of many streams has several
_LABEL_FIELDS = {"id", "ids", "label", "labels", "stream", "time", "asked"}

# Numbers stay as they were written, so that long ids and labels like 1.10 survive.
_decoder = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str, strict=False)


def holds_events(head: list[str], options: Options) -> bool:
    """Whether these are events, rather than records with a column to be named as the label."""
    if options.label not in (None, "label") or options.id not in (None, "id"):
        return False
    only_labels = True
    for line in head:
        with suppress(ValueError, RecursionError):
            if isinstance(record := _decoder.decode(line), dict):
                if "features" in record and record.keys() & {"id", "ids"}:
                    return True
                only_labels &= record.keys() <= _LABEL_FIELDS
    return only_labels


def events(text: Text, as_label: bool = False) -> Iterator[list[Event | Reject]]:
    """The events in runs, with an empty run whenever a live pipe is quiet."""
    for block in text.blocks:
        if block is None:
            yield []
            continue
        lines = block.each()
        while some := list(islice(lines, BLOCK_EVENTS)):
            yield [decode(line, f"{text.name}, line {at}", as_label=as_label) for at, line in some]


def records(text: Text) -> Sheet:
    """A row for each object. Nested values become columns such as `size.width` and `vector.0`."""
    return Sheet(None, _blocks(text))


def _blocks(text: Text) -> Iterator[Block | None]:
    names: dict[str, str] = {}  # every spelling of a key, to the first
    for block in text.valid():
        if block is None:
            yield None
            continue
        lines = block.decoded()
        while some := list(islice(lines, BLOCK_ROWS)):
            good, error = until_error(_rows(text.name, some, names))
            if good:
                numbers, rows = zip(*good, strict=True)
                header = list(dict.fromkeys(names.values()))
                columns = text_columns(header, [list(map(row.get, header)) for row in rows])
                yield Block(columns, len(rows), lines_of(text.name, numbers))
            if error:
                raise error


def _rows(
    file: str, lines: Iterable[tuple[int, str]], names: dict[str, str]
) -> Iterator[tuple[int, dict[str, str | None]]]:
    for number, line in lines:
        place = f"{file}, line {number}"
        try:
            record = _decoder.decode(line)
            if not isinstance(record, dict):
                raise InputError(f"{place}: JSON Lines has one object on each line")
            row = _flat(record)
            if "\\u" in line:  # it may be half of a character
                "".join([*row, *filter(None, row.values())]).encode()
        except json.JSONDecodeError as error:
            raise InputError(
                f"{place}, column {error.colno}: not a JSON object on one line ({error.msg})"
            ) from error
        except (RecursionError, UnicodeEncodeError) as error:
            raise InputError(f"{place}: this JSON cannot be read ({error})") from error
        if not row.keys() <= names.keys():
            check_names(list(row), place)
            first = {fold(name): name for name in names.values()}
            names |= {key: first.setdefault(fold(key), key) for key in row}
            check_names(list(first), place)
        yield number, dict(zip(map(names.__getitem__, row), row.values(), strict=True))


def _flat(value: Any, prefix: str = "") -> dict[str, str | None]:
    keys, items = (value, value.values()) if isinstance(value, dict) else (range(len(value)), value)
    names = keys if isinstance(value, dict) and not prefix else [f"{prefix}{key}" for key in keys]
    if {str, NoneType}.issuperset(map(type, items)):
        return value if names is value else dict(zip(names, items, strict=True))
    row: dict[str, str | None] = {}
    for name, item in zip(names, items, strict=True):
        if isinstance(item, dict | list):
            row |= _flat(item, f"{name}.")
        else:
            row[name] = str(item).lower() if isinstance(item, bool) else item
    return row
