"""One slice of the particle filter, and its recovery when the particles are in the wrong place.

A stored belief is [its age | slices that it has been lost | the weights | the drawn variables | the integrated
beliefs], each of the last three as rows over the particles; and then the first mean and variance of each constant.
Every draw is keyed by the asset, the seed and the age.
"""

import math

from beliefd.compiled.elementary import smaller
from beliefd.compiled.kernel import inline, kernel
from beliefd.compiled.lanes import TILE, where
from beliefd.compiled.random import uniform
from beliefd.compiled.record import Floats, Floats2, Ints, Ints2, Record
from beliefd.compiled.sheet import Sheet
from beliefd.inference.discrete.update import FORBIDDEN_JUMP
from beliefd.inference.frame import CONFLICT_SDS, Frame
from beliefd.inference.particles.cloud import EARLIER, NO_ROW, Cloud, copy, in_lanes
from beliefd.inference.particles.flight import Flight, Stage
from beliefd.inference.program import run

AGE, LOST, WEIGHTS = range(3)
_ALL = -1  # readings, in place of one column

_TWIN_PULL = 0.15  # enough to keep what no noise reaches from shrinking to one value
# Each resampling moves the estimate of a constant by chance. Adding this share of its variance, over the number of
# particles, to each twin widens it to match: fitted so that simulated intervals cover the truth as often as they claim.
_FORGETTING = 30.0
# A constant that keeps this share of its first variance has learned nothing, and goes back to its first mean.
_UNLEARNED, _RETURN = 0.9, 0.05
_TEMPERING_PULL, _MOST_TEMPERINGS = 0.2, 40
_LOST_FOR = 3  # slices in a row in which no particle is near the readings
_WIDENINGS, _GAIN_TO_WIDEN = 12, 4.0  # by 4, 16, ...; and the log-likelihood that it must gain


class Particles(Record):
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
    calm: Ints  # which no noise ever reaches
    constants: Ints2  # each one's rows: a slice earlier, and now
    # In a pass backward, the weights given later readings, from further ahead and from less far:
    hindsight: Floats2
    # First cells:
    before: int
    after: int
    size: int  # of a stored belief
    averages: int  # the effective sample size; then for each figure its mean and variance
    spread_count: int  # of the figures, from the first, whose variance is wanted

    @kernel
    def update(self, sheet: Sheet, first: bool) -> bool:
        log_evidence = self._attempt(sheet, first, _ALL, 0.0) + self.cloud.reweigh(1.0)
        nearest = self._nearest()
        self._keep(sheet, first, log_evidence, self._lost(sheet, first, nearest))
        is_healthy = not _is_due_to_widen(int(sheet[self.after + LOST])) and not self._has_collapsed()
        return log_evidence > -math.inf and nearest <= CONFLICT_SDS**2 and is_healthy

    @kernel
    def update_carefully(self, sheet: Sheet, first: bool) -> bool:
        frame, cloud, least, insisted = self.frame, self.cloud, 0.0, False
        if self._attempt(sheet, first, _ALL, 0.0) == -math.inf or self._nearest() > CONFLICT_SDS**2:
            least = self._suspect_outliers(sheet, first)
        for column in self.columns:
            insisted |= sheet[frame.suspected + column] != 0.0 and not math.isnan(sheet[frame.readings + column])
        log_evidence = self._attempt(sheet, first, _ALL, least)
        lost, surprise = self._lost(sheet, first, self._nearest()), cloud.reweigh(1.0)
        widened = (insisted or _is_due_to_widen(lost)) and self._widen(sheet, first, least, surprise)
        tempered = self._temper(sheet, first)
        self._keep(sheet, first, log_evidence + (surprise if widened else tempered), 0 if widened else lost)
        return log_evidence + tempered > -math.inf

    @kernel
    def skip(self, sheet: Sheet, slices: int) -> None:
        lane, size = self.frame.lane, self.size
        for _ in range(slices):
            self.update(sheet, False)
            copy(lane[self.after : self.after + size], lane[self.before :])

    @inline
    def _key(self, sheet: Sheet, first: bool) -> float:
        return uniform(uniform(sheet[self.frame.key], float(self.seed)), 0.0 if first else sheet[self.before + AGE] + 1)

    @inline
    def _row(self, belief: int, row: int) -> int:
        """Where it starts in a stored belief. The weights are the first."""
        return belief + WEIGHTS + row * len(self.cloud.weights)

    @kernel
    def _attempt(self, sheet: Sheet, first: bool, only: int, least_chance: float) -> float:
        """Draw and score the particles, with all readings or one. Returns the log-probability of those of modes."""
        flight, cloud, copies, key = self.flight, self.cloud, self.copies, self._key(sheet, first)
        stage, inner, count = self.first if first else self.later, flight.sheet(), len(cloud.weights)
        for index in range(len(copies)):
            is_hidden = only != _ALL and copies[index, 2] >= 0 and copies[index, 2] != only
            inner[copies[index, 1]] = math.nan if is_hidden else sheet[copies[index, 0]]
        inner[flight.key], inner[flight.least_chance] = key, least_chance
        run(inner, stage.set_up)
        cloud.values[:, :], cloud.weights[:] = 0.0, 1 / count
        for particle in range(count):
            cloud.origins[particle] = particle
        for mode in range(len(cloud.modes)):
            cloud.known[mode] = NO_ROW if first else cloud.modes[mode, EARLIER]
        for row in range(0 if first else 1 + len(self.carried)):
            copy(
                self.frame.lane[self._row(self.before, row) :][:count], cloud.values[row - 1] if row else cloud.weights
            )
        resamples = not len(cloud.modes) and cloud.effective_size(cloud.weights) < count / 2
        if resamples:
            cloud.resample(key)
        log_evidence = flight.draw(stage, key)
        resampled = log_evidence > -math.inf and not first and (resamples or len(cloud.modes) > 0)
        if resampled:
            self._shake(self.calm, _TWIN_PULL, True, uniform(key, 1e6))
        self._forget(sheet, first, resampled, uniform(key, 1e6 + 1))
        self._weigh(first)
        return log_evidence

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
            if resampled and variance < spread:
                cloud.shake(constants[constant], 0.0, math.sqrt(_FORGETTING / len(values)), True, key)
            if resampled and variance > _UNLEARNED * spread:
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

    @inline
    def _shake(self, rows: Ints, pull: float, twins_only: bool, key: float) -> None:
        self.cloud.shake(rows, pull, math.sqrt(2 * pull * (1 - pull)), twins_only, key)

    @kernel
    def _nearest(self) -> float:
        cloud, distances, least, nearest = self.cloud, in_lanes(self.flight.distances), math.inf, math.inf
        for run_of in range(len(cloud.weights) // TILE):
            least = smaller(where(in_lanes(cloud.weights)[run_of] > 0.0, distances[run_of], math.inf), least)
        in_lanes(cloud.lanes)[0] = least
        for lane in range(TILE):
            nearest = min(nearest, cloud.lanes[lane])
        return nearest

    @inline
    def _lost(self, sheet: Sheet, first: bool, nearest: float) -> int:
        present, lost = 0, 0 if first else int(sheet[self.before + LOST])
        for column in self.columns:
            present += not math.isnan(sheet[self.frame.readings + column])
        if not present:
            return lost + _is_due_to_widen(lost)  # that has been tried
        return lost + 1 if nearest > 16 + 3 * present else 0

    @inline
    def _has_collapsed(self) -> bool:
        fewest = min(len(self.cloud.weights) / 32, 64.0)
        return len(self.continuous) > 0 and self.cloud.effective_size(self.cloud.posterior) < fewest

    @kernel
    def _keep(self, sheet: Sheet, first: bool, log_evidence: float, lost: int) -> None:
        cloud, has_readings = self.cloud, False
        for column in self.columns:
            has_readings |= not math.isnan(sheet[self.frame.readings + column])
        sheet[self.frame.log_likelihood] = log_evidence if has_readings else 0.0
        sheet[self.after + AGE], sheet[self.after + LOST] = 0.0 if first else sheet[self.before + AGE] + 1, lost
        copy(cloud.posterior, self.frame.lane[self._row(self.after, 0) :])
        for row in range(len(self.carried)):
            copy(cloud.values[self.carried[row]], self.frame.lane[self._row(self.after, 1 + row) :])
        self._average(sheet, cloud.posterior)

    @kernel
    def _average(self, sheet: Sheet, weights: Floats) -> None:
        cloud, figures = self.cloud, self.flight.figures
        sheet[self.averages] = cloud.effective_size(weights)
        for figure in range(len(figures)):
            sheet[self.averages + 1 + 2 * figure] = mean = cloud.average(weights, figures[figure], 0.0, False)
            if figure < self.spread_count:
                sheet[self.averages + 2 + 2 * figure] = cloud.average(weights, figures[figure], mean, True)

    @kernel
    def _suspect_outliers(self, sheet: Sheet, first: bool) -> float:
        """Try each reading alone. Returns the least chance that a mode needs for those that insist to be possible."""
        frame, least = self.frame, 0.0
        for column in self.columns:
            if math.isnan(sheet[frame.readings + column]):
                continue
            is_possible = self._is_possible(sheet, first, column, 0.0)
            if not is_possible or self._is_far():
                frame.suspect(sheet, column)
            if not is_possible and not math.isnan(sheet[frame.readings + column]):
                if self._is_possible(sheet, first, column, FORBIDDEN_JUMP):
                    least = FORBIDDEN_JUMP
                else:
                    sheet[frame.readings + column] = math.nan
        # Each may be possible, and not all together.
        for index in range(len(self.columns) - 1, -1, -1):
            if self._is_possible(sheet, first, _ALL, least):
                break
            sheet[frame.readings + self.columns[index]] = math.nan
        return least

    @inline
    def _is_possible(self, sheet: Sheet, first: bool, only: int, least_chance: float) -> bool:
        return self._attempt(sheet, first, only, least_chance) + self.cloud.reweigh(1.0) > -math.inf

    @kernel
    def _is_far(self) -> bool:
        """From every particle, and for the spread of their predictions too: a sharp sensor may fall between them."""
        cloud, count, total, squares = self.cloud, 0, 0.0, 0.0
        for particle in range(len(cloud.weights)):
            distance = self.flight.distances[particle]
            if cloud.weights[particle] > 0.0 and distance < math.inf:
                count, total, squares = count + 1, total + math.sqrt(distance), squares + distance
        mean = total / count
        is_within_spread = mean**2 <= CONFLICT_SDS**2 * (1 + squares / count - mean**2)
        return self._nearest() > CONFLICT_SDS**2 and not is_within_spread

    @kernel
    def _widen(self, sheet: Sheet, first: bool, least_chance: float, as_it_is: float) -> bool:
        """Something jumped. Spread one variable, or all, by whatever factor explains the readings best, if any does."""
        noisy, best_rows, best_power, to_beat = self.noisy, self.noisy, 0, as_it_is + _GAIN_TO_WIDEN
        for choice in range(len(noisy) + (len(noisy) > 1)):
            rows = noisy[choice : choice + 1] if choice < len(noisy) else noisy
            for power in range(1, 1 + _WIDENINGS):
                log_evidence = self._widened(sheet, first, least_chance, rows, power)
                if log_evidence > to_beat:
                    best_rows, best_power, to_beat = rows, power, log_evidence
        self._widened(sheet, first, least_chance, best_rows, best_power)
        return best_power > 0

    @kernel
    def _widened(self, sheet: Sheet, first: bool, least_chance: float, rows: Ints, power: int) -> float:
        self._attempt(sheet, first, _ALL, least_chance)
        if power:
            self.cloud.shake(rows, 0.0, 4.0**power, False, uniform(self._key(sheet, first), 2e6))
            self._weigh(first)
        return self.cloud.reweigh(1.0)

    @kernel
    def _temper(self, sheet: Sheet, first: bool) -> float:
        """Take the readings in a little at a time, and let the particles follow (progressive correction).

        Returns their log-likelihood.
        """
        cloud, left, log_evidence = self.cloud, 1.0, 0.0
        for turn in range(_MOST_TEMPERINGS if self._has_collapsed() else 0):
            power, wanted = left, cloud.effective_size(cloud.weights) / 3
            gained = cloud.reweigh(power)
            while cloud.effective_size(cloud.posterior) < wanted and power > 1e-30:
                power /= 2
                gained = cloud.reweigh(power)
            if power == left or power <= 1e-30:
                break
            left, log_evidence, key = left - power, log_evidence + gained, uniform(self._key(sheet, first), 3e6 + turn)
            copy(cloud.posterior, cloud.weights)
            cloud.resample(key)
            self._shake(self.continuous, _TEMPERING_PULL, False, key)
            self._weigh(first)
        return log_evidence + cloud.reweigh(left)

    @kernel
    def revise(self, sheet: Sheet, first: bool, last: bool) -> None:
        """A particle's weight is that of its descendants, as far ahead as leaves enough different ancestors."""
        cloud, far, near = self.cloud, self.hindsight[0], self.hindsight[1]
        enough = math.sqrt(len(far))
        if not last and cloud.effective_size(far) < enough <= 2 * cloud.effective_size(near):
            copy(near, far)
            copy(cloud.posterior, near)
        if last or cloud.effective_size(far) < min(enough, cloud.effective_size(cloud.posterior)) / 4:
            copy(cloud.posterior, far)
        if last or cloud.effective_size(far) > 2 * enough:
            copy(cloud.posterior, near)
        self._average(sheet, far)
        for weights in (far, near):
            cloud.spare[:] = 0.0
            for particle in range(len(weights)):
                cloud.spare[cloud.origins[particle]] += weights[particle]
            copy(cloud.spare, weights)


@inline
def _is_due_to_widen(lost: int) -> bool:
    """Ever more rarely, because a sensor with a long tail may simply be wrong for good."""
    return lost >= _LOST_FOR and lost % _LOST_FOR == 0 and (lost // _LOST_FOR) & (lost // _LOST_FOR - 1) == 0
