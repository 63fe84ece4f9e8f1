"""Writes columns to CSV, Parquet or JSON Lines. The file appears whole, or not at all."""

import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from beliefd.files.problems import Place
from beliefd.history.table import blaming, connect
from beliefd.readings.values import as_number

FORMATS = {".csv": "csv", ".parquet": "parquet", ".jsonl": "json"}


@dataclass(frozen=True)
class Labels:
    """A column of text, as indices into `names`."""

    codes: NDArray[Any]
    names: Sequence[str]


@dataclass(frozen=True)
class Times:
    instants: NDArray[np.int64]


Columns = dict[str, NDArray[Any] | Labels | Times]


def check_extension(path: Path) -> None:
    if path.suffix.lower() not in FORMATS:
        raise Place(str(path)).error(f"the name must end in one of {', '.join(FORMATS)}.")


@contextmanager
def replacing(path: Path | None) -> Iterator[Path]:
    """A temporary file that takes the place of `path` when the block succeeds. None is standard output."""
    try:
        with tempfile.TemporaryDirectory(dir=path and path.parent, prefix=".beliefd-") as folder:
            draft = Path(folder) / "draft"
            yield draft
            if path:
                draft.replace(path)
            else:
                with draft.open("rb") as file:
                    shutil.copyfileobj(file, sys.stdout.buffer)
    except OSError as error:
        if path is None:
            raise
        raise Place(str(path)).error(f"cannot write it: {error.strerror}.") from None


def write_table(path: Path | None, chunks: Iterable[Columns]) -> None:
    """By the extension of `path`; without one, CSV to standard output."""
    kind = FORMATS[path.suffix.lower()] if path else "csv"
    with replacing(path) as draft, blaming(path or draft), connect() as database:
        database.execute("SET temp_directory = ?", [str(draft.parent)])
        for number, chunk in enumerate(chunks):
            selected, arrays, labels = _select(chunk, kind)
            database.register("chunk", arrays)
            into = "INSERT INTO results" if number else "CREATE TABLE results AS"
            database.execute(f"{into} SELECT {selected} FROM chunk", labels)
        database.execute(f"COPY results TO ? (FORMAT {kind})", [str(draft)])


def _select(chunk: Columns, kind: str) -> tuple[str, dict[str, NDArray[Any]], list[list[str]]]:
    expressions, arrays, labels = [], {}, []
    for position, (name, column) in enumerate(chunk.items()):
        expression = key = f"c{position}"
        if isinstance(column, Labels):
            arrays[key], expression = column.codes.astype(np.int64), f"(?::VARCHAR[])[{key} + 1]"
            labels.append([_inert(label, kind) for label in column.names])
        elif isinstance(column, Times):
            arrays[key], expression = np.ascontiguousarray(column.instants), f"make_timestamp({key})"
            text = f"regexp_replace(strftime({expression}, '%Y-%m-%dT%H:%M:%S.%f'), '(\\.000)?000$', '') || 'Z'"
            expression = f"{expression}::TIMESTAMPTZ" if kind == "parquet" else text
        else:
            arrays[key] = np.ascontiguousarray(column)
        expressions.append(f"{expression} AS {_quoted(_inert(name, kind))}")
    return ", ".join(expressions), arrays, labels


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _inert(text: str, kind: str) -> str:
    """A spreadsheet would run text that starts like a formula."""
    formula = kind == "csv" and text.startswith(("=", "+", "-", "@", "\t", "\r")) and as_number(text) is None
    return f"'{text}" if formula else text
