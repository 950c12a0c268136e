"""The `--state` folder: one snapshot of every model, the columns and the ledger."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypedDict

import msgspec

from kspine.errors import InputError, SnapshotError
from kspine.files.features import Schema
from kspine.files.ledger import Ledger
from kspine.model import snapshot
from kspine.model.table import Label
from kspine.stream.loop import Streams

SNAPSHOT = "state.kspine"
LOCK = "lock"


class _Stream(TypedDict):
    model: snapshot.State
    labels: list[Label]


class _Saved(msgspec.Struct):
    streams: dict[str, _Stream]
    columns: Schema
    ledger: Ledger


@dataclass(slots=True)
class Memory:
    """All that one run leaves for the next. It is saved whole, so its parts always agree."""

    streams: Streams
    folder: Path | None = None
    schema: Schema = field(default_factory=dict)
    ledger: Ledger = field(default_factory=Ledger)

    def save(self) -> None:
        if self.folder and self.streams:
            plain = msgspec.to_builtins({"columns": self.schema, "ledger": self.ledger})
            snapshot.write(self.folder / SNAPSHOT, {"streams": self.streams.state(), **plain})


@contextmanager
def remembered(folder: Path | None, streams: Streams) -> Iterator[Memory]:
    """What `folder` holds, with its models in `streams`, for this process alone."""
    memory = Memory(streams, folder)
    if folder is None:
        yield memory
        return
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: --state needs a folder, but this is a file")
    folder.mkdir(parents=True, exist_ok=True)
    with _locked(folder):
        for draft in folder.glob(f".{SNAPSHOT}.*.part"):  # left by a process that was killed
            draft.unlink()
        if (path := folder / SNAPSHOT).exists():
            try:
                saved = msgspec.convert(snapshot.read(path), _Saved)
            except msgspec.ValidationError as error:
                raise SnapshotError(f"{path}: not a state of `kspine run` ({error})") from error
            memory.schema, memory.ledger = saved.columns, saved.ledger
            streams.restore(saved.streams)
        yield memory


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """SQLite's file lock works on every system, and dies with its process."""
    try:
        lock = sqlite3.connect(folder / LOCK, timeout=0)
    except sqlite3.Error as error:
        raise InputError(f"{folder}: cannot write to this folder ({error})") from error
    with closing(lock):
        try:
            lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
        except sqlite3.Error as error:
            busy = error.sqlite_errorcode == sqlite3.SQLITE_BUSY
            problem = "another kspine process is using this state" if busy else error
            raise InputError(f"{folder}: {problem}") from error
        yield
