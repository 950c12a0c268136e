"""From a sheet to points: find the label and the id, and turn the other columns into numbers."""

import re
from collections.abc import Iterator, Sequence

import msgspec
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from kspine.errors import InputError
from kspine.files import cells, kinds
from kspine.files.markers import Markers
from kspine.files.options import Decimal, Options
from kspine.files.sheet import (
    Array,
    BadCell,
    Block,
    Kind,
    Sheet,
    find,
    fold,
    in_column,
    listed,
    peek,
)
from kspine.model.table import MAX_FEATURES, MAX_TEXT, Id, Table
from kspine.stream.events import Event, Points, Reject

SAMPLE_ROWS = 1_000  # columns are judged on these
MAX_CATEGORIES = 256  # in one column; each is a feature
MAX_VALUES = 2**22  # in one event, since categories make rows far wider than their text
FEATURES = (Kind.NUMBER, Kind.CATEGORY)
_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum|summe|gesamt")


class Column(msgspec.Struct):
    """What a later file must know to encode a column the same way."""

    name: str  # as first spelt
    kind: Kind
    categories: list[str] = []


Schema = dict[str, Column]  # by folded name, in the order first met


class Encoder:
    """Reads one sheet's points, and extends `schema` with the columns and categories it meets."""

    def __init__(self, file: str, sheet: Sheet, options: Options, schema: Schema) -> None:
        self._file, self._sheet, self._options, self._schema = file, sheet, options, schema
        self.notes, self.markers = sheet.notes, Markers(options.unlabelled)
        self.columns: dict[str, Column] = {}  # by this file's names
        self._notations: dict[str, cells.Notation] = {}
        self.rows = 0
        self.latest: dict[str, Array] = {}
        ahead, self._blocks = peek(
            sheet.blocks, lambda ahead, quiet: quiet or sum(b.size for b in ahead) >= SAMPLE_ROWS
        )
        sample = self.sample = _sample(ahead)
        self.names = sheet.names or list(sample)
        self.label = self._named("--label", options.label) if options.label else sheet.label
        self.id = self._named("--id", options.id) if options.id else sheet.id
        self.forced = self._forced_kinds()
        self._decimal = options.decimal or self._file_decimal(sample)
        self._check_against_stored()
        self._spot_unnamed_id(sample)
        for name in self.names:
            self._meet(name, sample.get(name, pa.array([], pa.string())))

    def batches(self) -> Iterator[list[Event | Reject]]:
        """The rows as events, numbered from 0 if no column holds ids. Empty on a quiet pipe."""
        last = None
        for block in self._blocks:
            if block is None:
                yield []
                continue
            last = block
            size = max(1, MAX_VALUES // self._width(block))
            for start in range(0, block.size, size):
                yield from self._until_bad(block.cut(start, start + size))
        self._check_ending(last)

    def written(self, row: int) -> dict[str, object]:
        """A row of the latest batch as the file has it, without its id and its label."""
        roles = {fold(name) for name in (self.id, self.label) if name}
        return {
            name: column[row : row + 1].cast(pa.string())[0].as_py()
            for name, column in self.latest.items()
            if fold(name) not in roles and kinds.is_readable(column)
        }

    def _width(self, block: Block) -> int:
        """The most features that a block's rows can have."""
        width = len(block.columns)
        for name, texts in block.columns.items():
            column = self.columns.get(name) or Column(name, Kind.EMPTY)
            if column.kind in (Kind.CATEGORY, Kind.EMPTY) and cells.is_text(texts):
                width += min(MAX_CATEGORIES, len(column.categories) + len(texts.unique()))
        return width

    def _named(self, option: str, wanted: str) -> str:
        """The column that an option means. Where rows name their own, it may be yet to come."""
        name = find(self.names, wanted)
        if name is None and self._sheet.names is not None:
            raise self._no_column(option, wanted)
        return name or wanted

    def _no_column(self, option: str, wanted: str) -> InputError:
        names = listed(list(self.columns) or self.names)
        return InputError(f"{self._file}: {option} {wanted!r} is no column. The columns: {names}")

    def _forced_kinds(self) -> dict[str, Kind]:
        options = self._options
        forced: dict[str, Kind] = {}
        for option, wanted, kind in (
            ("--numeric", options.numeric, Kind.NUMBER),
            ("--categorical", options.categorical, Kind.CATEGORY),
            ("--ignore", options.ignore, Kind.IGNORED),
        ):
            forced |= {fold(self._named(option, name)): kind for name in wanted}
        if self.label is not None and self.label == self.id:
            raise InputError(f"{self._file}: {self.label!r} cannot be both the label and the id")
        roles = ((self.id, Kind.ID), (self.label, Kind.LABEL))
        return forced | {fold(name): kind for name, kind in roles if name is not None}

    def _file_decimal(self, sample: dict[str, Array]) -> Decimal | None:
        """The decimal mark for columns whose own numbers do not show it."""
        texts = [
            column
            for name, column in sample.items()
            if cells.is_text(column) and fold(name) not in self.forced
        ]
        if all(cells.plain_numbers(column) is not None for column in texts):
            return None
        rows = max(20, 10 * SAMPLE_ROWS // len(texts))  # a wide file shows it in fewer
        return cells.decimal_mark(t for column in texts for t in kinds.present(column[:rows]))

    def _check_against_stored(self) -> None:
        stored = [key for key, column in self._schema.items() if column.kind in FEATURES]
        if self._sheet.names is None:
            return
        here = set(map(fold, self.names)) - {fold(name) for name in (self.label, self.id) if name}
        lacking = [self._schema[key].name for key in stored if key not in here]
        # Without names, a column more or less would silently shift all the others.
        if lacking and (len(lacking) == len(stored) or not self._sheet.header):
            raise InputError(
                f"{self._file}: the stored model has features that this file lacks: "
                f"{listed(lacking)}. The columns: {listed(self.names)}"
            )
        if lacking:
            self.notes.append(f"not in this file, so taken as missing: {listed(lacking)}")

    def _spot_unnamed_id(self, sample: dict[str, Array]) -> None:
        free = [name for name in sample if fold(name) not in self.forced]
        if self._sheet.header or self._sheet.kinds or self.id or len(free) < 2:
            return
        if kinds.is_unnamed_id(sample[free[0]], [sample[name] for name in free[1:]]):
            self._sheet.kinds[free[0]] = Kind.ID

    def _meet(self, name: str, sample: Array) -> None:
        """Settle what a column is, unless it has been empty so far."""
        key = fold(name)
        column = self.columns[name] = self._schema.setdefault(key, Column(name, Kind.EMPTY))
        if key in self.forced:
            column.kind = self.forced[key]
        elif column.kind is Kind.EMPTY:
            alone = len(self.names) - len(self.forced) <= 1
            column.kind = kinds.judge(name, sample, self._sheet.kinds.get(name), alone)
        needed = column.kind in FEATURES or name in (self.label, self.id)
        if needed and not kinds.is_readable(sample):
            raise InputError(f"{self._file}, column {name!r}: expected numbers or text")
        self._notations[name] = self._notation(sample if column.kind is Kind.NUMBER else sample[:0])

    def _notation(self, sample: Array) -> cells.Notation:
        plain = self._decimal is not Decimal.COMMA or not cells.is_text(sample)
        if not len(sample) or (plain and cells.plain_numbers(sample) is not None):
            return cells.Notation(self._decimal)
        texts = kinds.present(sample)
        unit = cells.common_unit(texts)
        bare = cells.Notation(unit=unit).bare(pa.array(texts, pa.string()))
        own = cells.decimal_mark(bare.to_pylist())
        return cells.Notation(self._options.decimal or own or self._decimal, unit)

    def _until_bad(self, block: Block) -> Iterator[list[Event | Reject]]:
        """A block's points. Those before a bad cell are answered, wherever the block began."""
        try:
            points = self._points(block)
        except BadCell as bad:
            if bad.row:
                yield from self._until_bad(block.cut(0, bad.row))
            raise InputError(f"{block.place(bad.row)}, {bad}") from bad
        self.rows += block.size
        self.latest = block.columns
        yield [points]

    def _points(self, block: Block) -> Points:
        for name, column in block.columns.items():
            if name not in self.columns or self.columns[name].kind is Kind.EMPTY:
                self._meet(name, kinds.first_value(column))
        by_key = {fold(name): name for name in block.columns}
        used = [by_key[k] for k, c in self._schema.items() if c.kind in FEATURES and k in by_key]
        if not used:
            found = listed([f"{name} ({column.kind})" for name, column in self.columns.items()])
            raise InputError(f"{block.place(0)}: no column can be a feature: {found}")

        def given(name: str) -> Array:
            absent = fold(name) not in by_key
            return (
                pa.nulls(block.size, pa.string()) if absent else block.columns[by_key[fold(name)]]
            )

        ids: Sequence[Id] = range(self.rows, self.rows + block.size)
        labels, numbers = None, {}
        if self.id is not None:
            with in_column(self.id):
                ids = cells.read_ids(given(self.id))
        if self.label is not None:
            with in_column(self.label):
                labels = self.markers.read(given(self.label))
        for name in used:
            if self.columns[name].kind is Kind.NUMBER:
                with in_column(name):
                    numbers[name] = self._notations[name].read(block.columns[name])
        # Categories are added last, when no cell can fail any more.
        features = {}
        for name in used:
            column = self.columns[name]
            if name in numbers:
                features[column.name] = numbers[name]
            else:
                features |= self._one_hot(column, block.columns[name])
            if len(features) > MAX_FEATURES:
                raise InputError(
                    f"{self._file}: more than {MAX_FEATURES:,} features, counting each category"
                )
        values = np.array(list(features.values())).reshape(len(features), block.size).T
        place = f"{block.place(0)} or soon after"
        return Points(ids=ids, features=Table(list(features), values), labels=labels, place=place)

    def _one_hot(self, column: Column, texts: Array) -> dict[str, NDArray[np.float64]]:
        coded = cells.trimmed(texts).fill_null("").dictionary_encode()  # in order of appearance
        index = {category: at for at, category in enumerate(column.categories)}
        before = len(index)
        keys = [fold(text).rstrip(".") for text in coded.dictionary.to_pylist()]
        for key in keys:
            if key not in cells.MISSING and len(index) < MAX_CATEGORIES:
                index.setdefault(key, len(index))
        column.categories = list(index)
        known = [np.nan if key in cells.MISSING else index.get(key, -1) for key in keys]
        codes = np.array(known)[coded.indices.to_numpy()]
        note = f"{column.name}: values after the first {MAX_CATEGORIES} count as one category"
        if -1 in known and note not in self.notes:
            self.notes.append(note)
        features = {}
        for category, at in index.items():
            hot = np.where(np.isnan(codes), np.nan, codes == at)
            if at >= before:  # missing until its first row, wherever the block began
                hot[: (codes == at).argmax()] = np.nan
            features[f"{column.name}={category}"[:MAX_TEXT]] = hot
        return features

    def _check_ending(self, last: Block | None) -> None:
        if last is None:
            return
        if self._options.label and self.label and find(list(self.columns), self.label) is None:
            raise self._no_column("--label", self.label)
        for name, column in last.columns.items():
            named_rows = self.columns[name].kind in (Kind.ID, Kind.DATE, Kind.TEXT)
            text = column[-1].as_py() if named_rows and cells.is_text(column) else None
            if text and _TOTAL.fullmatch(fold(text)):
                raise InputError(
                    f"{last.place(last.size - 1)}, column {name!r}: {text!r} marks a row of "
                    "totals, which is not a point; remove the row"
                )


def _sample(blocks: list[Block]) -> dict[str, Array]:
    """The first rows of each column, however they were cut into blocks."""
    parts: dict[str, list[Array]] = {}
    room = SAMPLE_ROWS
    for block in blocks:
        for name, column in block.columns.items():
            parts.setdefault(name, []).append(column[:room])
        room = max(0, room - block.size)
    return {name: pa.concat_arrays(arrays) for name, arrays in parts.items()}
