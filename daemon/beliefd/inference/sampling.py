"""Draws runs of a network. Each draw is keyed by seed, asset and slice, and by nothing else."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from beliefd.compiled.kernel import entry, inline
from beliefd.compiled.record import Floats, Floats2, Ints, Ints2, Record
from beliefd.compiled.sheet import one_lane
from beliefd.inference.layout import Layout, Program
from beliefd.inference.program import run
from beliefd.model.terms import Name, Term, Value, apply, choose_leaf, substitute, substitute_all
from beliefd.network import normal, table
from beliefd.network.network import Network, Slice

_DRAWS_PER_VARIABLE = 2


@dataclass(frozen=True)
class _Uniform(Term):
    number: int


class _Step(Record):
    program: Ints2
    results: Ints  # the cell of each variable


class _Plan(Record):
    cells: Floats
    shared: Floats
    first: _Step
    later: _Step
    before: int
    uniforms: int


class Sampler:
    """Inputs stay at their defaults."""

    def __init__(self, network: Network, assets: int, seed: int) -> None:
        self.names, self._variables = list(network.model.variables), list(network.model.variables.values())
        # (assets, variables), a state as its index. Write to it to force what happens next.
        self.state = np.zeros((assets, len(self.names)))
        self._seed, self._slice = seed % (1 << 63), 0
        layout, count = Layout(), len(self.names)
        before, uniforms = layout.cells(count), layout.cells(_DRAWS_PER_VARIABLE * count)
        given: dict[Term, int] = {Name(name, prev=True): before + i for i, name in enumerate(self.names)}
        given |= {_Uniform(i): uniforms + i for i in range(_DRAWS_PER_VARIABLE * count)}
        first, later = (self._step(network, part, Program(layout, given)) for part in (network.first, network.later))
        shared = np.array(layout.shared, float)
        self._plan = _Plan(
            cells=np.zeros(layout.size), shared=shared, first=first, later=later, before=before, uniforms=uniforms
        )

    def draw(self, slices: int) -> NDArray[np.float64]:
        """The next slices: (slices × assets, variables), slice by slice."""
        drawn = np.empty((slices * len(self.state), len(self.names)))
        _draw(self._plan, self._seed, self._slice, self.state, drawn)
        self._slice += slices
        for column in np.flatnonzero(~np.isfinite(drawn).all(axis=0)):
            raise self._variables[column].place.error(f"it is no longer a number within {self._slice:,} slices.")
        return drawn

    def _step(self, network: Network, part: Slice, program: Program) -> _Step:
        variables = network.model.variables
        drawn: dict[Name, Value] = {Name(name): variables[name].default for name in network.model.inputs}
        for node in part.nodes:
            leaf = substitute_all(choose_leaf(node.parents, node.leaves), drawn)
            uniforms = [_DRAWS_PER_VARIABLE * self.names.index(child) for child in node.children]
            if network.states(node.children[0]):
                values = [table.draw(leaf, _Uniform(uniforms[0]))]
            else:
                values = normal.draw(leaf, [_standard_normal(_Uniform(u), _Uniform(u + 1)) for u in uniforms])
            drawn |= dict(zip(map(Name, node.children), values, strict=True))
        results = [program.cell(substitute(network.known.get(Name(name), Name(name)), drawn)) for name in self.names]
        return _Step(program=program.instructions(), results=np.array(results, np.int64))


def _standard_normal(u: Value, v: Value) -> Value:
    """Box and Muller's transform."""
    return apply("sqrt", -2.0 * apply("log", u)) * apply("cos", 2 * math.pi * v)


@inline
def _mixed(key: np.uint64, more: int) -> np.uint64:
    """SplitMix64: the output that comes `more` + 1 steps after the state `key`."""
    bits = key + np.uint64(more + 1) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return bits ^ bits >> np.uint64(31)


@entry
def _draw(plan: _Plan, seed: int, start: int, state: Floats2, drawn: Floats2) -> None:
    sheet, (assets, variables) = one_lane(plan.cells, plan.shared), state.shape
    for row in range(len(drawn)):
        asset, slice_number = row % assets, start + row // assets
        key = _mixed(_mixed(_mixed(np.uint64(0), seed), asset), slice_number)
        for draw in range(_DRAWS_PER_VARIABLE * variables):
            sheet[plan.uniforms + draw] = (float(_mixed(key, draw) >> np.uint64(12)) + 0.5) * 2.0**-52
        for variable in range(variables):
            sheet[plan.before + variable] = state[asset, variable]
        step = plan.later if slice_number else plan.first
        run(sheet, step.program)
        for variable in range(variables):
            drawn[row, variable] = state[asset, variable] = sheet[step.results[variable]]
