"""A history file's column of times, as instants."""

from datetime import UTC, timedelta, tzinfo

import numpy as np
from numpy.typing import NDArray

from beliefd.history.table import Table, quoted
from beliefd.readings.times import EPOCH, NO_TIME, SECOND, in_zone, parse_stamp

_DATE_FIRST = r"^\s*\d{4}[-/]\d\d?[-/]\d\d?($|[T ])"
_ENDS_IN_ZONE = r":[\d.]+ ?([Zz]|UTC|GMT|[+-]\d\d(:?\d\d)?)\s*$"
_MINUTE = 60 * SECOND


def read_times(table: Table, name: str, zone: tzinfo, assets: NDArray[np.int64]) -> NDArray[np.int64]:
    column, kind = quoted(name), table.types[name]
    typed = kind.startswith(("TIMESTAMP", "DATE"))
    text = f"CAST({column} AS VARCHAR)"
    readable = "true" if typed else f"regexp_matches({text}, '{_DATE_FIRST}')"
    instant = f"CASE WHEN {readable} THEN epoch_us(TRY_CAST({column if typed else text} AS TIMESTAMPTZ)) END"
    times = table.column(f"coalesce({instant}, {NO_TIME})")
    dated = times != NO_TIME
    if zone is not UTC and "ZONE" not in kind:
        local = dated & ~table.column(f"coalesce(regexp_matches({text}, '{_ENDS_IN_ZONE}'), false)")
        times[local] = _localised(times[local], zone, assets[local])
    if not dated.all():
        others = table.parsed(name, lambda cell: parse_stamp(cell, zone, 0) if cell else NO_TIME, f"{instant} IS NULL")
        times = np.where(dated, times, others)
    if (times == NO_TIME).any():
        raise table.error(int((times == NO_TIME).argmax()), name, "this row has no time.")
    return times


def _localised(wall_clock: NDArray[np.int64], zone: tzinfo, assets: NDArray[np.int64]) -> NDArray[np.int64]:
    """In the hour that comes twice, an asset's rows are in its second coming once their time has stepped back."""
    minutes, which = np.unique(wall_clock // _MINUTE, return_inverse=True)
    both = [in_zone(EPOCH + timedelta(minutes=minute), zone) for minute in minutes.tolist()]
    first, second = (np.array(both, np.int64).reshape(-1, 2)[which] + (wall_clock % _MINUTE)[:, None]).T
    latest: dict[int, int] = {}
    for row in np.flatnonzero(first < second).tolist():
        if first[row] < latest.get(assets[row], NO_TIME):
            first[row] = second[row]
        latest[assets[row]] = first[row]
    return np.asarray(first)
