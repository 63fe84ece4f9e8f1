"""Draws runs of a network. Each draw is keyed by seed, asset and slice, and by nothing else."""

import numpy as np
from numpy.typing import NDArray

from beliefd.compiled.kernel import entry
from beliefd.compiled.random import uniform
from beliefd.compiled.record import Floats, Floats2, Ints, Ints2, Record
from beliefd.compiled.sheet import one_lane
from beliefd.inference.layout import Layout, Program
from beliefd.inference.program import run
from beliefd.model.terms import Name, Term, substitute
from beliefd.network.draws import draw_slice
from beliefd.network.network import Network, Slice
from beliefd.network.noise import Stream


class _Step(Record):
    program: Ints2
    results: Ints  # the cell of each variable


class _Plan(Record):
    cells: Floats
    shared: Floats
    first: _Step
    later: _Step
    before: int
    stream: int


class Sampler:
    """Inputs stay at their defaults."""

    def __init__(self, network: Network, assets: int, seed: int) -> None:
        self.names, self._variables = list(network.model.variables), list(network.model.variables.values())
        # (assets, variables), a state as its index. Write to it to force what happens next.
        self.state = np.zeros((assets, len(self.names)))
        self._seed, self._slice = float(seed % (1 << 53)), 0
        layout, count = Layout(), len(self.names)
        before, stream = layout.cells(count), layout.cells(1)
        given: dict[Term, int] = {Name(name, prev=True): before + i for i, name in enumerate(self.names)}
        given[Stream()] = stream
        first, later = (self._step(network, part, Program(layout, given)) for part in (network.first, network.later))
        shared = np.array(layout.shared, float)
        self._plan = _Plan(
            cells=np.zeros(layout.size), shared=shared, first=first, later=later, before=before, stream=stream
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
        drawn = draw_slice(network, part, {Name(name): variables[name].default for name in network.model.inputs})
        results = [program.cell(substitute(network.known.get(Name(name), Name(name)), drawn)) for name in self.names]
        return _Step(program=program.instructions(), results=np.array(results, np.int64))


@entry
def _draw(plan: _Plan, seed: float, start: int, state: Floats2, drawn: Floats2) -> None:
    sheet, (assets, variables) = one_lane(plan.cells, plan.shared), state.shape
    for row in range(len(drawn)):
        asset, slice_number = row % assets, start + row // assets
        sheet[plan.stream] = uniform(uniform(seed, asset), slice_number)
        for variable in range(variables):
            sheet[plan.before + variable] = state[asset, variable]
        step = plan.later if slice_number else plan.first
        run(sheet, step.program)
        for variable in range(variables):
            drawn[row, variable] = state[asset, variable] = sheet[step.results[variable]]
