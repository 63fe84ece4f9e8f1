"""From a discrete network to the tables, sensors and schedules of its junction trees."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from beliefd.files.problems import BadFileError, Problem
from beliefd.inference.discrete.emit import emit_schedule
from beliefd.inference.discrete.method import JunctionTree, Stage
from beliefd.inference.discrete.sensors import Sensors
from beliefd.inference.discrete.tree import Scope, Table, Tree
from beliefd.inference.engine import Engine
from beliefd.inference.frame import FramePlan, Phase
from beliefd.inference.layout import Program
from beliefd.inference.questions import Mean, Probability
from beliefd.model.terms import Name, Value, Values, apply, names_in, walk
from beliefd.network.network import Network, Node, Reading, Slice
from beliefd.network.normal import is_correlated

MAX_COST = 100_000_000  # multiplications in one update; it also bounds the memory, at about 2 GB
_MOST_STATES_TO_LEAP = 128


def plan_junction_tree(network: Network, questions: Sequence[Value]) -> Engine:
    _refuse_continuous_unknowns(network, questions)
    return _Planner(network, questions).engine()


def _refuse_continuous_unknowns(network: Network, questions: Sequence[Value]) -> None:
    nodes = [*network.first.nodes, *network.later.nodes]
    used = {name.name for node in nodes for name in names_in(node.leaves.flat)}
    used |= {term.variable for term in walk(questions) if isinstance(term, Mean)}
    problems = []
    for node in (found for found in nodes if not network.states(found.children[0])):
        name = node.children[0]
        if name not in network.readings:
            cause = "it is continuous and hidden"
        elif any(variance == 0.0 for variance in _variances(node.leaves).flat):
            cause = "it is a continuous sensor without noise"
        elif used & set(node.children):
            cause = "it is a continuous sensor that something else depends on"
        else:
            continue
        message = f"{cause}, in a model with discrete variables. This version of beliefd has no filter for that."
        problems.append(Problem(network.model.variables[name].place, message))
    if problems:
        raise BadFileError(problems)


class _Planner:
    def __init__(self, network: Network, questions: Sequence[Value]) -> None:
        self._network = network
        self._asked = [term for term in walk(questions) if isinstance(term, Probability)]
        self._sizes = {Name(name, prev): size for name, size in network.sizes.items() for prev in (False, True)}
        past = {parent.name for node in network.later.nodes for parent in node.names if parent.prev}
        self._interface = tuple(Name(n) for n in network.model.variables if n in past and network.states(n))
        self._size = math.prod(self._sizes[name] for name in self._interface)
        self._check_cost(self._size)
        self._plan = FramePlan(network, questions, self._size)
        self._stated = [
            name for name in network.readings if network.states(name) and network.model.is_uncertain(Name(name))
        ]

    def engine(self) -> Engine:
        network, plan, size = self._network, self._plan, self._size
        first, first_phase, _ = self._stage(network.first, has_past=False, silent=False)
        later, later_phase, cost = self._stage(network.later, has_past=True, silent=False)
        silent, silent_phase, silent_cost = self._stage(network.later, has_past=True, silent=True)
        leaps = size <= _MOST_STATES_TO_LEAP
        saved, withheld = plan.layout.cells(size), plan.layout.cells(len(self._stated))
        powers = plan.layout.cells(2 * size * size * leaps)
        method = JunctionTree(
            frame=plan.frame(first_phase, later_phase, silent_phase),
            first=first,
            later=later,
            silent=silent.schedule,
            silent_cost=silent_cost,
            shape=np.array([self._sizes[name] for name in self._interface], np.int64),
            size=size,
            stated=np.array([network.readings.index(name) for name in self._stated], np.int64),
            leaps=leaps,
            before=plan.belief_before,
            after=plan.belief_after,
            saved=saved,
            withheld=withheld,
            powers=powers,
        )
        carried = f"; it carries the {size:,} joint states of {', '.join(map(str, self._interface))}"
        reason = "every hidden variable is discrete" + carried * bool(self._interface)
        return Engine("junction tree", reason, cost, leaps, method)

    def _check_cost(self, cost: int) -> None:
        if cost > MAX_COST:
            raise self._network.model.place.error(
                f"exact filtering would take over {cost:.2g} multiplications per update, and the limit is"
                f" {MAX_COST:.0g}. Split the model, or give its variables fewer parents or states."
            )

    def _stage(self, part: Slice, has_past: bool, silent: bool) -> tuple[Stage, Phase, int]:
        plan = self._plan
        program = plan.prepare(part)
        nodes = [
            node.tabulated(self._network.sizes)
            for node in (self._ancestors_of_interface(part) if silent else part.nodes)
        ]
        given = {
            Table((*node.parents, Name(node.children[0]))): program.block(node.leaves.flat)
            for node in nodes
            if self._network.states(node.children[0])
        }
        if has_past and self._interface:
            given[Table(tuple(Name(name.name, prev=True) for name in self._interface))] = plan.belief_before
        for name in () if silent else self._stated:
            allowed = (apply("allows", Reading(name), state) for state in range(self._network.states(name)))
            given[Table((Name(name),))] = program.block(allowed)
        normals = [node for node in nodes if not self._network.states(node.children[0])]
        sensors, likelihoods = self._sensors(normals, program)
        scopes = [] if silent else list(dict.fromkeys(tuple(map(Name, term.variables)) for term in self._asked))
        for scope in scopes:
            if not any(set(scope) <= set(covering) for covering in (self._interface, *(t.scope for t in given))):
                given[Table(scope)] = plan.layout.share([1.0] * math.prod(self._sizes[name] for name in scope))
        given = given or {Table(()): plan.layout.share_one(1.0)}

        tree = Tree([*given, *likelihoods], self._interface, self._sizes)
        marginals = [tree.marginal(scope) for scope in scopes]
        self._check_cost(cost := tree.cost([tree.root, *marginals]))
        schedule, cells = emit_schedule(tree, marginals, given, likelihoods, plan, program)
        starts = {scope: cells[marginal] for scope, marginal in zip(scopes, marginals, strict=True)}
        phase = plan.phase(program, None if silent else {term: self._cell_of(term, starts) for term in self._asked})
        cost += len(phase.prepare) + sum(node.leaves.size for node in normals)
        return Stage(sensors=sensors, schedule=schedule), phase, cost

    def _cell_of(self, term: Probability, starts: dict[Scope, int]) -> int:
        shape = [self._network.states(name) for name in term.variables]
        return starts[tuple(map(Name, term.variables))] + int(np.ravel_multi_index(term.states, shape))

    def _ancestors_of_interface(self, part: Slice) -> tuple[Node, ...]:
        """All that matters in a slice without readings."""
        needed = set(self._interface)
        for node in reversed(part.nodes):
            if Name(node.children[0]) in needed:
                needed.update(node.names)
        return tuple(node for node in part.nodes if Name(node.children[0]) in needed)

    def _sensors(self, nodes: list[Node], program: Program) -> tuple[Sensors, dict[Table, int]]:
        grouped: dict[tuple[Scope, tuple[str, ...]], list[Node]] = defaultdict(list)
        for node in nodes:
            grouped[node.parents, node.children if is_correlated(node.leaves) else ()].append(node)
        groups, readings, likelihoods = [], list[int](), {}
        for (parents, correlated), members in grouped.items():
            means = np.concatenate([node.leaves[..., 0] for node in members], axis=-1)
            variances = np.concatenate([_variances(node.leaves) for node in members], axis=-1).ravel()
            count = means.shape[-1]
            likelihoods[Table(parents)] = table = self._plan.layout.cells(means.size // count)
            parameters = (
                program.block(means.flat),
                program.block(apply("divide", 1.0, apply("sqrt", variance)) for variance in variances),
                program.block(-0.5 * apply("log", 2 * math.pi * variance) for variance in variances),
            )
            cov = program.block(members[0].leaves[..., 1:].flat) if correlated else 0
            groups.append((table, means.size // count, len(readings), count, *parameters, bool(correlated), cov))
            readings += [self._plan.readings[child] for node in members for child in node.children]
        widest = max((len(correlated) for _, correlated in grouped), default=0)
        sensors = Sensors(
            groups=np.array(groups, np.int64).reshape(-1, 9),
            readings=np.array(readings, np.int64),
            work=self._plan.layout.cells(widest * (widest + 1)),
        )
        return sensors, likelihoods


def _variances(leaves: Values) -> Values:
    return np.diagonal(leaves[..., 1:], axis1=-2, axis2=-1)
