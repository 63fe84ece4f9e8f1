"""Gives each table of a planned tree its cells, and each contraction its index maps."""

from collections.abc import Container, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from beliefd.inference.discrete.schedule import BLOCK, RIGHT, Schedule
from beliefd.inference.discrete.tree import ONE, Scope, Table, needed, size_of
from beliefd.inference.layout import Layout, Program, table_of


def emit_schedule(
    results: Sequence[Table],
    cells: dict[Table, int],
    likelihoods: Container[Table],
    sizes: Mapping[str, int],
    layout: Layout,
    program: Program,
) -> tuple[Schedule, list[tuple[Table, Table, Table]]]:
    """The schedule, and each step's (left, right, target). Adds to `cells` the tables that have no place yet."""
    cells[ONE] = layout.share_one(1.0)
    steps, operands, maps, used = [], [], [], 0
    for table in needed(results):
        # The kernel reads the right operand from cells, so a shared table goes on the left.
        left, right = sorted(table.operands, key=lambda found: (cells[found] >= 0, -size_of(found.scope, sizes)))
        if cells[right] < 0:
            cells[right] = program.copy(cells[right], size_of(right.scope, sizes))
        if table not in cells:
            cells[table] = layout.cells(size_of(table.scope, sizes))
        summed = tuple(name for name in dict.fromkeys(left.scope + right.scope) if name not in table.scope)
        kept_map, summed_map = (_offsets(sizes, scope, left, right, table) for scope in (table.scope, summed))
        sharing = size_of((name for name in table.scope if name not in right.scope), sizes)
        kept_map, blocked = _in_blocks(kept_map, sharing) if summed else (kept_map, 0)
        spans = (used, len(kept_map), blocked, used + len(kept_map), len(summed_map))
        plain = [not operand.operands and operand not in likelihoods for operand in (left, right)]
        steps.append((cells[left], cells[right], cells[table], *spans, *plain, table.maximises))
        operands.append((left, right, table))
        maps += [kept_map, summed_map]
        used += len(kept_map) + len(summed_map)
    normalised = table_of([(cells[table], size_of(table.scope, sizes)) for table in dict.fromkeys(results)], 2)
    return Schedule(steps=np.array(steps, np.int64), maps=np.concatenate(maps), results=normalised), operands


def _in_blocks(kept: NDArray[np.int32], sharing: int) -> tuple[NDArray[np.int32], int]:
    """The entries with those in blocks first, and how many these are. `sharing` have each right offset."""
    groups = kept[np.argsort(kept[:, RIGHT], kind="stable")].reshape(-1, sharing, 3)
    if sharing % BLOCK == BLOCK - 1:  # it is quicker to compute one entry twice than three apart
        groups = np.concatenate([groups, groups[:, -1:]], axis=1)
    whole = groups.shape[1] // BLOCK * BLOCK
    return np.concatenate([groups[:, :whole].reshape(-1, 3), groups[:, whole:].reshape(-1, 3)]), len(groups) * whole


def _offsets(sizes: Mapping[str, int], scope: Scope, *operands: Table) -> NDArray[np.int32]:
    """(entries of `scope`, operands): what each combination of its states adds to an operand's index."""
    offsets = np.zeros((1, len(operands)), np.int32)
    for name in scope:
        strides = [size_of(o.scope[o.scope.index(name) + 1 :], sizes) if name in o.scope else 0 for o in operands]
        steps = np.outer(np.arange(sizes[name.name]), strides).astype(np.int32)
        offsets = (offsets[:, None] + steps).reshape(-1, len(operands))
    return offsets
