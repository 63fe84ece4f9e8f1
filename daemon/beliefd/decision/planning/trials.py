"""Simulated assets, each watched by the filter, on which ways of acting are tried."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from beliefd.compiled.record import Floats2, Ints
from beliefd.decision.planning.problem import Problem, scrambled
from beliefd.inference.batch import NOWHERE
from beliefd.inference.choose import plan_engine
from beliefd.inference.questions import if_seen
from beliefd.inference.sampling import Sampler
from beliefd.model.terms import Value

_MOST_PARTICLES = 128


class Trials:
    """Assets with the same number in `twins` meet the same random numbers."""

    def __init__(self, problem: Problem, questions: Sequence[Value], twins: NDArray[np.number], seed: int = 0) -> None:
        model, count = problem.model, len(twins)
        self._decision, self._is_seen = problem.decision.name, problem.is_seen
        figures = if_seen(problem.network, questions) if problem.is_seen else []
        self.sampler = Sampler(scrambled(problem.whole, problem.state), count, seed, figures, twins)
        self.cost = 100  # multiplications for one asset and slice, roughly
        self.memories = [self.sampler.memory]  # by asset: all that there is to it between two slices
        if problem.is_seen:
            return
        few = replace(model.inference, particles=min(model.inference.particles, _MOST_PARTICLES))
        network = replace(scrambled(problem.network, problem.state), model=replace(model, inference=few))
        self._engine = plan_engine(network, questions)
        self._batch = batch = self._engine.batch(count, count)
        batch.count, batch.keys, batch.owner[:] = count, twins.astype(float), np.arange(count)
        self._values = np.full((count, len(network.readings)), np.nan)
        self._columns = [
            (network.readings.index(n), self.sampler.names.index(n), n in model.outcomes) for n in problem.model.sensors
        ]
        self._action = network.readings.index(self._decision)
        self.cost += 2 * self._engine.cost
        self.memories.append(batch.pool)

    def look(self) -> Floats2:
        """Move on a slice. Returns the answers, before anything is done in it."""
        is_first, drawn = not self.sampler.slice, self.sampler.draw(1)
        if self._is_seen:
            return drawn[:, len(self.sampler.names) :]
        self._batch.source[:] = NOWHERE if is_first else self._batch.owner
        self._values[:, self._action] = np.nan
        self._filter(drawn, has_acted=False)
        return self._batch.answers.copy()

    def act(self, done: ArrayLike) -> None:
        """Ends the slice."""
        drawn = self.sampler.act(self._decision, done)
        if not self._is_seen:
            self._values[:, self._action] = done
            self._filter(drawn, has_acted=True)

    def keep(self, assets: Ints) -> None:
        """Make each asset a copy of one of them, as they now stand."""
        for memory in self.memories:
            memory[:] = memory[assets]

    def saved(self) -> list[Floats2]:
        return [memory.copy() for memory in self.memories]

    def restore(self, saved: list[Floats2], assets: NDArray[np.bool_] | slice = slice(None)) -> None:
        for memory, earlier in zip(self.memories, saved, strict=True):
            memory[assets] = earlier[assets]

    def _filter(self, drawn: Floats2, has_acted: bool) -> None:
        for column, variable, is_outcome in self._columns:
            self._values[:, column] = drawn[:, variable] if has_acted or not is_outcome else np.nan
        self._batch.target[:] = self._batch.owner if has_acted else NOWHERE
        self._batch.unanswered = self._batch.count * has_acted
        self._engine.advance(self._batch, self._values)
