"""The keys of the messages that were taken, for as long as a second delivery could still count."""

from typing import Annotated

import numpy as np

from beliefd.compiled.kernel import entry, inline
from beliefd.compiled.record import Record, Structured, array_of
from beliefd.monitor.window import Window

ENTRY = np.dtype([("key", np.int64), ("asset", np.int64), ("slice", np.int64)])
Table = Annotated[Structured, array_of(ENTRY)]


class Seen(Record):
    """A hash table with linear probing. A key of 0 marks an empty place."""

    table: Table
    count: int
    limit: int  # for `count`, so that probing stays short

    @inline
    def _place_of(self, key: int, asset: int) -> int:
        table, mask = self.table, len(self.table) - 1
        place = (key ^ key >> 32) & mask
        while table[place]["key"] and (table[place]["key"] != key or table[place]["asset"] != asset):
            place = (place + 1) & mask
        return place

    @inline
    def has(self, key: int, asset: int, window: Window) -> bool:
        found = self.table[self._place_of(key, asset)]
        return bool(found["key"]) and window.is_open(asset, found["slice"])

    @inline
    def add(self, key: int, asset: int, slice_number: int) -> None:
        found = self.table[self._place_of(key, asset)]
        self.count += found["key"] == 0
        found["key"], found["asset"], found["slice"] = key, asset, slice_number

    def make_room(self, window: Window, more: int) -> None:
        """Forget what is now too late anyway, and leave room for at least `more` keys."""
        kept = self.table[: _move_forward_what_matters(self.table, window)]
        self.table = np.zeros(1 << (2 * len(kept) + 2 * more + 8192).bit_length(), ENTRY)
        self.count, self.limit = 0, len(self.table) * 2 // 3
        _add_all(self, kept)


@entry
def _move_forward_what_matters(table: Table, window: Window) -> int:
    count = 0
    for place in range(len(table)):
        if table[place]["key"] and window.is_open(table[place]["asset"], table[place]["slice"]):
            table[count] = table[place]
            count += 1
    return count


@entry
def _add_all(seen: Seen, entries: Table) -> None:
    for index in range(len(entries)):
        seen.add(entries[index]["key"], entries[index]["asset"], entries[index]["slice"])
