"""Runs the model on the particles, a tile of them at a time: first the draws, and then the readings."""

import math

from beliefd.compiled.elementary import larger, log
from beliefd.compiled.kernel import inline, kernel
from beliefd.compiled.lanes import TILE, where
from beliefd.compiled.record import Floats, Floats2, Ints, Ints2, Record
from beliefd.compiled.sheet import Sheet, copy_in, copy_out, tile
from beliefd.inference.discrete.update import Stage as TableStage
from beliefd.inference.kalman.gauges import Gauges
from beliefd.inference.kalman.gaussian import Motion, is_finite, predict
from beliefd.inference.particles.cloud import NO_ROW, STATES, Cloud
from beliefd.inference.program import run

# The columns of `Stage.steps`. A step runs its program, keeps the continuous variables drawn in it, and then
# branches on a MODE, whose chances the program left from the cell CHANCES on.
START, STOP, MODE, CHANCES = range(4)


class Stage(Record):
    has_past: bool
    set_up: Ints2  # what is the same for all particles
    programs: Ints2
    steps: Ints2
    draws: Ints2  # (step, row of the cloud, cell)
    parameters: Ints2  # of what follows
    motion: Motion
    gauges: Gauges
    tables: TableStage
    figuring: Ints2
    figures: Ints  # the cell of each number that is to be averaged


class Flight(Record):
    cells: Floats
    shared: Floats
    cloud: Cloud
    indices: Floats
    distances: Floats  # each particle's squared sds from the readings
    figures: Floats2  # (figures, particles)
    kept: Ints  # the cells of the integrated beliefs after an update
    has_tables: bool
    # First cells:
    values: int  # the cloud's rows
    index: int
    key: int
    least_chance: int  # of any state of a mode
    before: int  # the integrated beliefs
    normal_after: int
    work: int
    score: int

    @inline
    def sheet(self) -> Sheet:
        return tile(self.cells, self.shared)

    @kernel
    def draw(self, stage: Stage, key: float, start: int, stop: int) -> float:
        """Some of the steps; those with a mode come first. Returns the log-probability of the readings of the modes."""
        sheet, cloud, steps, draws, log_evidence = self.sheet(), self.cloud, stage.steps, stage.draws, 0.0
        for step in range(start, stop):
            mode = steps[step, MODE]
            for at in range(0, len(self.indices), TILE):
                self._load(sheet, at)
                run(sheet, stage.programs[steps[step, START] : steps[step, STOP]])
                for draw in range(len(draws)):
                    if draws[draw, 0] == step:
                        copy_out(sheet, draws[draw, 2], cloud.values[draws[draw, 1]], at)
                for state in range(0 if mode == NO_ROW else cloud.modes[mode, STATES]):
                    copy_out(sheet, steps[step, CHANCES] + state, cloud.chances[state], at)
            if mode != NO_ROW:
                log_evidence += math.log(cloud.branch(mode, key))
        return log_evidence

    @kernel
    def weigh(self, stage: Stage, before: Floats, after: Floats) -> None:
        """Score each particle. The integrated beliefs go from `before` to `after`, which are (entries, particles)."""
        sheet, cloud, count, kept = self.sheet(), self.cloud, len(self.indices), self.kept
        for at in range(0, count, TILE):
            self._load(sheet, at)
            for entry in range(len(kept) if stage.has_past else 0):
                for lane in range(TILE):
                    sheet[self.before + entry, lane] = before[entry * count + cloud.origins[at + lane]]
            run(sheet, stage.parameters)
            sheet[self.score + 1], sheet[self.score] = self._condition(sheet, stage)
            copy_out(sheet, self.score, cloud.scores, at)
            copy_out(sheet, self.score + 1, self.distances, at)
            for entry in range(len(kept)):
                copy_out(sheet, kept[entry], after, entry * count + at)
            run(sheet, stage.figuring)
            for figure in range(len(stage.figures)):
                copy_out(sheet, stage.figures[figure], self.figures[figure], at)

    @inline
    def _load(self, sheet: Sheet, at: int) -> None:
        copy_in(sheet, self.index, self.indices, at)
        for row in range(len(self.cloud.values)):
            copy_in(sheet, self.values + row, self.cloud.values[row], at)

    @inline
    def _condition(self, sheet: Sheet, stage: Stage) -> tuple[float, float]:
        """The squared sds, and the log-likelihood. A particle that is no longer made of numbers is impossible."""
        if self.has_tables:
            distance, log_likelihood, evidence = stage.tables.weigh(sheet)
            log_likelihood += log(evidence)
        else:
            distance = stage.tables.sensors.score(sheet)
            log_likelihood = stage.tables.sensors.rescale(sheet)
        size = 0.0
        for row in range(len(self.cloud.values)):
            size += abs(sheet[self.values + row])
        is_alive = (size < 1e100) & (log_likelihood > -1e300)
        if stage.motion.size:
            predict(sheet, stage.motion, self.before, self.normal_after, self.work)
            linear_distance, more = stage.gauges.condition(sheet, self.normal_after)
            distance, log_likelihood = larger(distance, linear_distance), log_likelihood + more
            is_alive &= is_finite(sheet, self.normal_after, stage.motion.size)
        return where(is_alive, distance, math.inf), where(is_alive, log_likelihood, -math.inf)
