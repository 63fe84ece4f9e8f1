"""A history file's columns, through DuckDB, with the line of any cell that cannot be read."""

import itertools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
from numpy.typing import NDArray

from beliefd.files.problems import BadFileError, Place


def connect() -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(config={"autoinstall_known_extensions": False, "autoload_known_extensions": False})
    connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
    return connection


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """DuckDB's errors as mistakes in a file."""
    try:
        yield
    except duckdb.Error as error:
        cause = (
            str(error).split("Error: ", 1)[-1].split("\nPossible")[0].split("\nLINE")[0].split("The search space")[0]
        )
        raise Place(str(path)).error(" ".join(cause.split())[:400]) from None


class Table:
    """CSV, Parquet or JSON Lines, by extension. Rows in which every cell is empty are left out."""

    def __init__(self, path: Path) -> None:
        self.path, self._database = path, connect()
        self._enums = itertools.count()
        if not path.is_file() or not path.stat().st_size:
            raise Place(str(path)).error("the file is empty." if path.is_file() else "there is no such file.")
        suffix = path.suffix.lower()
        self._is_csv = suffix not in (".parquet", ".jsonl", ".ndjson", ".json")
        reader = "read_csv(?, all_varchar = true, header = true)" if self._is_csv else "read_json(?, sample_size = -1)"
        reader = "read_parquet(?)" if suffix == ".parquet" else reader
        # DuckDB takes a name as a pattern.
        self._pattern = "".join(f"[{sign}]" if sign in "*?[" else sign for sign in str(path.resolve()))
        with blaming(path):
            self._database.execute(f"CREATE TABLE history AS FROM {reader}", [self._pattern])
        self.types: dict[str, str] = dict(
            self._database.sql("SELECT column_name, column_type FROM (DESCRIBE history)").fetchall()
        )
        self._database.execute(f"DELETE FROM history WHERE {' AND '.join(f'{quoted(c)} IS NULL' for c in self.types)}")
        self.rows = int(self.scalar("count(*)"))

    def scalar(self, expression: str) -> Any:
        return self._database.sql(f"SELECT {expression} FROM history").fetchall()[0][0]

    def column(self, expression: str) -> NDArray[Any]:
        """The expression, which must never be null, for every row."""
        with blaming(self.path):
            return np.asarray(self._database.sql(f"SELECT {expression} AS it FROM history").fetchnumpy()["it"])

    def parsed(self, name: str, parse: Callable[[str | None], Any], only: str = "true") -> NDArray[Any]:
        """A column through `parse`, called once for each distinct cell. Rows that fail `only` count as empty."""
        text, enum = f"CASE WHEN {only} THEN CAST({quoted(name)} AS VARCHAR) END", f"cells{next(self._enums)}"
        self._database.execute(
            f"CREATE TYPE {enum} AS ENUM (SELECT DISTINCT {text} AS it FROM history WHERE it IS NOT NULL)"
        )
        cells = [None, *self._database.sql(f"SELECT enum_range(NULL::{enum})").fetchall()[0][0]]
        codes = self.column(f"coalesce(enum_code(CAST({text} AS {enum})) + 1::BIGINT, 0)")
        present, first_rows = np.unique(codes, return_index=True)
        results: list[Any] = [0] * len(cells)
        for row, code in sorted(zip(first_rows.tolist(), present.tolist(), strict=True)):
            try:
                results[code] = parse(cells[code])
            except ValueError as error:
                raise self.error(row, name, str(error).rstrip(".") + ".") from None
        return np.take(results, codes)

    def error(self, row: int, name: str, message: str) -> BadFileError:
        position = int(self.column("rowid")[row])
        if not self._is_csv:
            return Place(str(self.path), None, f"row {position + 1}, column {name}").error(message)
        skipped = self._database.execute(
            "SELECT SkipRows FROM sniff_csv(?, header = true)", [self._pattern]
        ).fetchall()[0][0]
        with self.path.open("rb") as file:
            lines = (number for number, line in enumerate(file, 1) if number > skipped and line.strip())
            return Place(str(self.path), next(itertools.islice(lines, position + 1, None), None), name).error(message)
