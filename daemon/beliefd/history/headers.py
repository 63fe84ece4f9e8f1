"""Finds a column by a name that a spreadsheet may have dressed up."""

import re
from collections.abc import Sequence


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip()).casefold()


def find_column(name: str, header: Sequence[str]) -> str | None:
    """The column of that name, or else the one that differs only in case, spaces, hyphens and underscores."""
    if name in header:
        return name
    matches = [column for column in header if _plain(column) == _plain(name)]
    if len(matches) > 1:
        raise ValueError(f'the columns "{matches[0]}" and "{matches[1]}" could both be {name}. Rename one.')
    return matches[0] if matches else None
