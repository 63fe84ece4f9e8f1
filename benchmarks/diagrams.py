"""`beliefd.Filter` against pyAgrum on influence diagrams: µs for one evaluation under new evidence.

python -m benchmarks.diagrams [WORD] [--sizes SEED]

pyAgrum keeps its inference object, and is timed on taking the evidence and solving. Only beliefd is also timed on
handing over its answer.
"""

import json
from functools import partial
from pathlib import Path

import numpy as np
import pyagrum
from pyagrum import influence_diagram
from ruamel.yaml import YAML

import beliefd
from beliefd.files.document import Document
from beliefd.model.load import read_model
from benchmarks import contests, engines

ROOT = Path(__file__).parent.parent
SLICES = 50
# Of the random diagrams, as (decisions, hidden variables, states): the usual sizes, and the least and the most drawn.
USUAL, LEAST, MOST = [(1, 2, 2), (2, 4, 3), (3, 8, 3), (3, 16, 4)], (1, 1, 2), (3, 20, 5)


class Static:
    """A diagram of tables, in which every sensor is read anew each time."""

    tolerance = 1e-9

    def __init__(self, title, source):
        self.title, self.model = title, read_model(Document(json.dumps(source), "model.yaml"))

    def readings(self, random):
        sizes = [len(self.model.variables[name].states) for name in self.model.reading_names]
        return random.integers(sizes, size=(SLICES, 1, len(sizes))).astype(float)

    def tables(self):
        return {found.children[0]: (found.given, found.leaves) for found in self.model.later}

    def evidence(self, readings):
        return dict(zip(self.model.reading_names, readings[0].astype(int).tolist(), strict=True))


class OilTest(Static):
    """pyAgrum has no time and no numbers. So numpy filters the health, and it enters as evidence on an even prior."""

    def __init__(self):
        source = written("tests/cases/diagram/model.yaml")
        del source["decisions"]["oil_test"]["delays"], source["utilities"]["lost_output"]
        super().__init__("oil test, then repair; a filtered belief", source)
        health = source["variables"]["health"]
        self._prior, self._transitions = (
            np.array(health["initial"], float),
            np.array([*health["table"].values()], float),
        )

    def readings(self, random):
        return random.normal(0.5, 1, (SLICES, 1, 1))

    def tables(self):
        return {"health": ((), np.full(3, 1 / 3)), "result": super().tables()["result"]}

    def evidence(self, readings):
        belief = self._prior * np.exp(-0.5 * (readings[0] - (0, 1, 2)) ** 2)
        belief /= belief.sum()
        self._prior = belief @ self._transitions
        return {"health": belief.tolist()}


def written(path):
    """With every scalar as text, so that `no` stays a state."""
    return YAML(typ="base").load(ROOT / path)


def wildcatter():
    """With a survey to read, so that there is evidence to change."""
    source = written("models/wildcatter.yaml")
    table = {"dry": [0.7, 0.3], "wet": [0.4, 0.6], "soaking": [0.2, 0.8]}
    source["variables"]["survey"] = {"observed": True, "states": ["poor", "good"], "given": ["oil"], "table": table}
    return Static("oil wildcatter, with a survey", source)


def random_diagram(decisions, hidden, states, random):
    """A tree of hidden variables, each with a sensor. Each decision but the last has an outcome that the next knows."""
    labels = [f"s{state}" for state in range(states)]

    def table(given, leaf):
        def nested(depth):
            return {label: nested(depth - 1) for label in labels} if depth else leaf()

        return ({"given": given} if given else {}) | {"table": nested(len(given))}

    def variable(*given):
        return {"states": labels} | table(given, lambda: random.dirichlet(np.ones(states)).tolist())

    def one_of(count):
        return f"h{random.integers(count)}"

    variables, choices, utilities = {}, {}, {}
    for index in range(hidden):
        variables[f"h{index}"] = variable(one_of(index)) if index else variable()
        variables[f"y{index}"] = variable(f"h{index}") | {"observed": True}
    for index in range(decisions):
        choices[f"d{index}"] = {"options": labels}
        utilities[f"u{index}"] = table([f"d{index}", one_of(hidden)], partial(random.normal, 0, 100))
        if index:
            variables[f"o{index}"] = variable(f"d{index - 1}", one_of(hidden))
            choices[f"d{index}"]["knows"] = [f"o{index}"]
    title = f"random: {decisions} decision{'s' * (decisions > 1)}, {hidden} hidden, {states} states"
    return Static(title, {"variables": variables, "decisions": choices, "utilities": utilities})


def workloads(seed):
    yield wildcatter()
    yield OilTest()
    for size in USUAL if seed is None else contests.drawn_sizes(len(USUAL), LEAST, MOST, np.random.default_rng(seed)):
        yield random_diagram(*size, np.random.default_rng([seed or 0, *size]))


def pyagrum_diagram(work):
    """Shafer-Shenoy inference, in which no decision forgets."""
    model, diagram, tables = work.model, influence_diagram.InfluenceDiagram(), work.tables()
    for name in tables:
        diagram.addChanceNode(pyagrum.LabelizedVariable(name, "", len(model.variables[name].states)))
    for decision in model.decisions:
        diagram.addDecisionNode(pyagrum.LabelizedVariable(decision.name, "", len(decision.options)))
        for known in decision.knows:
            diagram.addArc(known, decision.name)
    utilities = {f"utility {index}": (found.given, found.leaves) for index, found in enumerate(model.utilities)}
    for name in utilities:
        diagram.addUtilityNode(pyagrum.LabelizedVariable(name, "", 1))
    for name, (parents, leaves) in (tables | utilities).items():
        for parent in parents[::-1]:
            diagram.addArc(parent.name, name)
        (diagram.cpt if name in tables else diagram.utility)(name).fillWith(leaves.astype(float).ravel().tolist())
    inference = influence_diagram.ShaferShenoyLIMIDInference(diagram)
    inference.addNoForgettingAssumption(list(model.choices))

    def step(readings):
        inference.updateEvidence(work.evidence(readings))
        inference.makeInference()

    step.diagram = diagram  # the inference does not keep it alive
    return step, lambda: inference.MEU()["mean"]


def compete(work, random):
    """The contenders must first agree on what the best option is worth."""
    fleet, first, slices = beliefd.Filter(work.model), work.model.decisions[0].name, list(work.readings(random))

    def evaluate(readings):
        fleet.step(readings)
        return fleet.expected_utility(first)

    step, result = pyagrum_diagram(work)
    expected = np.array([evaluate(readings).max() for readings in slices])
    contests.check_agreement(work, "pyAgrum", engines.results(step, result, slices), expected)
    steps = {"beliefd": evaluate, "pyAgrum": step}
    timers = {name: partial(engines.seconds_per_update, found, slices) for name, found in steps.items()}
    return contests.take_turns(timers, engines.ROUNDS)


def main():
    arguments = contests.parse_arguments(__doc__)
    contests.print_header("Assets")
    for work in workloads(arguments.sizes):
        if arguments.word.lower() in work.title.lower():
            contests.print_row(work.title, 1, compete(work, np.random.default_rng(0)))


if __name__ == "__main__":
    main()
