"""The tables of `kspine video`, read and written as `kspine run` does."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import BinaryIO

import msgspec

from kspine.atomic import replacing
from kspine.errors import InputError
from kspine.files import cells
from kspine.files.options import Options
from kspine.files.reader import is_pipe, opened
from kspine.files.sheet import BadCell
from kspine.files.writer import label_cells
from kspine.model.table import Label
from kspine.video.marks import Marks, is_header, layout_of, mark

MAX_ROWS = 2_000_000  # in a labels file: a row for every frame of 18 hours

Cell = Label | None


def read_marks(path: Path, encoding: str = "utf-8") -> tuple[Marks, list[str]]:
    """A labels file, and what there is to say about how it was read."""
    options = Options(header=False, encoding=encoding)  # times and ranges look like names
    marks, layout, count = [], None, 0
    with opened(path, options) as source:
        sheet = source.sheet(options, {})
        for block in filter(None, sheet.blocks):
            if (count := count + block.size) > MAX_ROWS:
                raise InputError(f"{source.name}: a labels file has at most {MAX_ROWS:,} rows")
            columns = list(block.columns.values())
            texts = (cells.trimmed(one).fill_null("").to_pylist() for one in columns)
            rows, top = list(zip(*texts, strict=True)), 0
            if sheet.header:
                layout = layout_of(list(block.columns), rows, source.name)
            elif layout is None:
                top = int(is_header(rows[0]))
                layout = layout_of(rows[0] if top else None, rows[top:], source.name)
            try:
                labels = cells.read_labels(columns[layout.label])
            except BadCell as bad:
                raise InputError(f"{block.place(bad.row)}: {bad}") from bad
            marks += [
                mark(layout, rows[at], label, partial(block.place, at))
                for at, label in enumerate(labels)
                if at >= top and label is not None  # an empty cell is a question left open
            ]
    return Marks(marks), [f"{source.name}: {note}" for note in sheet.notes]


def check_no_answers(option: str, path: Path, encoding: str) -> None:
    """Refuse an output that holds someone's labels, such as answered questions."""
    if not path.is_file():
        return
    with path.open("rb") as file:
        top = file.readline(2**12)
    if b"confidence" in top and b"guess" not in top:
        return  # the result of an earlier run
    marks = None
    with suppress(InputError):
        marks = read_marks(path, encoding)[0].marks
    if marks or (marks is None and b"label" in top.replace(b"\0", b"").lower()):
        raise InputError(
            f"{path}: {option} would overwrite answers or other labels. Name a new file"
        )


class Table:
    """Rows as CSV, TSV or JSON Lines, by the file's suffix. It is opened by the first of them."""

    def __init__(
        self, path: Path | None, names: Sequence[str], live: bool, stack: ExitStack
    ) -> None:
        self._path, self._names, self._live, self._stack = path, names, live, stack
        self._file: BinaryIO | None = None
        suffix = path.suffix.lower() if path else ""
        self._json = suffix in (".jsonl", ".ndjson")
        self._separator = "\t" if suffix == ".tsv" else ","
        # A label is escaped once, and its cell then costs a look-up.
        self._spell = [
            _text if name in ("label", "guess", "file") else _number for name in self._names
        ]
        self._confidence = names.index("confidence")

    def write(self, rows: Iterable[Sequence[Cell]]) -> None:
        """Write these at once, so that a reader of a pipe need not wait for more."""
        data = "".join(map(self._line, rows))
        if self._file is None:
            self._file = self._open()
            data = ("" if self._json else f"{self._separator.join(self._names)}\n") + data
        self._file.write(data.encode())
        self._file.flush()

    def _line(self, row: Sequence[Cell]) -> str:
        row = list(row)
        if isinstance(confidence := row[self._confidence], float):
            row[self._confidence] = round(confidence, 4)
        if self._json:
            return msgspec.json.encode(dict(zip(self._names, row, strict=True))).decode() + "\n"
        return self._separator.join([f(c) for f, c in zip(self._spell, row, strict=True)]) + "\n"

    def _open(self) -> BinaryIO:
        if self._path is None:
            return sys.stdout.buffer
        if self._live or is_pipe(self._path):  # there may be no end to wait for
            return self._stack.enter_context(self._path.open("wb"))
        return self._stack.enter_context(replacing(self._path))


@contextmanager
def table(path: Path | None, names: Sequence[str], live: bool = False) -> Iterator[Table]:
    """A table in `path` or on standard output. Unless `live`, an error leaves `path` as it was."""
    with ExitStack() as stack:
        yield (rows := Table(path, names, live, stack))
        rows.write([])  # no rows still get their header


def write_table(path: Path | None, names: Sequence[str], rows: Iterable[Sequence[Cell]]) -> None:
    with table(path, names) as out:
        out.write(rows)


@lru_cache(maxsize=2**14, typed=True)
def _text(value: Cell) -> str:
    return "" if value is None else str(label_cells([value])[0].as_py())


def _number(value: Cell) -> str:
    return "" if value is None else str(value)
