"""A table as a Dask frame."""

from __future__ import annotations

import atexit
import os
import tempfile
from typing import TYPE_CHECKING

from ._command import Error, extra
from ._trace import read_parts

if TYPE_CHECKING:
    import dask.dataframe
    import pandas
    import pyarrow

# Parts are small, and a task costs a millisecond. This much Parquet is some million rows.
PARTITION_BYTES = 16 << 20


def frame(
    parts: list[str], schema: pyarrow.Schema, scratch: tempfile.TemporaryDirectory[str]
) -> dask.dataframe.DataFrame:
    dataframe = extra("dask.dataframe", "cluster")
    # Frames made from this one know nothing of the trace, and may be computed at any time.
    atexit.register(scratch.cleanup)
    partitions: list[list[str]] = [[]]
    size = 0
    for part in parts:
        if size >= PARTITION_BYTES:
            partitions.append([])
            size = 0
        partitions[-1].append(part)
        try:
            size += os.path.getsize(part)
        except OSError as cause:
            raise Error(f"a part of the trace is missing: {cause}\nOpen it again.") from None
    return dataframe.from_map(_read, partitions, schema=schema, meta=_read([], schema))


def _read(
    parts: list[str], schema: pyarrow.Schema, columns: list[str] | None = None
) -> pandas.DataFrame:
    """Dask passes `columns` when a computation needs only some."""
    import pandas
    import pyarrow

    if columns:
        schema = pyarrow.schema([schema.field(name) for name in columns])
    table = read_parts(parts, schema).to_pandas(types_mapper=pandas.ArrowDtype)
    return table if columns is None else table[columns]
