"""Bytes into blocks of whole lines, from a file or as they come down a pipe."""

import codecs
import gzip
import io
import queue
import threading
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice

from kspine.errors import InputError
from kspine.files.sheet import Block, lines_of, peek, text_columns, until_error

BLOCK_BYTES = 2**21  # enough that the cost of a call per column is lost among the rows
MAX_LINE = 2**26  # bytes in a line, or in a quoted cell
HEAD_LINES = 100  # a layout is settled from these
QUIET_SECONDS = 0.3  # a pipe that is silent for this long is live: answer what has come


@dataclass(frozen=True, slots=True)
class Lines:
    """Whole lines in UTF-8, each ended by a line feed."""

    first: int  # the number of the first, from 1
    data: bytes

    def each(self) -> Iterator[tuple[int, bytes]]:
        """The lines that are not blank, stripped, with their numbers."""
        stripped = map(bytes.strip, self.data.split(b"\n"))
        return ((number, line) for number, line in enumerate(stripped, self.first) if line)


class Text:
    """A text file, read once. A None among its blocks means that a live pipe has gone quiet."""

    def __init__(self, name: str, file: io.BufferedIOBase, encoding: str, live: bool) -> None:
        try:
            "".encode(encoding)
        except LookupError as error:
            raise InputError(f"--encoding: there is no text encoding {encoding!r}") from error
        self.name = name
        self._encoding = encoding
        read = file.read1 if live else file.read
        chunks = iter(lambda: read(BLOCK_BYTES), b"")
        self.blocks = self._lines(_watched(chunks) if live else chunks)

    def head(self, ready: Callable[[list[str]], bool]) -> list[str]:
        """The first lines, left unread. On a quiet pipe, fewer will do if they are `ready`."""

        def start(ahead: list[Lines]) -> list[bytes]:
            lines = (line for block in ahead for line in io.BytesIO(block.data))
            return list(islice(lines, HEAD_LINES))

        def enough(ahead: list[Lines], quiet: bool) -> bool:
            lines = start(ahead)
            if quiet:
                return ready([line.decode(errors="replace") for line in lines])
            return len(lines) == HEAD_LINES

        ahead, self.blocks = peek(self.blocks, enough)
        lines = start(ahead)
        if lines and (lines[0].startswith((b"\xff\xfe", b"\xfe\xff")) or b"\0" in lines[0][:2]):
            raise self._undecodable(1)
        return [line.decode(errors="replace") for line in lines]

    def valid(self) -> Iterator[Lines | None]:
        """The blocks, up to the first line that is not text."""
        for block in self.blocks:
            try:
                if block:
                    block.data.decode()
            except UnicodeDecodeError as error:
                assert block
                good = block.data[: block.data.rfind(b"\n", 0, error.start) + 1]
                if good:
                    yield Lines(block.first, good)
                raise self._undecodable(block.first + good.count(b"\n")) from error
            yield block

    def each(self) -> Iterator[Iterable[tuple[int, str]] | None]:
        """The valid blocks as numbered lines, for formats that are parsed a line at a time."""
        for block in self.valid():
            yield ((at, line.decode()) for at, line in block.each()) if block else None

    def _undecodable(self, line: int) -> InputError:
        return InputError(
            f"{self.name}, line {line}: this is not {self._encoding} text; save the file as UTF-8, "
            "or name its encoding, such as --encoding cp1252 or --encoding utf-16"
        )

    def _lines(self, chunks: Iterator[bytes | None]) -> Iterator[Lines | None]:
        # Bad bytes are carried through, so that one bad event need not end a stream of them.
        decoder = codecs.getincrementaldecoder(self._encoding)("surrogateescape")
        newlines = io.IncrementalNewlineDecoder(decoder, translate=True)
        number, rest = 1, ""

        def block(text: str) -> Lines:
            text = text.removeprefix("\ufeff") if number == 1 else text
            return Lines(number, text.encode(errors="surrogateescape"))

        try:
            for chunk in chunks:
                if chunk is None:
                    yield None
                    continue
                whole, end, part = newlines.decode(chunk).rpartition("\n")
                if end:
                    yield block(rest + whole + end)
                    number, rest = number + whole.count("\n") + 1, ""
                rest += part
                if len(rest) > MAX_LINE:
                    raise InputError(f"{self.name}, line {number}: over {MAX_LINE >> 20} MiB long")
            if rest := rest + newlines.decode(b"", final=True):
                yield block(rest.removesuffix("\n") + "\n")
        except UnicodeError as error:
            raise self._undecodable(number) from error
        except GZIP_ERRORS as error:
            raise damaged(f"{self.name}, line {number}", error) from error


GZIP_ERRORS = (EOFError, gzip.BadGzipFile, zlib.error)


def damaged(place: str, error: Exception) -> InputError:
    return InputError(f"{place}: the file is damaged or cut short ({error})")


@contextmanager
def refusing(place: str, *errors: type[Exception]) -> Iterator[None]:
    """Turn a library's complaints about a file into ours."""
    try:
        yield
    except InputError:
        raise
    except errors as error:
        raise damaged(place, error) from error


def text_block(
    file: str, names: list[str], rows: Iterable[tuple[int, list[str]]]
) -> Iterator[Block]:
    """Numbered rows as a block, and then the error that cut them short, if one did."""
    good, error = until_error(rows)
    if good:
        numbers, cells = zip(*good, strict=True)
        yield Block(text_columns(names, cells), len(good), lines_of(file, numbers))
    if error:
        raise error


def _watched(chunks: Iterator[bytes]) -> Iterator[bytes | None]:
    """The chunks of a pipe, with a None for every quiet spell. `select` is not portable."""
    arrived: queue.Queue[bytes | Exception] = queue.Queue(maxsize=32)

    def pump() -> None:
        try:
            for chunk in chunks:
                arrived.put(chunk)
            arrived.put(b"")
        except Exception as error:  # raised again in the reading thread
            arrived.put(error)

    threading.Thread(target=pump, daemon=True).start()
    while True:
        try:
            items = [arrived.get(timeout=QUIET_SECONDS)]
        except queue.Empty:
            yield None
            continue
        items += [arrived.get() for _ in range(arrived.qsize())]  # a pipe's chunks are small
        yield b"".join(item for item in items if isinstance(item, bytes))
        if isinstance(items[-1], Exception):
            raise items[-1]
        if not items[-1]:
            return
