"""A history file's column of times, as instants."""

from collections import defaultdict
from datetime import UTC, timedelta, tzinfo

import numpy as np
from numpy.typing import NDArray

from beliefd.history.table import Table
from beliefd.readings.times import EPOCH, NO_TIME, SECOND, in_zone, parse_stamp

_DATE = r"^\s*\d{4}[-/]\d\d?[-/]\d\d?"
_WITHOUT_ZONE = _DATE + r"([T ]+[\d:.]+)?\s*$"
_COMPACT_DATE = r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d(\d{4}|\d{6})?"
_MINUTE, _DAY = 60 * SECOND, 86_400 * SECOND
_EARLIEST, _LATEST = (parse_stamp(date, UTC, 0) for date in ("1000-01-01", "5000-01-01"))


def read_times(table: Table, name: str, zone: tzinfo, assets: NDArray[np.int64]) -> NDArray[np.int64]:
    column, kind = table.columns[name]
    typed, text = kind.startswith(("TIMESTAMP", "DATE")), f"CAST({column} AS VARCHAR)"
    readable = "true" if typed else f"regexp_matches({text}, '{_DATE}($|[T ])')"
    instant = f"CASE WHEN {readable} THEN epoch_us(TRY_CAST({column if typed else text} AS TIMESTAMPTZ)) END"
    times = table.column(f"coalesce({instant}, {NO_TIME})")
    dated = times != NO_TIME
    if not dated.all():
        if table.scalar(f"bool_and(regexp_full_match({text}, '{_COMPACT_DATE}'))"):
            raise table.error(0, name, "these look like dates without their hyphens. Write them like 2027-01-02 10:00.")
        others = table.parsed(name, lambda cell: parse_stamp(cell, zone, 0) if cell else NO_TIME, f"{instant} IS NULL")
        times = np.where(dated, times, others)
    for row in np.flatnonzero((times < _EARLIEST) | (times > _LATEST))[:1].tolist():
        fault = "this row has no time." if times[row] == NO_TIME else "this is not between the years 1000 and 5000."
        raise table.error(row, name, fault)
    if zone is not UTC:
        local = dated & table.column(f"coalesce(regexp_matches({text}, '{_WITHOUT_ZONE}'), false)")
        times[local] = _localised(times[local], zone, assets[local])
    return times


def _localised(wall_clock: NDArray[np.int64], zone: tzinfo, assets: NDArray[np.int64]) -> NDArray[np.int64]:
    """In the hour that comes twice, an asset's rows are in its second coming once their time has stepped back."""
    minutes, which = np.unique(wall_clock // _MINUTE, return_inverse=True)
    both = [in_zone(EPOCH + timedelta(minutes=minute), zone) for minute in minutes.tolist()]
    first, second = (np.array(both, np.int64).reshape(-1, 2)[which] + (wall_clock % _MINUTE)[:, None]).T
    doubtful = defaultdict(list)
    for row in np.flatnonzero(first < second).tolist():
        doubtful[assets[row], wall_clock[row] // _DAY].append(row)
    newest_first = np.sign(np.diff(wall_clock)).sum() < 0
    for listed in doubtful.values():
        rows = listed[::-1] if newest_first else listed
        steps = np.diff(first[rows])
        # Hourly rows do not step back: they stand still, once.
        if len(back := np.flatnonzero(steps <= 0 if len(rows) == 2 else steps < 0)):
            first[rows[back[0] + 1 :]] = second[rows[back[0] + 1 :]]
    return np.asarray(first)
