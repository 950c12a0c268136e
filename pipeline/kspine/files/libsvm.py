"""LIBSVM's `label index:value ...` lines, in which an index that is left out means 0."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np
import pyarrow as pa

from kspine.errors import InputError
from kspine.files.sheet import Block, Kind, Sheet, lines_of, until_error
from kspine.files.text import Text
from kspine.model.table import MAX_FEATURES

BLOCK_ROWS = 1_024  # rows are made dense, and may be MAX_FEATURES wide
LINE = re.compile(r"([^\s:,;]+\s+)?((\d+|qid):[^\s:,;]+\s*)+(#.*)?")

_Row = tuple[int, str | None, dict[str, float]]


def read(text: Text, known: Iterable[str]) -> Sheet:
    """The rows of `text`. Indices that are `known` from earlier files are 0 from the first row."""
    kinds = {name: Kind.NUMBER for name in known if name.isdecimal()}
    return Sheet(None, _blocks(text, kinds), label="label", kinds=kinds)


def _blocks(text: Text, kinds: dict[str, Kind]) -> Iterator[Block | None]:
    for lines in text.each():
        if lines is None:
            yield None
            continue
        while some := list(islice(lines, BLOCK_ROWS)):
            since = dict.fromkeys(kinds, 0)
            rows, error = until_error(_rows(text.name, some, since))
            kinds |= dict.fromkeys(since, Kind.NUMBER)
            if rows:
                yield _dense(text.name, rows, since)
            if error:
                raise error


def _rows(file: str, lines: list[tuple[int, str]], since: dict[str, int]) -> Iterator[_Row]:
    """Parse the lines, and note in `since` the first row that has each new index."""
    split = ((number, line.partition("#")[0].split()) for number, line in lines)
    for row, (number, tokens) in enumerate(pair for pair in split if pair[1]):
        label = None if ":" in tokens[0] else tokens[0]
        values: dict[str, float] = {}
        for column, token in enumerate(tokens, 1):
            if (column == 1 and label) or token.startswith("qid:"):
                continue
            index, _, value = token.partition(":")
            try:
                name = str(int(index))
                if name in values or not index.isdecimal():
                    raise ValueError(index)
                values[name] = np.nan if value == "?" else float(value)
            except ValueError as error:
                raise InputError(
                    f"{file}, line {number}, column {column}: expected a new index and a number, "
                    f"like 3:0.5, but found {token[:60]!r}"
                ) from error
        new = [name for name in values if name not in since]
        if len(since) + len(new) > MAX_FEATURES:
            raise InputError(f"{file}, line {number}: more than {MAX_FEATURES:,} features")
        since |= dict.fromkeys(new, row)
        yield number, label, values


def _dense(file: str, rows: list[_Row], since: dict[str, int]) -> Block:
    # Missing, not 0, before its first row: so it is taken in there, wherever the block began.
    columns = {name: np.where(np.arange(len(rows)) < row, np.nan, 0) for name, row in since.items()}
    numbers, labels, points = zip(*rows, strict=True)
    for row, values in enumerate(points):
        for name, value in values.items():
            columns[name][row] = value
    arrays = {name: pa.array(values) for name, values in columns.items()}
    return Block(
        {"label": pa.array(labels, pa.string()), **arrays}, len(rows), lines_of(file, numbers)
    )
