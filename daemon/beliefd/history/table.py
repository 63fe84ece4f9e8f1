"""A history file's columns, through DuckDB, with the line of any cell that cannot be read."""

import glob
import itertools
import re
import tempfile
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
from numpy.typing import NDArray

from beliefd.files.problems import BadFileError, Place, reading
from beliefd.history.headers import Header, read_header

_READERS = {".parquet": "read_parquet(?)"} | dict.fromkeys(
    (".jsonl", ".ndjson", ".json"), "read_json(?, sample_size = -1)"
)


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
        if ragged := re.search(r"Line: (\d+).*Expected Number of Columns: (\d+) Found: (\d+)", str(error), re.DOTALL):
            line, expected, found = map(int, ragged.groups())
            message = f"the header has {expected} cells, and this row {'more' if found > expected else 'fewer'}."
            raise Place(str(path), line).error(message) from None
        cause = re.split(r"\n(?:Possible|LINE)", str(error).split("Error: ", 1)[-1])[0]
        raise Place(str(path)).error(" ".join(cause.split())[:400]) from None


class Table:
    """CSV, Parquet or JSON Lines, by extension. The header of a CSV file is its first line with one of `names`."""

    def __init__(self, path: Path, names: Collection[str]) -> None:
        self.path, self._database = path, connect()
        self._enums = itertools.count()
        self.header: Header | None = None
        if not path.is_file() or not path.stat().st_size:
            raise Place(str(path)).error("the file is empty." if path.is_file() else "there is no such file.")
        if reader := _READERS.get(path.suffix.lower()):
            # DuckDB takes a name as a pattern.
            with blaming(path):
                self._database.execute(f"CREATE TABLE history AS FROM {reader}", [glob.escape(str(path.resolve()))])
        else:
            self._load_csv(names)
        described = self._database.sql("SELECT column_name, column_type FROM (DESCRIBE history)")
        self.types: dict[str, str] = dict(described.fetchall())

    def _load_csv(self, names: Collection[str]) -> None:
        """From a copy with plain line ends, so that DuckDB has nothing to guess and skips nothing."""
        with tempfile.NamedTemporaryFile("w", encoding="utf-8", newline="\n") as copy:
            with reading(self.path) as file, Place(str(self.path), 1).blaming():
                self.header = header = read_header(file, names)
                copy.write("\n" * header.line if len(header.columns) > 1 else "")
                copy.writelines("\n" if line.isspace() else line for line in file)
            copy.flush()
            columns = {name or f"#{position + 1}": "VARCHAR" for position, name in enumerate(header.columns)}
            with blaming(self.path):
                options = """auto_detect = false, header = false, quote = '"', escape = '"', new_line = '\\n'"""
                query = f"CREATE TABLE history AS FROM read_csv(?, sep = ?, columns = ?, {options})"
                self._database.execute(query, [copy.name, header.separator, columns])

    def drop_empty_rows(self, only_at_end: bool) -> int:
        """Returns how many rows are left."""
        filled = " OR ".join(f"{quoted(name)} IS NOT NULL" for name in self.types)
        last = self.scalar(f"coalesce(max(rowid) FILTER ({filled}), -1)") if only_at_end else -1
        self._database.execute(f"DELETE FROM history WHERE rowid > ? AND NOT ({filled})", [last])
        return int(self.scalar("count(*)"))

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
        if self.header is None:
            return Place(str(self.path), None, f"row {position + 1}, column {name}").error(message)
        with reading(self.path) as file:
            lines = itertools.islice(enumerate(file, start=1), self.header.line, None)
            numbers = (number for number, line in lines if line.strip() or len(self.types) == 1)
            return Place(str(self.path), next(itertools.islice(numbers, position, None), None), name).error(message)
