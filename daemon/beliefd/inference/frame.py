"""The part of a sheet that is the same for every method, and the planning of it.

A row of the pool is [the inputs' last values | strikes | the method's belief]. The sheet has one such
row for the slice before and one for the slice after. Strikes count each sensor's conflicts in a row,
as digits in base 4.
"""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from beliefd.compiled.kernel import inline, kernel
from beliefd.compiled.lanes import TILE
from beliefd.compiled.record import Floats, Ints, Ints2, Record
from beliefd.compiled.sheet import Sheet
from beliefd.inference.layout import Layout, Program
from beliefd.inference.questions import LogLikelihood
from beliefd.model.terms import Name, Term, Value, where
from beliefd.network.network import Network, Reading, Slice

CONFLICT_SDS = 20.0
LARGEST_READING = 1e100
STRIKES_PER_WORD = 26

_MAX_TILE_CELLS = 1 << 18  # 64 MB; a wider sheet gains nothing from tiles


class Phase(Record):
    """The programs around a method's update: for the first slice, a later one, or a silent one."""

    prepare: Ints2  # parameters from the inputs and constants
    finish: Ints2  # answers from the belief
    answers: Ints  # their cells


class Frame(Record):
    lane: Floats  # memory for a sheet of one lane
    tile: Floats  # and for a tile; empty if the sheet is too wide
    shared: Floats
    first: Phase
    later: Phase
    silent: Phase
    input_columns: Ints
    defaults: Floats
    reading_count: int
    strike_words: int
    row_size: int
    # First cells:
    readings: int
    constants: int
    before: int
    after: int
    log_likelihood: int
    insistent: int  # for each reading, whether this would be its third conflict in a row
    suspected: int  # and whether it is one

    @inline
    def phase(self, first: bool) -> Phase:
        return self.first if first else self.later

    @kernel
    def suspect(self, sheet: Sheet, column: int) -> None:
        """No state explains this reading: leave it out, unless it insists."""
        sheet[self.suspected + column] = 1.0
        if not sheet[self.insistent + column]:
            sheet[self.readings + column] = math.nan


class FramePlan:
    """Lays out the common cells. A method adds its own through `layout`, and then calls `frame`."""

    def __init__(self, network: Network, questions: Sequence[Value], belief_size: int, extra: int = 0) -> None:
        """The pool keeps `belief_size` cells of belief. The one after the update may use `extra` more."""
        self._network, self._questions = network, questions
        self.layout = layout = Layout()
        inputs, count = network.model.inputs, len(network.readings)
        self._strike_words = math.ceil(count / STRIKES_PER_WORD)
        self._row_size = len(inputs) + self._strike_words + belief_size
        self._cells = {name: layout.cells(count) for name in ("readings", "insistent", "suspected")}
        self._cells |= {"constants": layout.cells(len(network.own)), "log_likelihood": layout.cells(1)}
        self._cells |= {"before": layout.cells(self._row_size), "after": layout.cells(self._row_size + extra)}
        self.log_likelihood = self._cells["log_likelihood"]
        self.belief_before = self._cells["before"] + self._row_size - belief_size
        self.belief_after = self._cells["after"] + self._row_size - belief_size
        self.readings = {name: self._cells["readings"] + column for column, name in enumerate(network.readings)}
        self._given: dict[Term, int] = {LogLikelihood(): self.log_likelihood}
        self._given |= {Reading(name): cell for name, cell in self.readings.items()}
        self._given |= {Name(name): self._cells["constants"] + i for i, name in enumerate(network.own)}
        self._given |= {Name(name, prev=True): self._cells["before"] + i for i, name in enumerate(inputs)}
        self._given |= {Name(name): self._cells["after"] + i for i, name in enumerate(inputs)}

    def prepare(self, network_slice: Slice) -> Program:
        program = Program(self.layout, self._given)
        # Keeping a value checks it.
        program.block([where(network_slice.valid, 1.0, math.nan), *map(Name, self._network.model.inputs)])
        return program

    def phase(self, prepare: Program, found: Mapping[Term, int] | None) -> Phase:
        """`found` says where the method leaves what it was asked; None for a phase that answers nothing."""
        finish = Program(self.layout, self._given | dict(found or {}))
        answers = [] if found is None else [finish.cell(question) for question in self._questions]
        return Phase(prepare=prepare.instructions(), finish=finish.instructions(), answers=np.array(answers, np.int64))

    def frame(self, first: Phase, later: Phase, silent: Phase) -> Frame:
        model, size = self._network.model, self.layout.size
        return Frame(
            lane=np.zeros(size),
            tile=_aligned_zeros(size * TILE if size <= _MAX_TILE_CELLS else 0),
            shared=np.array(self.layout.shared, float),
            first=first,
            later=later,
            silent=silent,
            input_columns=np.array([self._network.readings.index(name) for name in model.inputs], np.int64),
            defaults=np.array([model.variables[name].default for name in model.inputs], float),
            reading_count=len(self.readings),
            strike_words=self._strike_words,
            row_size=self._row_size,
            **self._cells,
        )


def _aligned_zeros(count: int) -> Floats:
    """Starts on a cache line, so that no vector straddles two."""
    memory = np.zeros(count + 8)
    start = -memory.ctypes.data % 64 // 8
    return memory[start : start + count]
