"""The snapshot file: a versioned, checksummed MessagePack tree of plain values.

Loading one runs no code from it. The layout is described in docs/formats.md.
"""

import struct
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np
import xxhash

from kspine.arrays import resized
from kspine.atomic import replacing
from kspine.errors import SnapshotError

State = dict[str, Any]
Kind = TypeVar("Kind")

MAGIC = b"KSPINE\r\n"
VERSION = 1
HEADER = struct.Struct("<8sIQ")  # magic, format version, XXH3-64 of the body


def write(path: Path, state: State) -> None:
    """Store `state` atomically."""
    body = msgspec.msgpack.encode(state)
    with replacing(path) as file:
        file.write(HEADER.pack(MAGIC, VERSION, xxhash.xxh3_64_intdigest(body)))
        file.write(body)


def read(path: Path) -> State:
    """The state that `write` stored, or a `SnapshotError` that says what is wrong."""
    with path.open("rb") as file:
        header = file.read(HEADER.size)
        if len(header) < HEADER.size or not header.startswith(MAGIC):
            raise SnapshotError(f"{path}: not a kspine snapshot, or cut short")
        _, version, checksum = HEADER.unpack(header)
        if version != VERSION:
            raise SnapshotError(
                f"{path}: snapshot format {version}, but this release reads format {VERSION}; "
                "upgrade kspine"
            )
        body = file.read()
    if xxhash.xxh3_64_intdigest(body) != checksum:
        raise SnapshotError(f"{path}: the snapshot is truncated or damaged (wrong checksum)")
    try:
        return msgspec.msgpack.decode(body, type=State)
    except msgspec.DecodeError as error:
        raise SnapshotError(f"{path}: the snapshot is malformed ({error})") from error


def flatten(value: Any) -> Any:
    """A copy of a tree of structs and arrays, in the plain values that `write` takes."""
    return msgspec.to_builtins(value, builtin_types=(bytes,), enc_hook=_pack)


def restore(state: Any, kind: type[Kind]) -> Kind:
    """The inverse of `flatten`."""
    try:
        return msgspec.convert(state, kind, builtin_types=(bytes,), dec_hook=_unpack)
    except msgspec.ValidationError as error:
        raise SnapshotError(
            f"the snapshot holds no model that kspine can read ({error})"
        ) from error


def _pack(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    kind = np.lib.format.dtype_to_descr(value.dtype)
    return {"dtype": kind, "shape": value.shape, "data": value.tobytes()}


def _unpack(_kind: type, packed: Any) -> Any:
    kind = packed["dtype"]
    dtype = np.dtype(kind if isinstance(kind, str) else [tuple(field) for field in kind])
    return resized(np.frombuffer(packed["data"], dtype).reshape(packed["shape"]))
