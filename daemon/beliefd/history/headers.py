"""Finds a table's header, and its columns by names that a spreadsheet may have dressed up."""

import csv
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

_MOST_TITLE_LINES = 50
_LONGEST_HEADER = 100_000


@dataclass(frozen=True)
class Header:
    line: int
    separator: str
    columns: list[str]

    @cached_property
    def padding(self) -> str:
        """What a blank line may hold."""
        return " \t\n".replace(self.separator, "")


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip()).casefold()


def read_header(lines: Iterator[str], names: Collection[str]) -> Header:
    """Takes the lines up to the first that has one of `names` for a cell. Raises `ValueError`."""
    wanted, likeliest = set(map(_plain, names)), list[str]()
    for number, line in enumerate(islice(lines, _MOST_TITLE_LINES), start=1):
        text = line[:_LONGEST_HEADER].replace("\0", "")
        splits = {sign: next(csv.reader([text], delimiter=sign, skipinitialspace=True), []) for sign in ",;\t|"}
        separator = max(splits, key=lambda sign: (len(wanted & set(map(_plain, splits[sign]))), len(splits[sign])))
        columns = [cell.strip() for cell in splits[separator]]
        if wanted & set(map(_plain, columns)):
            if twice := [column for column in columns if column and columns.count(column) > 1]:
                raise ValueError(f'the column "{twice[0]}" appears twice.')
            return Header(number, separator, columns)
        likeliest = likeliest if len(likeliest) > 1 else max(likeliest, columns, key=len)
    raise ValueError(no_column_for(names, likeliest))


def no_column_for(names: Collection[str], columns: Sequence[str]) -> str:
    return f"no column is called {' or '.join(names)[:300]}. The columns are: {', '.join(columns)[:300] or 'none'}."


def find_column(name: str, columns: Sequence[str]) -> str | None:
    """The column of that name, or else the one that differs only in case, spaces, hyphens and underscores."""
    if name in columns:
        return name
    matches = [column for column in columns if _plain(column) == _plain(name)]
    if len(matches) > 1:
        raise ValueError(f'the columns "{matches[0]}" and "{matches[1]}" could both be {name}. Rename one.')
    return matches[0] if matches else None
