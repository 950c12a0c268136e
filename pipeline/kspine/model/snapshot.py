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
    data = encode(state)
    with replacing(path) as file:
        file.write(data)


def read(path: Path) -> State:
    """The state that `write` stored, or a `SnapshotError` that says what is wrong."""
    with path.open("rb", buffering=0) as file:
        header = file.read(HEADER.size)  # a large file of another kind is refused unread
        return decode(header + file.read() if header.startswith(MAGIC) else header, str(path))


def encode(state: State) -> bytearray:
    """The bytes of a snapshot."""
    data = bytearray(HEADER.size)
    msgspec.msgpack.Encoder().encode_into(state, data, HEADER.size)
    checksum = xxhash.xxh3_64_intdigest(memoryview(data)[HEADER.size :])
    HEADER.pack_into(data, 0, MAGIC, VERSION, checksum)
    return data


def decode(data: bytes, place: str) -> State:
    """The inverse of `encode`. `place` names the bytes in a `SnapshotError`."""
    if len(data) < HEADER.size or not data.startswith(MAGIC):
        raise SnapshotError(f"{place}: not a kspine snapshot, or cut short")
    _, version, checksum = HEADER.unpack_from(data)
    if version != VERSION:
        raise SnapshotError(
            f"{place}: snapshot format {version}, but this release reads format {VERSION}; "
            "upgrade kspine"
        )
    body = memoryview(data)[HEADER.size :]
    if xxhash.xxh3_64_intdigest(body) != checksum:
        raise SnapshotError(f"{place}: the snapshot is truncated or damaged (wrong checksum)")
    try:
        return msgspec.msgpack.decode(body, type=State)
    except msgspec.DecodeError as error:
        raise SnapshotError(f"{place}: the snapshot is malformed ({error})") from error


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
