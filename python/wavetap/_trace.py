"""Reads a trace. The command does the reading and the analysis, so both give the same answers."""

from __future__ import annotations

import html
import json
import os
import sys
import tempfile
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Union

from ._command import Error, IncompleteTraceWarning, extra, run

if TYPE_CHECKING:
    import dask.dataframe
    import duckdb
    import pandas
    import polars
    import pyarrow

StrPath = Union[str, "os.PathLike[str]"]

ARROW_TYPES = {"integer": "int64", "real": "float64", "text": "string"}
SQL_TYPES = {"integer": "bigint", "real": "double", "text": "varchar"}


@dataclass(frozen=True)
class Verdict:
    """Whether a trace has all that it should. It is true if the trace is complete."""

    complete: bool
    #: What is missing: each has `kind`, `count` and `reason`.
    losses: list[dict[str, Any]]

    def __bool__(self) -> bool:
        return self.complete


class Trace:
    """A trace, as `wavetap.open` gives it.

    Its tables and verdict are those of the moment when it was opened, with whatever was still in a
    journal. `sql`, `report`, `html` and `diff` read it afresh.
    """

    def __init__(self, path: StrPath) -> None:
        self.path = Path(path).absolute()
        # Takes the parts that are made from a journal or from another profiler's file.
        self._scratch = tempfile.TemporaryDirectory(prefix="wavetap-")
        listing = json.loads(run("parts", str(self.path), variables={"TMPDIR": self._scratch.name}))
        self._tables: dict[str, dict[str, Any]] = listing["tables"]
        self._verdict = Verdict(listing["complete"], listing["losses"])

    def __repr__(self) -> str:
        return f"wavetap.open({str(self.path)!r})"

    def __fspath__(self) -> str:
        return str(self.path)

    @property
    def tables(self) -> list[str]:
        """The names of its tables."""
        return list(self._tables)

    def verdict(self) -> Verdict:
        """What `wavetap check` says."""
        return self._verdict

    def arrow(self, table: str, columns: Sequence[str] | None = None) -> pyarrow.Table:
        """A table, in memory. Needs `wavetap[arrow]`."""
        return self._read(table, columns, "arrow")

    def pandas(self, table: str, columns: Sequence[str] | None = None) -> pandas.DataFrame:
        """A table, with Arrow's types, so that times stay exact. Needs `wavetap[pandas]`."""
        arrow_type = extra("pandas", "pandas").ArrowDtype
        return self._read(table, columns, "pandas").to_pandas(types_mapper=arrow_type)

    def polars(self, table: str, columns: Sequence[str] | None = None) -> polars.DataFrame:
        """A table. Needs `wavetap[polars]`."""
        frame = extra("polars", "polars").DataFrame
        return frame(self._read(table, columns, "polars"))

    def dask(self, table: str, columns: Sequence[str] | None = None) -> dask.dataframe.DataFrame:
        """A table that workers read when it is computed, so they must see the trace under the same
        path. Needs `wavetap[cluster]`."""
        from ._dask import frame

        return frame(self._parts(table), self._schema(table, columns, "cluster"), self._scratch)

    def duckdb(self) -> duckdb.DuckDBPyConnection:
        """A new connection with a view for each table, for large questions. Needs
        `wavetap[duckdb]`."""
        connection: duckdb.DuckDBPyConnection = extra("duckdb", "duckdb").connect()
        self._warn_of_losses(3)
        for name, table in self._tables.items():
            # The first branch gives every column, also those that an older trace lacks.
            nulls = (f'null::{SQL_TYPES[kind]} as "{it}"' for it, kind in table["columns"])
            view = f"select {', '.join(nulls)} where false"
            if table["parts"]:
                files = ", ".join(map(_duckdb_file, table["parts"]))
                options = "union_by_name = true, hive_partitioning = false"
                view += f" union all by name from read_parquet([{files}], {options})"
            connection.execute(f'create view "{name}" as {view}')
        _keep_while(connection, self._scratch)
        return connection

    def sql(self, statement: str) -> list[dict[str, Any]]:
        """The rows of `wavetap query`, which takes SQLite's dialect."""
        printed = run("query", "--format=json", "--", str(self.path), statement)
        rows: list[dict[str, Any]] = json.loads(printed)
        self._warn_of_losses(3)
        return rows

    def report(self, *, cluster: str | None = None) -> dict[str, Any]:
        """What `wavetap report --format json` prints. With the address of a Dask scheduler, its
        workers do the reading, which needs `wavetap[cluster]`."""
        words = ["--format=json", str(self.path), *([f"--cluster={cluster}"] if cluster else [])]
        printed = run("report", *words, variables={"WAVETAP_PYTHON": sys.executable})
        report: dict[str, Any] = json.loads(printed)
        return report

    def diff(self, after: StrPath) -> dict[str, Any]:
        """What changed from this trace to `after`; see `wavetap.diff`."""
        return diff(self, after)

    def html(self) -> str:
        """The HTML report, as one page."""
        return run("report", "--format=html", str(self.path))

    def _repr_html_(self) -> str:
        """Jupyter shows this. The frame keeps the report's styles and scripts from the notebook."""
        return (
            f'<iframe srcdoc="{html.escape(self.html())}" sandbox="allow-scripts" '
            'title="wavetap report" style="width: 100%; height: 80vh; border: 0"></iframe>'
        )

    def _table(self, name: str) -> dict[str, Any]:
        if name not in self._tables:
            raise Error(f"a trace has no table {name!r}\nIt has {', '.join(self._tables)}.")
        return self._tables[name]

    def _parts(self, table: str) -> list[str]:
        parts: list[str] = self._table(table)["parts"]
        return parts

    def _schema(self, table: str, columns: Sequence[str] | None, needs: str) -> pyarrow.Schema:
        kinds = dict(self._table(table)["columns"])
        wanted = list(kinds) if columns is None else columns
        if isinstance(wanted, str):
            wanted = [wanted]
        for name in wanted:
            if name not in kinds:
                raise Error(f"{table} has no column {name!r}\nIt has {', '.join(kinds)}.")
        if table != "losses":
            self._warn_of_losses(4 if needs == "cluster" else 5)
        return extra("pyarrow", needs).schema([(it, ARROW_TYPES[kinds[it]]) for it in wanted])

    def _read(self, table: str, columns: Sequence[str] | None, needs: str) -> pyarrow.Table:
        return read_parts(self._parts(table), self._schema(table, columns, needs))

    def _warn_of_losses(self, stacklevel: int) -> None:
        if not self._verdict.complete:
            message = f"{self.path} is incomplete; its verdict() says why"
            warnings.warn(message, IncompleteTraceWarning, stacklevel=stacklevel)


def open(path: StrPath) -> Trace:
    """Opens a trace, or a file that `wavetap import` reads. It may still be recorded, or have been
    left by a killed recorder."""
    return Trace(path)


def diff(before: StrPath | Sequence[StrPath], after: StrPath | Sequence[StrPath]) -> dict[str, Any]:
    """What `wavetap diff --format json` prints. Each side is one trace, or several runs."""
    arguments = []
    for flag, side in (("--before", before), ("--after", after)):
        runs = [side] if isinstance(side, (str, os.PathLike)) else side
        arguments += [f"{flag}={os.path.abspath(path)}" for path in runs]
    changes: dict[str, Any] = json.loads(run("diff", "--format=json", *arguments))
    return changes


def read_parts(parts: list[str], schema: pyarrow.Schema) -> pyarrow.Table:
    """A column that a part lacks is NULL."""
    import pyarrow.dataset

    try:
        return pyarrow.dataset.dataset(parts, schema=schema, format="parquet").to_table()
    except (OSError, pyarrow.ArrowException) as cause:
        next_step = "Open the trace again, on a machine that sees all of it."
        raise Error(f"cannot read a part of the trace: {cause}\n{next_step}") from None


def _duckdb_file(path: str) -> str:
    """DuckDB takes each path for a pattern."""
    import glob

    return "'" + glob.escape(path).replace("'", "''") + "'"


def _keep_while(user: object, scratch: object) -> None:
    import weakref

    weakref.finalize(user, id, scratch)
