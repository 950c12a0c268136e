"""Parquet. Lists and structs become columns such as `vector.0` and `size.width`."""

from collections.abc import Iterator
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from kspine.errors import InputError
from kspine.files.sheet import BLOCK_CELLS, Array, Block, Kind, Sheet, check_names, rows_of
from kspine.files.text import refusing
from kspine.model.table import MAX_FEATURES

_ERRORS = (pa.ArrowException, OSError, UnicodeDecodeError)


def read(name: str, file: IO[bytes]) -> Sheet:
    with refusing(name, *_ERRORS):
        # Without a buffer size, a whole row group is read at once, and one may be the whole file.
        source = pq.ParquetFile(file, pre_buffer=False, buffer_size=2**16)
        check_names(source.schema_arrow.names, name)
        # The first list in a column sets its length, so look until each has had one.
        lengths: dict[str, int] = {}
        names = []
        for batch in source.iter_batches(batch_size=256, use_threads=False):
            names = list(_columns(batch, lengths, name, 0, check=False))
            if -1 not in lengths.values():
                break
    check_names(names, name)
    kinds = {column: Kind.ID for column in names if column.startswith("__index_level_")}
    blocks = _blocks(name, source, lengths, BLOCK_CELLS // max(len(names), 1))
    names = names or source.schema_arrow.names
    return Sheet(names, blocks, kinds=kinds, rows=source.metadata.num_rows)


def _blocks(
    name: str, source: pq.ParquetFile, lengths: dict[str, int], size: int
) -> Iterator[Block]:
    before = 0
    with refusing(name, *_ERRORS):
        for batch in source.iter_batches(batch_size=size, use_threads=False):
            yield Block(_columns(batch, lengths, name, before), len(batch), rows_of(name, before))
            before += len(batch)


def _columns(
    batch: pa.RecordBatch, lengths: dict[str, int], file: str, before: int, check: bool = True
) -> dict[str, Array]:
    def flat(name: str, cells: Array) -> Iterator[tuple[str, Array]]:
        if pa.types.is_dictionary(cells.type):
            yield from flat(name, cells.dictionary_decode())
        elif pa.types.is_struct(cells.type):
            for field, part in zip(cells.type, cells.flatten(), strict=True):
                yield from flat(f"{name}.{field.name}", part)
        elif _is_vector(cells.type):
            found = pc.list_value_length(cells)
            if lengths.setdefault(name, -1) < 0 and len(known := found.drop_null()):
                lengths[name] = known[0].as_py()
            length = lengths[name]
            row = pc.index(pc.not_equal(found, length), True).as_py()
            if (check and row >= 0) or length > MAX_FEATURES:
                raise InputError(
                    f"{rows_of(file, before)(max(row, 0))}, column {name!r}: the lists must be "
                    f"of one length, which is at most {MAX_FEATURES:,}; the first has {length:,}"
                )
            for at in range(length):
                yield f"{name}.{at}", pc.list_element(cells, at) if check else None
        elif pa.types.is_large_string(cells.type) or pa.types.is_string_view(cells.type):
            yield name, cells.cast(pa.string())
        else:
            yield name, cells

    pairs = zip(batch.schema.names, batch.columns, strict=True)
    return {name: cells for pair in pairs for name, cells in flat(*pair)}


def _is_vector(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType) and (
        pa.types.is_floating(kind.value_type) or pa.types.is_integer(kind.value_type)
    )
