"""The snapshot file: a versioned, checksummed MessagePack tree of plain values and arrays.

Loading one runs no code from it. The layout is described in docs/formats.md.
"""

import struct
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import xxhash

from kspine.atomic import replacing
from kspine.errors import SnapshotError

State = dict[str, Any]

MAGIC = b"KSPINE\r\n"
VERSION = 1
HEADER = struct.Struct("<8sIQ")  # magic, format version, XXH3-64 of the body
ARRAY = 1  # the MessagePack extension code of an array


def write(path: Path, state: State) -> None:
    """Store `state` atomically."""
    body = msgspec.msgpack.encode(state, enc_hook=_pack)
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
        return msgspec.msgpack.decode(body, type=State, ext_hook=_unpack)
    except (ValueError, TypeError, msgspec.DecodeError) as error:
        raise SnapshotError(f"{path}: the snapshot is malformed ({error})") from error


def _pack(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    content = np.ascontiguousarray(value).reshape(-1).view(np.uint8).data
    return msgspec.msgpack.Ext(
        ARRAY, msgspec.msgpack.encode([value.dtype.str, value.shape, content])
    )


def _unpack(_code: int, data: memoryview) -> Any:
    kind, shape, content = msgspec.msgpack.decode(data, type=tuple[str, list[int], memoryview])
    return np.frombuffer(content, np.dtype(kind)).reshape(shape).copy()
