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


def connect() -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(config={"autoinstall_known_extensions": False, "autoload_known_extensions": False})
    connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
    return connection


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
        if not path.exists() or (path.is_file() and not path.stat().st_size):
            raise Place(str(path)).error("the file is empty." if path.exists() else "there is no such file.")
        loaders = {".parquet": self._load_parquet} | dict.fromkeys((".jsonl", ".ndjson", ".json"), self._load_json)
        with blaming(path):
            load = loaders.get(path.suffix.lower())
            titles = load(glob.escape(str(path.resolve()))) if load else self._load_csv(names)
        described = self._database.sql("SELECT column_name, column_type FROM (DESCRIBE history)").fetchall()
        # For each of the user's names, the column's name in SQL and its type.
        self.columns: dict[str, tuple[str, str]] = dict(zip(titles, described, strict=True))

    def _load_parquet(self, pattern: str) -> list[str]:
        titles = [row[0] for row in self._database.execute("DESCRIBE FROM read_parquet(?)", [pattern]).fetchall()]
        renamed = ", ".join(f"c{position}" for position in range(len(titles)))
        self._database.execute(f"CREATE TABLE history AS FROM read_parquet(?) AS file({renamed})", [pattern])
        return titles

    def _load_json(self, pattern: str) -> list[str]:
        """Every value as text, as in a CSV file, so that DuckDB guesses no types."""
        self._database.execute("CREATE TABLE objects AS FROM read_json_objects(?)", [pattern])
        keys = self._database.sql("SELECT DISTINCT unnest(json_keys(json)) FROM objects ORDER BY 1").fetchall()
        titles = [key for (key,) in keys] or [""]
        pointers = ["/" + title.replace("~", "~0").replace("/", "~1") for title in titles]
        cells = ", ".join(f"nullif(cells[{position + 1}], '') AS c{position}" for position in range(len(titles)))
        rows = "SELECT json_extract_string(json, ?::VARCHAR[]) AS cells FROM objects"
        self._database.execute(f"CREATE TABLE history AS SELECT {cells} FROM ({rows})", [pointers])
        self._database.execute("DROP TABLE objects")
        return titles

    def _load_csv(self, names: Collection[str]) -> list[str]:
        """From a copy with plain line ends, so that DuckDB has nothing to guess and skips nothing."""
        with tempfile.NamedTemporaryFile("w", encoding="utf-8", newline="\n") as copy:
            with reading(self.path) as file, Place(str(self.path), 1).blaming():
                self.header = header = read_header(file, names)
                copy.write("-\n" * header.line)
                copy.writelines(line if line.strip(header.padding) else "\n" for line in file)
            copy.flush()
            columns = {f"c{position}": "VARCHAR" for position in range(len(header.columns))}
            options = """auto_detect = false, header = false, quote = '"', escape = '"', new_line = '\\n'"""
            query = f"CREATE TABLE history AS FROM read_csv(?, sep = ?, columns = ?, skip = ?, {options})"
            self._database.execute(query, [copy.name, header.separator, columns, header.line])
        return [title or f"#{position + 1}" for position, title in enumerate(header.columns)]

    def drop_empty_rows(self, only_at_end: bool) -> int:
        """Returns how many rows are left."""
        filled = " OR ".join(f"{column} IS NOT NULL" for column, _ in self.columns.values())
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
        text, enum = f"CASE WHEN {only} THEN CAST({self.columns[name][0]} AS VARCHAR) END", f"cells{next(self._enums)}"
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
        if self.header is None or not self.path.is_file():
            return Place(str(self.path), None, f"row {position + 1}, column {name}").error(message)
        with reading(self.path) as file:
            lines = itertools.islice(enumerate(file, start=1), self.header.line, None)
            numbers = (number for number, line in lines if line.strip(self.header.padding) or len(self.columns) == 1)
            return Place(str(self.path), next(itertools.islice(numbers, position, None), None), name).error(message)
