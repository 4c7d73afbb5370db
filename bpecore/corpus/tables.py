"""One column of a Parquet or Arrow file, a few rows at a time, with no Python object per row."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO, Any

from .. import _native
from .._native.block import Block
from .._native.readers import NullError, arrow_blocks, documents_are_utf8
from .._util import require
from ..errors import CorpusError
from . import file_types, read_options
from .blocks import DOCUMENT_COST, Unparsed, joined, too_long
from .files import OnRead, Part, open_part
from .read_options import AS_BYTES, Reading, Skipped
from .records import BadRecord, first_step, missing_field, not_text

_BUFFER_SIZE = 1 << 16  # a page that is larger is read with one copy less, which gains 4%
_MOST_ROWS = 1 << 13  # decoded at once


def _pyarrow(module: str = "pyarrow") -> Any:
    return require(module, "parquet", "reading a Parquet or Arrow file")


@contextmanager
def _faults_named(name: str, format: str) -> Iterator[None]:
    arrow = _pyarrow()
    try:
        yield
    except BadRecord as fault:  # of every row, so not to be skipped
        raise CorpusError(": ".join([name, *fault.args])) from None
    except (arrow.ArrowException, OSError, UnicodeError) as error:
        if isinstance(error, MemoryError) or getattr(error, "errno", None):
            raise
        cause = str(error).strip()
        raise CorpusError(
            f"{name}: the {format} file is damaged or cut off ({cause}): get a new copy"
        ) from None


# ---- Parquet ----


def _parquet_file(file: IO[bytes]) -> Any:
    return _pyarrow("pyarrow.parquet").ParquetFile(
        file, buffer_size=_BUFFER_SIZE, pre_buffer=False, page_checksum_verification=True
    )


def row_groups(part: Part) -> int:
    with open_part(part) as file, _faults_named(part.name, "Parquet"):
        return int(_parquet_file(file).num_row_groups)


def parquet_rows(
    file: IO[bytes], part: Part, reading: Reading, on_read: OnRead
) -> Iterator[Unparsed]:
    with _faults_named(part.name, "Parquet"):
        table = _parquet_file(file)
        name, path = _column(table.schema_arrow, reading.path)
        groups = [table.metadata.row_group(i) for i in range(table.num_row_groups)]
        start, end = part.span or (0, len(groups))
        first = row = sum(group.num_rows for group in groups[:start])
        total = sum(group.num_rows for group in groups[start:end])
        reported = 0
        for index in range(start, end):
            count = _batch_rows(groups[index], name)
            for batch in table.iter_batches(count, [index], [name], use_threads=False):
                yield from _work(_texts(batch.column(name), path), row, part, reading)
                row += batch.num_rows
                done = (part.size or 0) * (row - first) // max(total, 1)
                on_read(done - reported)
                reported = done


def _batch_rows(group: Any, name: str) -> int:
    """About a block's worth, but few enough that all may repeat one value that fills the column."""
    size = 1
    for column in map(group.column, range(group.num_columns)):
        if f"{column.path_in_schema}.".startswith(f"{name}."):
            size += column.total_uncompressed_size
    usual = read_options.BLOCK_SIZE * group.num_rows // size
    return int(max(min(usual, 4 * read_options.MAX_RECORD // size, _MOST_ROWS), 1))


# ---- Arrow: the stream that `datasets` saves, and the file that is also called Feather ----


def arrow_rows(
    file: IO[bytes], part: Part, reading: Reading, on_read: OnRead
) -> Iterator[Unparsed]:
    with _faults_named(part.name, "Arrow"):
        size = file.seek(0, os.SEEK_END)
        reported = size - (part.size or 0)
        schema, batches = _arrow_batches(file)
        name, path = _column(schema, reading.path)
        row = 0
        for batch in batches:
            column = batch.column(name)
            column.validate(full=True)  # pyarrow trusts the offsets in a file, and C must not
            yield from _work(_texts(column, path), row, part, reading)
            row += batch.num_rows
            on_read(max(file.tell() - reported, 0))
            reported = max(file.tell(), reported)
        on_read(size - reported)


def _arrow_batches(file: IO[bytes]) -> tuple[Any, Iterator[Any]]:
    ipc = _pyarrow("pyarrow.ipc")
    options = ipc.IpcReadOptions(use_threads=False)
    file.seek(0)
    if file.read(len(file_types.ARROW_FILE)) == file_types.ARROW_FILE:
        table = ipc.open_file(file, options=options)
        return table.schema, map(table.get_batch, range(table.num_record_batches))
    file.seek(0)
    stream = ipc.open_stream(file, options=options)
    return stream.schema, iter(stream)


# ---- From a column to blocks ----


def _column(schema: Any, field: str) -> tuple[str, list[str]]:
    """Return the column that `field` starts at, and the steps from there to strings."""
    types = _pyarrow().types
    steps: list[str] = []
    kind = _pyarrow().struct(list(schema))
    path: str | None = field
    while path is not None:
        inner = _inner_types(kind)
        step = first_step(path, inner)
        if step is None:
            raise missing_field(field, [".".join([*steps, name]) for name in inner])
        key, path = step
        if types.is_struct(kind) and kind.get_field_index(key) < 0:
            raise BadRecord(f"several columns are named {key!r}", "rename all but one")
        steps.append(key)
        kind = inner[key]
        if types.is_null(kind):  # a writer that saw only nulls could not know their type
            return steps[0], steps[1:]
    values = kind.value_type if types.is_dictionary(kind) else kind
    if str(values).removeprefix("large_").removesuffix("_view") not in ("string", "binary"):
        raise not_text(field, f"of the type {kind}", list(_inner_types(kind)))
    return steps[0], steps[1:]


def _inner_types(kind: Any) -> dict[str, Any]:
    types = _pyarrow().types
    if types.is_struct(kind):
        return {member.name: member.type for member in kind}
    if types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind):
        return {"*": kind.value_type}
    return {}


def _texts(column: Any, steps: list[str]) -> Any:
    """Return a string for each row, which is null if anything on the way to it is."""
    arrow = _pyarrow()
    if arrow.types.is_null(column.type):
        return arrow.nulls(len(column), arrow.string())
    if not steps:
        return column
    compute = _pyarrow("pyarrow.compute")
    if arrow.types.is_struct(column.type):
        return _texts(compute.struct_field(column, [steps[0]]), steps[1:])
    column = column.cast(arrow.large_list(column.type.value_field))
    items = _texts(column.values, steps[1:]).cast(arrow.large_binary())
    lists = arrow.LargeListArray.from_arrays(column.offsets, items)
    texts = compute.binary_join(lists, arrow.scalar(b"\n", arrow.large_binary()))
    return compute.if_else(column.is_null(), None, texts)


def _work(texts: Any, rows_before: int, part: Part, reading: Reading) -> Iterator[Unparsed]:
    """Yield blocks that point into `texts`. The workers check them."""
    # A batch is about a block, and should seldom be split.
    largest = min(read_options.BLOCK_SIZE * 3 // 2, read_options.MAX_RECORD)
    done = 0
    while done < len(texts):
        try:
            for block in arrow_blocks(texts[done:], largest):
                row = rows_before + done + 1
                if len(block.data) > read_options.MAX_RECORD:
                    raise too_long(f"{part.name}, row {row}")
                count = len(block.ends or ())
                size = len(block.data) + DOCUMENT_COST * count
                yield Unparsed(size, partial(_checked, block, part.name, row, reading.binary))
                done += count
        except NullError:
            done += 1
            problem = f"{part.name}, row {rows_before + done}: the field {reading.path!r} is null"
            yield Unparsed(0, partial(Skipped.bad, problem=problem))


def _checked(block: Block, name: str, first_row: int, binary: bool, skipped: Skipped) -> Block:
    if binary or documents_are_utf8(block):
        return block
    good = []
    for row, text in enumerate(block.documents(), first_row):
        if _native.utf8_error(text) < 0:
            good.append(text)
        else:
            problem = f"{name}, row {row}: not valid UTF-8"
            skipped.bad(problem, AS_BYTES)
    return joined(good)
