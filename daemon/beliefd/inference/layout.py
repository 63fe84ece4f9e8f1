"""Plans a sheet: which cells hold what, and the programs that fill them."""

from collections.abc import Iterable, Mapping

import numpy as np
from numpy.typing import NDArray

from beliefd.compiled.sheet import SHARED
from beliefd.inference.program import INSTRUCTIONS, SPARE_CELL
from beliefd.model.terms import Operation, Term, Value, walk


class Layout:
    """Hands out cells, and places for the numbers that all lanes share."""

    def __init__(self) -> None:
        self.size = SPARE_CELL + 1
        self.shared: list[float] = []
        self._singles: dict[float, int] = {}

    def cells(self, count: int) -> int:
        self.size += count
        return self.size - count

    def share(self, numbers: Iterable[float]) -> int:
        reference = len(self.shared) - SHARED
        self.shared.extend(numbers)
        return reference

    def share_one(self, number: float) -> int:
        if number not in self._singles:
            self._singles[number] = self.share([number])
        return self._singles[number]


class Program:
    """Collects the instructions that compute terms from the leaves in `given`."""

    def __init__(self, layout: Layout, given: Mapping[Term, int]) -> None:
        self._layout, self._cells = layout, dict(given)
        self._instructions: list[tuple[int, ...]] = []

    def cell(self, value: Value) -> int:
        """A cell that holds the value once the program has run."""
        if not isinstance(value, Term):
            return self._keep([value])
        for term in walk([value], self._cells):
            assert isinstance(term, Operation), f"{term} has no cell"
            self._cells[term] = self._layout.cells(1)
            self._emit(term.operation, self._cells[term], *map(self._reference, term.arguments))
        return self._cells[value]

    def block(self, values: Iterable[Value]) -> int:
        """A reference to parameters side by side: shared by all lanes if none of them varies."""
        listed = list(values)
        numbers = [value for value in listed if not isinstance(value, Term)]
        return self._layout.share(numbers) if len(numbers) == len(listed) else self._keep(listed)

    def copy(self, reference: int, count: int) -> int:
        """Cells that hold shared numbers."""
        return self._keep(list(self._layout.shared[reference + SHARED :][:count]))

    def assign(self, cell: int, value: Value) -> None:
        self._emit("keep", cell, self._reference(value))

    def instructions(self) -> NDArray[np.int64]:
        return np.array(self._instructions, np.int64).reshape(-1, 5)

    def _keep(self, values: list[Value]) -> int:
        start = self._layout.cells(len(values))
        for offset, value in enumerate(values):
            self.assign(start + offset, value)
        return start

    def _reference(self, value: Value) -> int:
        return self.cell(value) if isinstance(value, Term) else self._layout.share_one(value)

    def _emit(self, instruction: str, target: int, *operands: int) -> None:
        self._instructions.append((INSTRUCTIONS.index(instruction), target, *(operands * 3)[:3]))
