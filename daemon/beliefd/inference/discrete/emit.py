"""Gives each table of a planned tree its cells, and each contraction its index maps."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from beliefd.inference.discrete.schedule import BLOCK, RIGHT, Schedule
from beliefd.inference.discrete.tree import Scope, Table, Tree
from beliefd.inference.frame import FramePlan
from beliefd.inference.layout import Program


def emit_schedule(
    tree: Tree,
    marginals: Sequence[Table],
    given: Mapping[Table, int],
    likelihoods: Mapping[Table, int],
    plan: FramePlan,
    program: Program,
) -> tuple[Schedule, dict[Table, int]]:
    """The schedule, and the reference of every table. `given` and `likelihoods` have theirs already."""
    cells = {tree.one: plan.layout.share_one(1.0), **given, **likelihoods}
    steps, maps, used = [], [], 0
    for table in tree.needed([tree.root, *marginals]):
        # The kernel reads the right operand from cells, so a shared table goes on the left.
        left, right = sorted(table.operands, key=lambda operand: (cells[operand] >= 0, -tree.size(operand.scope)))
        if cells[right] < 0:
            cells[right] = program.copy(cells[right], tree.size(right.scope))
        cells[table] = plan.belief_after if table is tree.root else plan.layout.cells(tree.size(table.scope))
        summed = tuple(name for name in dict.fromkeys(left.scope + right.scope) if name not in table.scope)
        kept_map, summed_map = (_offsets(tree, scope, left, right, table) for scope in (table.scope, summed))
        sharing = tree.size(name for name in table.scope if name not in right.scope)
        kept_map, blocked = _in_blocks(kept_map, sharing) if summed else (kept_map, 0)
        spans = (used, len(kept_map), blocked, used + len(kept_map), len(summed_map))
        plain = [not operand.operands and operand not in likelihoods for operand in (left, right)]
        steps.append((cells[left], cells[right], cells[table], *spans, *plain))
        maps += [kept_map, summed_map]
        used += len(kept_map) + len(summed_map)
    results = [(cells[table], tree.size(table.scope)) for table in dict.fromkeys([tree.root, *marginals])]
    return Schedule(steps=np.array(steps, np.int64), maps=np.concatenate(maps), results=np.array(results)), cells


def _in_blocks(kept: NDArray[np.int32], sharing: int) -> tuple[NDArray[np.int32], int]:
    """The entries with those in blocks first, and how many these are. `sharing` have each right offset."""
    groups = kept[np.argsort(kept[:, RIGHT], kind="stable")].reshape(-1, sharing, 3)
    if sharing % BLOCK == BLOCK - 1:  # it is quicker to compute one entry twice than three apart
        groups = np.concatenate([groups, groups[:, -1:]], axis=1)
    whole = groups.shape[1] // BLOCK * BLOCK
    return np.concatenate([groups[:, :whole].reshape(-1, 3), groups[:, whole:].reshape(-1, 3)]), len(groups) * whole


def _offsets(tree: Tree, scope: Scope, *operands: Table) -> NDArray[np.int32]:
    """(entries of `scope`, operands): what each combination of its states adds to an operand's index."""
    offsets = np.zeros((1, len(operands)), np.int32)
    for name in scope:
        strides = [tree.size(o.scope[o.scope.index(name) + 1 :]) if name in o.scope else 0 for o in operands]
        steps = np.outer(np.arange(tree.size([name])), strides).astype(np.int32)
        offsets = (offsets[:, None] + steps).reshape(-1, len(operands))
    return offsets
