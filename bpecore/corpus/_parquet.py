"""One column of a Parquet file, a few rows at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any

from .. import _native
from .._util._extras import require
from ..errors import CorpusError
from . import _reading
from ._blocks import too_long
from ._files import Part
from ._reading import Reading, Skipped
from ._records import missing_field

MAGIC = b"PAR1\x15"  # with the first byte of a header, so that text may begin with "PAR1"


@contextmanager
def _opened(file: IO[bytes], name: str) -> Iterator[Any]:
    arrow = require("pyarrow", "parquet", "reading a Parquet file")
    parquet = require("pyarrow.parquet", "parquet", "reading a Parquet file")
    try:
        yield parquet.ParquetFile(file, buffer_size=_reading.BLOCK_SIZE, pre_buffer=False)
    except (arrow.ArrowException, OSError, UnicodeError) as error:
        if isinstance(error, MemoryError) or getattr(error, "errno", None):
            raise
        raise CorpusError(
            f"{name}: the Parquet file is damaged or cut off ({str(error).strip()}): get a new copy"
        ) from None


def row_groups(part: Part) -> int:
    with open(part.path, "rb") as file, _opened(file, part.name) as table:
        return int(table.num_row_groups)


def rows(
    file: IO[bytes], part: Part, reading: Reading, skipped: Skipped, on_read: Callable[[int], Any]
) -> Iterator[bytes]:
    field = reading.field
    with _opened(file, part.name) as table:
        _check_column(table.schema_arrow, field, part.name)
        groups = [table.metadata.row_group(i) for i in range(table.num_row_groups)]
        start, end = part.span or (0, len(groups))
        first = row = sum(group.num_rows for group in groups[:start])
        total = sum(group.num_rows for group in groups[start:end])
        reported = 0
        for index in range(start, end):
            count = _batch_rows(groups[index], field)
            for batch in table.iter_batches(count, [index], [field], use_threads=False):
                for text in batch.column(0).cast("large_binary").to_pylist():
                    row += 1
                    if text is None:
                        skipped.bad(f"{part.name}, row {row}: the field {field!r} is null")
                    elif len(text) > _reading.MAX_RECORD:
                        raise too_long(f"{part.name}, row {row}")
                    elif not reading.binary and _native.utf8_error(text) >= 0:
                        problem = f"{part.name}, row {row}: not valid UTF-8"
                        skipped.bad(problem, 'pass encoding="binary" for raw bytes')
                    else:
                        yield text
                done = (part.size or 0) * (row - first) // max(total, 1)
                on_read(done - reported)
                reported = done


def _batch_rows(group: Any, field: str) -> int:
    """About a block's worth, but few enough that all may repeat one value that fills the column."""
    columns = map(group.column, range(group.num_columns))
    size = max([1, *(c.total_uncompressed_size for c in columns if c.path_in_schema == field)])
    usual = _reading.BLOCK_SIZE * group.num_rows // size
    return int(max(min(usual, 4 * _reading.MAX_RECORD // size, 1024), 1))


def _check_column(schema: Any, field: str, name: str) -> None:
    if schema.names.count(field) != 1:
        raise CorpusError(": ".join([name, *missing_field(field, schema.names)]))
    kind = schema.field(field).type
    values = kind.value_type if str(kind).startswith("dictionary") else kind
    if str(values).removeprefix("large_").removesuffix("_view") not in ("string", "binary"):
        raise CorpusError(f"{name}: the field {field!r} holds {kind}, not strings: name another")
