"""Random discrete influence diagrams, and their solution by enumeration and by pyAgrum."""

import itertools
from dataclasses import dataclass, field

import numpy as np
import pyagrum
from pyagrum import influence_diagram

from beliefd import Filter
from tests.models import model_of

STEP = 10  # seconds


@dataclass
class Diagram:
    """Each table is (parents, array). `source` is the same diagram as a model file."""

    source: dict
    step: str | None
    sizes: dict = field(default_factory=dict)
    world: dict = field(default_factory=dict)  # the tables of the hidden and the observed variables
    initial: dict = field(default_factory=dict)
    outcomes: dict = field(default_factory=dict)
    stage_of: dict = field(default_factory=dict)  # of an outcome: the last decision that it depends on
    knows: dict = field(default_factory=dict)  # by decision
    resets: dict = field(default_factory=dict)  # by variable: the decision whose option 1 resets it
    utilities: list = field(default_factory=list)
    per_second_of_delay: list = field(default_factory=list)
    per_slice: list = field(default_factory=list)
    sensors: list = field(default_factory=list)


def random_diagram(random, decisions=2, hidden=3, outcomes=2, states=3, step=None, delays=(), checks=0):
    """`step` is None, "message", "time", or "frozen" for a dynamic network in which nothing ever changes."""
    maker = _Maker(random, states, step)
    names = [f"d{i}" for i in range(decisions)]
    maker.diagram.sizes |= {name: maker.size() for name in names}
    maker.world(hidden, names)
    maker.outcomes(outcomes, names)
    maker.decisions(names, delays)
    maker.utilities(names, bool(delays))
    if checked := maker.some(maker.diagram.world, checks, checks):
        maker.diagram.source["checks"] = {name: {"cost": 1} for name in checked}
    return maker.diagram


class _Maker:
    def __init__(self, random, states, step):
        self.random, self.states, self.step = random, states, step
        source = {"variables": {}, "decisions": {}, "utilities": {}}
        self.diagram = Diagram(source | ({"step": step if step == "message" else f"{STEP}s"} if step else {}), step)

    def size(self):
        return int(self.random.integers(2, self.states + 1))

    def some(self, names, least, most):
        return [str(name) for name in self.random.permutation(list(names))[: self.random.integers(least, most + 1)]]

    def shape(self, parents):
        return [self.diagram.sizes[parent.removeprefix("prev.")] for parent in parents]

    def rows(self, name, parents):
        return self.random.dirichlet(np.full(self.diagram.sizes[name], 0.7), self.shape(parents))

    def variable(self, name, parents, table, **more):
        self.diagram.source["variables"][name] = {"states": labels(table.shape[-1])} | block(parents, table) | more
        return parents, table

    def world(self, count, decisions):
        diagram, random = self.diagram, self.random
        for name in (f"h{i}" for i in range(count)):
            diagram.sizes[name], parents, more = self.size(), self.some(diagram.world, 0, 2), {}
            table = self.rows(name, parents)
            if self.step:
                diagram.initial[name], more = (parents, table), {"initial": block(parents, table)}
                parents, table = [f"prev.{name}"], np.eye(diagram.sizes[name])
            if self.step in ("time", "message"):
                causes = [*diagram.world, *(f"prev.{other}" for other in [*diagram.world, *decisions])]
                parents += self.some(causes, 0, 2)
                stays = table.reshape(len(table), *[1] * (len(parents) - 1), -1)
                table = 0.8 * stays + 0.2 * self.rows(name, parents)
                if random.random() < 0.3 and not diagram.initial[name][0]:
                    diagram.resets[name] = str(random.choice(decisions))
            diagram.world[name] = self.variable(name, parents, table, **more)
        for name in ("y0", "y1"):
            diagram.sizes[name], parents = self.size(), self.some([*diagram.world][:count], 1, 2)
            diagram.world[name] = self.variable(name, parents, self.rows(name, parents), observed=True)
            diagram.sensors.append(name)

    def outcomes(self, count, decisions):
        diagram = self.diagram
        stages = {name: stage for stage, name in enumerate(decisions)}
        world = [name for name in diagram.world if self.step != "frozen" or name not in diagram.sensors]
        for name in (f"o{i}" for i in range(count)):
            parents = self.some(stages, 1, 2) + self.some(world, 0, 2)
            stages[name] = diagram.stage_of[name] = max(stages.get(parent, 0) for parent in parents)
            if set(self.shape(parents)) == {2} and self.random.random() < 0.7:
                diagram.outcomes[name] = self.noisy_or(name, parents)
            else:
                diagram.sizes[name] = self.size()
                diagram.outcomes[name] = self.variable(name, parents, self.rows(name, parents))

    def noisy_or(self, name, parents):
        leak, *strengths = self.random.uniform(0.05, 0.9, 1 + len(parents)).tolist()
        off = (1 - leak) * np.prod(np.meshgrid(*([1, 1 - strength] for strength in strengths), indexing="ij"), axis=0)
        causes = dict(zip(parents, strengths, strict=True))
        self.diagram.sizes[name] = 2
        self.diagram.source["variables"][name] = {"states": labels(2), "noisy_or": {"causes": causes, "leak": leak}}
        return parents, np.stack([off, 1 - off], axis=-1)

    def decisions(self, names, delays):
        diagram = self.diagram
        for stage, name in enumerate(names):
            earlier = [outcome for outcome, last in diagram.stage_of.items() if last < stage]
            diagram.knows[name] = self.some(earlier, 0, 2) + self.some(diagram.world, 0, 1) if stage else []
            resets = [variable for variable, decision in diagram.resets.items() if decision == name]
            keys = {
                "options": labels(diagram.sizes[name]),
                "knows": diagram.knows[name],
                "resets": resets and {"s1": resets},
                "delays": [count if self.step == "message" else f"{count * STEP}s" for count in delays],
            }
            diagram.source["decisions"][name] = {key: value for key, value in keys.items() if value}

    def utilities(self, decisions, waits):
        diagram, written = self.diagram, self.diagram.source["utilities"]
        chance = [*diagram.world, *diagram.outcomes]

        def drawn(*first):
            parents = [*first, *self.some(chance, 1, 2)]
            return parents, self.random.normal(0, 100, self.shape(parents))

        diagram.utilities = [*map(drawn, decisions), drawn(), drawn(*self.some(decisions, 2, 2))]
        for index, (parents, table) in enumerate(diagram.utilities):
            is_spelled = table.size <= 12 and self.random.random() < 0.5
            written[f"u{index}"] = {"equals": expression(parents, table)} if is_spelled else block(parents, table)
        if waits:
            parents, table = drawn(*self.some(decisions, 0, 1))
            diagram.per_second_of_delay = [(parents, table / 1000)]
            written["late"] = {"equals": f"delay * ({expression(parents, table / 1000)})"}
            parents, table = drawn(*self.some(decisions, 0, 1))
            diagram.per_slice = [(parents, table / 6)]
            written["running"] = block(parents, table) | {"per": 6 if self.step == "message" else f"{6 * STEP}s"}


def labels(count):
    return [f"s{state}" for state in range(count)]


def block(parents, table):
    def nested(part, depth):
        return {f"s{i}": nested(row, depth - 1) for i, row in enumerate(part)} if depth else part.tolist()

    return ({"given": parents} if parents else {}) | {"table": nested(table, len(parents))}


def expression(parents, table):
    def case(states):
        return " and ".join(f"{parent} == 's{state}'" for parent, state in zip(parents, states, strict=True))

    return " + ".join(f"({value} if {case(states)} else 0)" for states, value in np.ndenumerate(table))


class Enumeration:
    """One asset's joint belief, with an axis for every variable and decision, and the decision tree over it."""

    def __init__(self, diagram):
        self.diagram, self.decisions = diagram, list(diagram.knows)
        self.names = [*diagram.world, *diagram.outcomes, *self.decisions]
        self.stage, self.taken, self.stated = 0, {}, {}
        self._belief, self._done_before, self._done = None, {}, {}

    def take(self, done):
        """The option done in the slice that `step` will finish, if any."""
        self._done_before, self._done = self._done, done
        for name, option in done.items():
            stage = self.decisions.index(name)
            first = min(stage, self.stage)
            self.taken |= dict.fromkeys(self.decisions[first:stage], 0) | {name: option}
            self.stage = (stage + 1) % len(self.decisions)
            kept = min(first, self.stage)
            self.stated = {other: s for other, s in self.stated.items() if self.diagram.stage_of[other] < kept}

    def step(self, found):
        """With the states of the sensors, findings and outcomes that are reported."""
        diagram = self.diagram
        belief = self._predicted(self._belief if diagram.step else None, self._done_before)
        belief = belief * self._mask({name: state for name, state in found.items() if name in diagram.world})
        weighed_already = self._chance_of_stated() if diagram.step else 1
        self.stated |= {name: state for name, state in found.items() if name in diagram.outcomes}
        self._belief = belief * self._chance_of_stated() / weighed_already

    def expected_utility(self):
        return self._options(self._joint(self._belief), self._utility(0), self.stage)

    def then(self):
        joint, utility, following = self._joint(self._belief), self._utility(0), self.stage + 1
        joint = joint * self._mask({self.decisions[self.stage]: self.expected_utility().argmax()})
        chances = np.zeros(self.diagram.sizes[self.decisions[following]])
        for case in self._cases(joint, self._known(following)):
            chances[self._options(case, utility, following).argmax()] += case.sum()
        return chances / chances.sum()

    def value_of_information(self, name):
        cases, utility = self._cases(self._joint(self._belief), [name]), self._utility(0)
        return sum(self._options(case, utility, self.stage).max() for case in cases) - self.expected_utility().max()

    def cost_of_delay(self, slices):
        belief, done, running = self._belief, self._done, 0
        waiting = self._mask(dict.fromkeys(self.decisions[self.stage :], 0))
        for _ in range(slices):
            running += (self._joint(belief) * waiting * self._sum(self.diagram.per_slice)).sum()
            belief, done = self._predicted(belief, done) if self.diagram.step else belief, {}
        utility = self._utility(slices * (1 if self.diagram.step == "message" else STEP))
        return self.expected_utility().max() - self._options(self._joint(belief), utility, self.stage).max() - running

    def _options(self, joint, utility, stage):
        def best(joint):
            if stage + 1 == len(self.decisions):
                return (joint * utility).sum()
            cases = self._cases(joint, self._known(stage + 1))
            return sum(self._options(case, utility, stage + 1).max() for case in cases)

        name = self.decisions[stage]
        return np.array([best(joint * self._mask({name: option})) for option in range(self.diagram.sizes[name])])

    def _known(self, stage):
        return list(dict.fromkeys(name for known in [*self.diagram.knows.values()][: stage + 1] for name in known))

    def _cases(self, joint, names):
        states = itertools.product(*(range(self.diagram.sizes[name]) for name in names))
        cases = (joint * self._mask(dict(zip(names, case, strict=True))) for case in states)
        return [case for case in cases if case.any()]

    def _outcomes(self):
        """Their chances and that of what was stated, under the options taken."""
        joint = self._mask({name: self.taken[name] for name in self.decisions[: self.stage]} | self.stated)
        for name, (parents, table) in self.diagram.outcomes.items():
            joint = joint * self._spread([*parents, name], table)
        return joint

    def _chance_of_stated(self):
        joint = self._outcomes() * self._mask(dict.fromkeys(self.decisions[self.stage :], 0))
        return joint.sum(tuple(range(len(self.diagram.world), len(self.names))), keepdims=True)

    def _joint(self, belief):
        return belief / belief.sum() * self._outcomes() / self._chance_of_stated()

    def _predicted(self, belief, done):
        diagram, world = self.diagram, list(self.diagram.world)
        axes = {name: axis for axis, name in enumerate([*world, *(f"prev.{name}" for name in world)])}
        shape = [diagram.sizes[name] for name in world]
        factors = [] if belief is None else [belief.reshape(shape), [axes[f"prev.{name}"] for name in world]]
        for name in world:
            is_new = belief is None or done.get(diagram.resets.get(name)) == 1
            parents, table = (diagram.world | diagram.initial if is_new else diagram.world)[name]
            table = table[tuple(slice(None) if p in axes else done.get(p.removeprefix("prev."), 0) for p in parents)]
            factors += [table, [axes[parent] for parent in [*parents, name] if parent in axes]]
        return self._spread(world, np.einsum(*factors, range(len(world)), optimize=True))

    def _utility(self, seconds):
        return self._sum(self.diagram.utilities) + seconds * self._sum(self.diagram.per_second_of_delay)

    def _sum(self, tables):
        return sum(self._spread(parents, table) for parents, table in tables)

    def _mask(self, states):
        mask = np.ones([1] * len(self.names))
        for name, state in states.items():
            mask = mask * self._spread([name], np.eye(self.diagram.sizes[name])[state])
        return mask

    def _spread(self, names, table):
        table = table.reshape(table.shape + (1,) * (len(self.names) - table.ndim))
        return np.moveaxis(table, range(len(names)), [self.names.index(name) for name in names])


def by_pyagrum(diagram, evidence):
    """The expected utilities of a static diagram's first decision."""
    peer = influence_diagram.InfluenceDiagram()
    for name, size in diagram.sizes.items():
        (peer.addDecisionNode if name in diagram.knows else peer.addChanceNode)(
            pyagrum.LabelizedVariable(name, "", size)
        )
    tables = [(peer.cpt, name, *found) for name, found in (diagram.world | diagram.outcomes).items()]
    for index, (parents, table) in enumerate(diagram.utilities):
        peer.addUtilityNode(pyagrum.LabelizedVariable(f"u{index}", "", 1))
        tables.append((peer.utility, f"u{index}", parents, table[..., None]))
    for tensor, name, parents, table in tables:
        for parent in parents[::-1]:
            peer.addArc(parent, name)
        tensor(name).fillWith(table.ravel().tolist())
    known = []
    for name, knows in diagram.knows.items():
        for parent in dict.fromkeys([*known, *knows]):
            peer.addArc(parent, name)
        known += [*knows, name]

    def worth(option):
        """`posteriorUtility` would give them all at once, but is at times wrong."""
        inference = influence_diagram.ShaferShenoyLIMIDInference(peer)
        inference.addNoForgettingAssumption(list(diagram.knows))
        inference.setEvidence(evidence | {"d0": option})
        inference.makeInference()
        return inference.MEU()["mean"]

    return [worth(option) for option in range(diagram.sizes["d0"])]


def side_by_side(diagram, random, slices=12):
    """A filter, the oracle and the open decision, after each slice of random readings and statements."""
    decisions, held = list(diagram.knows), {}
    fleet = Filter(model_of(diagram.source), statements=[*decisions, *diagram.outcomes, "h0"])
    oracle = Enumeration(diagram)

    def drawn(names, chance):
        return {name: int(random.integers(diagram.sizes[name])) for name in names if random.random() < chance}

    for _ in range(slices):
        stage = oracle.stage if random.random() < 0.7 else int(random.integers(len(decisions)))
        done = drawn([decisions[stage]], 0.4)
        oracle.take(done)
        found = drawn(diagram.sensors, 0.4) | drawn(["h0"], 0.1 * (diagram.step != "frozen"))
        for name, (parents, _) in diagram.outcomes.items():
            # The oracle carries no outcome through time. So where things change, it must be told of causes first.
            untold = set(parents) & diagram.outcomes.keys() - oracle.stated.keys() - found.keys()
            if diagram.stage_of[name] < oracle.stage and name not in oracle.stated:
                found |= drawn([name], 0.4 * (diagram.step in (None, "frozen") or not untold))
        if diagram.step is None:
            found = held | found
            held = {name: state for name, state in found.items() if name in diagram.world}
        oracle.step(found)
        readings = [found.pop(name, np.nan) for name in diagram.sensors]
        fleet.step([readings], done | found)
        yield fleet, oracle, decisions[oracle.stage]


def assert_close(found, expected, tolerance=1e-9):
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance, equal_nan=False)
