"""From the nodes of continuous sensors to the tables of their likelihoods."""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import partial, reduce

import numpy as np

from beliefd.inference.discrete.sensors import Sensors
from beliefd.inference.discrete.tree import Scope, Table
from beliefd.inference.frame import CONFLICT_SDS
from beliefd.inference.layout import Program, Site, table_of
from beliefd.model.terms import Value, Values, apply, is_number, where
from beliefd.network.network import LOG_DENSITY, LOG_PEAK, MEAN, VARIANCE, Node, Reading
from beliefd.network.normal import is_correlated

# Under a long tail, a reading is no conflict for being many sds out, until its density has also fallen by this much.
_LOG_DROP_OF_CONFLICT = 30.0


def plan_sensors(nodes: Sequence[Node], program: Program, site: Site) -> tuple[Sensors, dict[Table, int]]:
    """The sensors, and the cell of each table that they fill. The nodes are tabulated."""
    grouped: dict[tuple[Scope, str, tuple[str, ...]], list[Node]] = defaultdict(list)
    for node in nodes:
        is_vector = node.kind == "normal" and is_correlated(node.leaves)
        grouped[node.parents, node.kind, node.children if is_vector else ()].append(node)
    groups, readings, others, likelihoods = list[tuple[int, ...]](), list[int](), list[tuple[int, int]](), {}
    for (parents, kind, correlated), members in grouped.items():
        cases = math.prod(members[0].leaves.shape[: len(parents)])
        likelihoods[Table(parents)] = table = site.layout.cells(cases)
        if kind == "normal":
            children = [child for node in members for child in node.children]
            cov = program.block(members[0].leaves[..., 1:].flat) if correlated else 0
            groups.append(
                (table, cases, len(readings), len(children), *_parameters(members, program), bool(correlated), cov)
            )
            readings += [site.readings[child] for child in children]
        else:
            logs = site.layout.cells(cases)
            program.assign(range(logs, logs + cases), map(sum, zip(*map(_log_likelihoods, members), strict=True)))
            groups.append((table, cases, 0, 0, logs, 0, 0, 0, 0))
            others += [(site.readings[node.children[0]], program.cell(_distance(node))) for node in members]
    widest = max((len(correlated) for _, _, correlated in grouped), default=0)
    sensors = Sensors(
        groups=table_of(groups, 9),
        readings=np.array(readings, np.int64),
        others=table_of(others, 2),
        work=site.layout.cells(widest * (widest + 1)),
    )
    return sensors, likelihoods


def variances_of(node: Node) -> Values:
    return np.diagonal(node.leaves[..., 1:], axis1=-2, axis2=-1)


def _parameters(nodes: Sequence[Node], program: Program) -> tuple[int, int, int]:
    means = np.concatenate([node.leaves[..., 0] for node in nodes], axis=-1)
    variances = np.concatenate([variances_of(node) for node in nodes], axis=-1).ravel()
    return (
        program.block(means.flat),
        program.block(apply("divide", 1.0, apply("sqrt", variance)) for variance in variances),
        program.block(-0.5 * apply("log", 2 * math.pi * variance) for variance in variances),
    )


def _if_read(node: Node, value: Value) -> Value:
    return where(is_number(Reading(node.children[0])), value, 0.0)


def _log_likelihoods(node: Node) -> list[Value]:
    return [_if_read(node, density) for density in node.leaves[..., LOG_DENSITY].flat]


def _distance(node: Node) -> Value:
    """The squared sds from the reading to the nearest case: infinite if it is impossible in all."""
    distances = []
    for leaf in node.leaves.reshape(-1, node.leaves.shape[-1]):
        miss = Reading(node.children[0]) - leaf[MEAN]
        squared_sds = apply("divide", miss * miss, apply("max", leaf[VARIANCE], 1e-300))
        drop = (leaf[LOG_PEAK] - leaf[LOG_DENSITY]) * (CONFLICT_SDS**2 / _LOG_DROP_OF_CONFLICT)
        distances.append(where(apply("less", -math.inf, leaf[LOG_DENSITY]), apply("min", squared_sds, drop), math.inf))
    return _if_read(node, reduce(partial(apply, "min"), distances))
