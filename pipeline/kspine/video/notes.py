"""Small things that are kept with a source's labels: the order of its classes, and named faces."""

from pathlib import Path
from typing import TypeVar

from kspine.model import snapshot
from kspine.video.places import data_folder

Kind = TypeVar("Kind")


def read_note(name: str, kind: type[Kind]) -> Kind | None:
    path = _path(name)
    return snapshot.restore(snapshot.read(path).get("note"), kind) if path.exists() else None


def write_note(name: str, note: object) -> None:
    for folder in data_folder(), _path(name).parent:
        folder.mkdir(0o700, parents=True, exist_ok=True)
    snapshot.write(_path(name), {"note": note})


def _path(name: str) -> Path:
    return data_folder() / "notes" / f"{name}.kspine"
