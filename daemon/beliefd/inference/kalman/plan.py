"""From a linear-Gaussian network to the matrices of a Kalman filter."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from beliefd.files.problems import BadFileError, Problem
from beliefd.inference.engine import Engine
from beliefd.inference.frame import FramePlan
from beliefd.inference.kalman.gaussian import Motion, row_at
from beliefd.inference.kalman.method import Kalman, Stage
from beliefd.inference.layout import Program
from beliefd.inference.questions import Covariance, Mean
from beliefd.model.factorise import factorise
from beliefd.model.polynomial import ONE, NotPolynomialError, expand, just
from beliefd.model.terms import Name, Term, Value, apply, names_in, substitute_all, walk, where
from beliefd.network.network import Network, Node, Reading, Slice
from beliefd.network.normal import is_correlated

# A linear form: the weight of each variable, of each noise (by its number), and of 1 (None).
Form = dict[Name | int | None, Value]


@dataclass(frozen=True)
class _Dynamics:
    forms: list[Form]  # of each variable in the state, over the slice before and the noises
    variances: list[Value]


def plan_kalman(network: Network, questions: Sequence[Value]) -> Engine:
    return _Planner(network, questions).engine()


class _Planner:
    def __init__(self, network: Network, questions: Sequence[Value]) -> None:
        self._network = network
        self._asked = [term for term in walk(questions) if isinstance(term, Mean | Covariance)]
        self._nodes = [*network.first.nodes, *network.later.nodes]
        if problems := [Problem(node.place, fault) for node in self._nodes for fault in self._faults(node)]:
            raise BadFileError(problems)
        self._carried, self._state = self._choose_state()
        kept = row_at(len(self._carried))
        self._plan = FramePlan(network, self._exact_where_read(questions), kept, extra=row_at(len(self._state)) - kept)

    def engine(self) -> Engine:
        network, plan, layout = self._network, self._plan, self._plan.layout
        size, carried = len(self._state), len(self._carried)
        found, pairs = self._answers()
        programs = [plan.prepare(part) for part in (network.first, network.later, network.later)]
        later = self._dynamics(network.later)
        stages = [
            self._stage(network.first, self._motion(self._dynamics(network.first), size, [], programs[0]), programs[0]),
            self._stage(network.later, self._motion(later, size, self._carried, programs[1]), programs[1]),
        ]
        cells = {
            "silent": self._motion(later, carried, self._carried, programs[2]),
            "doubled": self._doubled(),
            "drift": layout.cells(row_at(carried)),
            "centred": layout.cells(len(network.readings)),
            "work": layout.cells((size + 2) * (carried + size)),
        }
        phases = [plan.phase(*pair) for pair in zip(programs, (found, found, None), strict=True)]
        method = Kalman(
            frame=plan.frame(*phases),
            first=stages[0],
            later=stages[1],
            pairs=np.array(pairs, np.int64).reshape(-1, 3),
            before=plan.belief_before,
            after=plan.belief_after,
            **cells,  # type: ignore[arg-type]
        )
        cost = size * size * (2 * carried + size + 3 * len(stages[1].sensors)) // 2 + len(phases[1].prepare)
        return Engine("Kalman", "every variable is linear in the others, with normal noise", cost, True, method)

    def _exact_where_read(self, questions: Sequence[Value]) -> list[Value]:
        """The belief about a sensor is its reading, without the rounding that could tip a threshold."""
        exact: dict[Term, Value] = {}
        for term in self._asked:
            value: Value = term
            for name in (term.variable,) if isinstance(term, Mean) else term.variables:
                if name in self._network.readings:
                    read = Reading(name) if isinstance(term, Mean) else 0.0
                    value = where(apply("equal", Reading(name), Reading(name)), read, value)
            exact[term] = value
        return list(substitute_all(np.array(questions, dtype=object), exact))

    def _uncertain(self, values: Sequence[Value]) -> list[Name]:
        return [name for name in names_in(values) if self._network.model.is_uncertain(name)]

    def _linear(self, mean: Value) -> Form:
        polynomial = expand(mean, {name: {just(name): 1.0} for name in self._uncertain([mean])})
        if any(len(names) > 1 or conditions for names, conditions in polynomial):
            raise NotPolynomialError
        return {None if monomial == ONE else monomial[0][0]: weight for monomial, weight in polynomial.items()}

    def _faults(self, node: Node) -> Iterator[str]:
        unsupported = ", and this version of beliefd has no filter for that. Only inputs may enter nonlinearly."
        if names := self._uncertain(list(node.leaves[:, 1:].flat)):
            yield f"its noise depends on {names[0]}{unsupported}"
        for mean in node.leaves[:, 0]:
            try:
                self._linear(mean)
            except NotPolynomialError:
                yield f"it is not linear in {', '.join(map(str, self._uncertain([mean])))}{unsupported}"

    def _choose_state(self) -> tuple[list[str], list[str]]:
        """The variables that the next slice needs, and the whole state, which starts with them.

        A sensor is in the state, and read without noise, only if more is wanted of it than its reading.
        """
        parents = [(node, self._uncertain(list(node.leaves.flat))) for node in self._nodes]
        wanted = {name.name for _, names in parents for name in names}
        wanted |= {node.children[0] for node, names in parents if any(name.prev for name in names)}
        wanted |= {term.variable for term in self._asked if isinstance(term, Mean)}
        wanted |= {name for term in self._asked if isinstance(term, Covariance) for name in term.variables}
        state = [
            child
            for node in self._network.later.nodes
            if node.children[0] not in self._network.readings or wanted & set(node.children)
            for child in node.children
        ]
        past = {name.name for _, names in parents for name in names if name.prev}
        carried = [name for name in state if name in past]
        return carried, carried + [name for name in state if name not in past]

    def _dynamics(self, part: Slice) -> _Dynamics:
        """Substitutes parents into children until each variable is a form in the past and the noises."""
        forms: dict[Name | int | None, Form] = {}
        variances: list[Value] = []
        for node in (node for node in part.nodes if node.children[0] in self._state):
            lower, own = factorise(node.leaves[:, 1:])
            for i, child in enumerate(node.children):
                form: Form = {len(variances) + j: lower[i, j] for j in range(i + 1) if own[j] != 0.0}
                for parent, weight in self._linear(node.leaves[i, 0]).items():
                    for source, share in forms.get(parent, {parent: 1.0}).items():
                        form[source] = form.get(source, 0.0) + weight * share
                forms[Name(child)] = {source: weight for source, weight in form.items() if weight != 0.0}
            variances.extend(own)
        return _Dynamics([forms[Name(name)] for name in self._state], variances)

    def _motion(self, dynamics: _Dynamics, size: int, carried: list[str], program: Program) -> Motion:
        forms, noises, widths = dynamics.forms[:size], dict[int, None](), []
        for form in forms:
            noises |= {source: None for source in form if isinstance(source, int)}
            widths.append(len(carried) + len(noises))
        return Motion(
            size=size,
            carried=len(carried),
            noises=len(noises),
            widths=np.array(widths, np.int64),
            transition=program.block(form.get(Name(name, prev=True), 0.0) for form in forms for name in carried),
            offset=program.block(form.get(None, 0.0) for form in forms),
            mixing=program.block(form.get(noise, 0.0) for form in forms for noise in noises),
            variances=program.block(dynamics.variances[noise] for noise in noises),
        )

    def _doubled(self) -> Motion:
        size, cells = len(self._carried), self._plan.layout.cells
        return Motion(
            size=size,
            carried=size,
            noises=size,
            widths=size + 1 + np.arange(size),
            transition=cells(size * size),
            offset=cells(size),
            mixing=cells(size * size),
            variances=cells(size),
        )

    def _stage(self, part: Slice, motion: Motion, program: Program) -> Stage:
        sensors: list[tuple[int, ...]] = []
        vectors: list[tuple[int, ...]] = []
        layout, size = self._plan.layout, len(self._state)
        for node in (self._as_sensor(node) for node in part.nodes if node.children[0] in self._network.readings):
            count, forms = len(node.children), [self._linear(mean) for mean in node.leaves[:, 0]]
            offsets = program.block(form.get(None, 0.0) for form in forms)
            weights = white = program.block(form.get(Name(name), 0.0) for form in forms for name in self._state)
            cov = factors = program.block(node.leaves[:, 1:].flat)
            if is_correlated(node.leaves):
                white, factors = layout.cells(count * size), layout.cells(count * count)
                vectors.append((len(sensors), count, cov, factors))
            for i, child in enumerate(node.children):
                row, diagonal = i * size, i * count + i
                reading = self._plan.readings[child]
                sensors.append((reading, offsets + i, weights + row, cov + diagonal, white + row, factors + diagonal))
        return Stage(
            motion=motion,
            sensors=np.array(sensors, np.int64).reshape(-1, 6),
            vectors=np.array(vectors, np.int64).reshape(-1, 4),
        )

    def _as_sensor(self, node: Node) -> Node:
        if node.children[0] not in self._state:
            return node
        exact = [[Name(child), *[0.0] * len(node.children)] for child in node.children]
        return Node("normal", node.children, (), np.array(exact, dtype=object), node.place)

    def _answers(self) -> tuple[dict[Term, int], list[tuple[int, int, int]]]:
        found: dict[Term, int] = {}
        pairs = []
        for term in self._asked:
            if isinstance(term, Mean):
                found[term] = self._plan.belief_after + row_at(self._state.index(term.variable))
            else:
                found[term] = self._plan.layout.cells(1)
                rows = [self._state.index(name) for name in term.variables]
                pairs.append((max(rows), min(rows), found[term]))
        return found, pairs
