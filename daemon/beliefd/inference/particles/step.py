"""One pass of the particle filter: choose the particles, move them, weigh them, and keep the result.

A stored belief is [its age | slices that it has been lost | the weights | the drawn variables | the integrated
beliefs | the first mean and variance of each constant]. The middle three are rows over the particles. Every draw is
keyed by the asset, the seed and the age.
"""

import math

from beliefd.compiled.kernel import inline, kernel
from beliefd.compiled.random import uniform
from beliefd.compiled.record import Floats, Ints, Ints2, Record
from beliefd.compiled.sheet import Sheet
from beliefd.inference.frame import Frame
from beliefd.inference.particles.cloud import EARLIER, NO_ROW, Cloud, copy
from beliefd.inference.particles.flight import Flight, Stage
from beliefd.inference.program import run

AGE, LOST, WEIGHTS = range(3)
ALL = -1  # readings, in place of one column

_MOST_PULL, _SLIGHT_PULL = 0.3, 0.02
# Each resampling moves the estimate of a constant by chance. Adding this share of its variance, over the number of
# particles, to each twin widens it to match: fitted so that simulated intervals cover the truth as often as they claim.
_FORGETTING = 30.0
# A constant that keeps this share of its first variance has learned nothing, and goes back to its first mean.
_UNLEARNED, _RETURN = 0.9, 0.05


class Step(Record):
    frame: Frame
    flight: Flight
    cloud: Cloud
    first: Stage
    later: Stage
    seed: int
    copies: Ints2  # (cell of the frame, cell of the flight, its column if it is a reading or else below 0)
    columns: Ints  # of the sensors
    # Rows of the cloud. Those a slice earlier come first.
    carried: Ints  # where each of these is now
    continuous: Ints
    noisy: Ints
    lasting: Ints  # continuous and carried
    chosen: Ints  # room for a choice of rows
    calm: Ints  # which no noise ever reaches
    constants: Ints2  # each one's rows: a slice earlier, and now
    # First cells:
    before: int
    after: int
    size: int  # of a stored belief
    averages: int  # the effective sample size; then for each figure its mean and variance
    spread_count: int  # of the figures, from the first, whose variance is wanted

    @kernel
    def _attempt(self, sheet: Sheet, first: bool, only: int, least_chance: float) -> float:
        """Draw and score the particles, with all readings or one. Returns the log-probability of those of modes."""
        flight, cloud, copies, key = self.flight, self.cloud, self.copies, self._key(sheet, first)
        stage, inner, count = self.first if first else self.later, flight.sheet(), len(cloud.weights)
        for index in range(len(copies)):
            is_hidden = only != ALL and copies[index, 2] >= 0 and copies[index, 2] != only
            inner[copies[index, 1]] = math.nan if is_hidden else sheet[copies[index, 0]]
        inner[flight.key], inner[flight.least_chance] = key, least_chance
        run(inner, stage.set_up)
        cloud.values[:, :], cloud.weights[:] = 0.0, 1 / count
        for particle in range(count):
            cloud.origins[particle] = particle
        for mode in range(len(cloud.modes)):
            cloud.known[mode] = NO_ROW if first else cloud.modes[mode, EARLIER]
        for row in range(0 if first else 1 + len(self.carried)):
            stored = self.frame.lane[self._row(self.before, row) :]
            copy(stored[:count], cloud.values[row - 1] if row else cloud.weights)
        resamples = not len(cloud.modes) and cloud.effective_size(cloud.weights) < count / 2
        if resamples:
            cloud.resample(key)
        log_evidence = flight.draw(stage, key, 0, len(cloud.modes))
        resampled = log_evidence > -math.inf and not first and (resamples or len(cloud.modes) > 0)
        if resampled:
            self._separate_twins(uniform(key, 1e6))
        flight.draw(stage, key, len(cloud.modes), len(stage.steps))
        self._forget(sheet, first, resampled, uniform(key, 1e6 + 1))
        self._weigh(first)
        return log_evidence

    @kernel
    def _separate_twins(self, key: float) -> None:
        """Little noise would leave copies of a particle as good as one (regularisation, with Silverman's bandwidth).

        Shaking would blur separate peaks, so it is then kept slight, and for what no noise ever separates.
        """
        cloud, chosen, has_peaks = self.cloud, 0, False
        for row in self.lasting:
            is_whole, peaks = cloud.shape(row)
            if not is_whole:
                self.chosen[chosen], chosen, has_peaks = row, chosen + 1, has_peaks or peaks
        if has_peaks:
            self._shake(self.calm, _SLIGHT_PULL, True, key)
        elif chosen:
            pull = min(1.25 * len(cloud.weights) ** (-2 / (chosen + 4)), _MOST_PULL)
            self._shake(self.chosen[:chosen], pull, True, key)

    @kernel
    def _forget(self, sheet: Sheet, first: bool, resampled: bool, key: float) -> None:
        """Widen the belief about each constant by what resampling costs, but never beyond the first belief."""
        cloud, constants = self.cloud, self.constants
        for constant in range(len(constants)):
            values, at = cloud.values[constants[constant, 1]], self.size - 2 * (1 + constant)
            mean = cloud.average(cloud.weights, values, 0.0, False)
            variance = cloud.average(cloud.weights, values, mean, True)
            sheet[self.after + at] = start = mean if first else sheet[self.before + at]
            sheet[self.after + at + 1] = spread = variance if first else sheet[self.before + at + 1]
            is_whole, has_peaks = cloud.shape(constants[constant, 1])
            if not resampled or is_whole or has_peaks:
                continue
            if variance < spread:
                cloud.shake(constants[constant], 0.0, math.sqrt(_FORGETTING / len(values)), True, key)
            if variance > _UNLEARNED * spread:
                for row in constants[constant]:
                    for particle in range(len(values)):
                        cloud.values[row, particle] += _RETURN * (start - mean)

    @inline
    def _weigh(self, first: bool) -> None:
        row = 1 + len(self.carried)
        self.flight.weigh(
            self.first if first else self.later,
            self.frame.lane[self._row(self.before, row) :],
            self.frame.lane[self._row(self.after, row) :],
        )

    @kernel
    def _keep(self, sheet: Sheet, first: bool, log_evidence: float, lost: int) -> None:
        cloud = self.cloud
        sheet[self.frame.log_likelihood] = log_evidence if self._present(sheet) else 0.0
        sheet[self.after + AGE], sheet[self.after + LOST] = 0.0 if first else sheet[self.before + AGE] + 1, lost
        copy(cloud.posterior, self.frame.lane[self._row(self.after, 0) :])
        for row in range(len(self.carried)):
            copy(cloud.values[self.carried[row]], self.frame.lane[self._row(self.after, 1 + row) :])
        self._average(sheet, cloud.posterior)

    @inline
    def _present(self, sheet: Sheet) -> int:
        """How many of its sensors have a reading."""
        present = 0
        for column in self.columns:
            present += not math.isnan(sheet[self.frame.readings + column])
        return present

    @kernel
    def _average(self, sheet: Sheet, weights: Floats) -> None:
        cloud, figures = self.cloud, self.flight.figures
        sheet[self.averages] = cloud.effective_size(weights)
        for figure in range(len(figures)):
            sheet[self.averages + 1 + 2 * figure] = mean = cloud.average(weights, figures[figure], 0.0, False)
            if figure < self.spread_count:
                sheet[self.averages + 2 + 2 * figure] = cloud.average(weights, figures[figure], mean, True)

    @inline
    def _shake(self, rows: Ints, pull: float, twins_only: bool, key: float) -> None:
        self.cloud.shake(rows, pull, math.sqrt(2 * pull * (1 - pull)), twins_only, key)

    @inline
    def _key(self, sheet: Sheet, first: bool) -> float:
        return uniform(uniform(sheet[self.frame.key], float(self.seed)), 0.0 if first else sheet[self.before + AGE] + 1)

    @inline
    def _row(self, belief: int, row: int) -> int:
        """Where it starts in a stored belief. The weights are the first."""
        return belief + WEIGHTS + row * len(self.cloud.weights)
