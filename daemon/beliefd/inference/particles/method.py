"""The particle filter, with its recovery when the particles are in the wrong place, and its smoother."""

import math

from beliefd.compiled.elementary import smaller
from beliefd.compiled.kernel import inline, kernel
from beliefd.compiled.lanes import TILE, where
from beliefd.compiled.random import uniform
from beliefd.compiled.record import Floats2, Ints
from beliefd.compiled.sheet import Sheet
from beliefd.inference.frame import CONFLICT_SDS
from beliefd.inference.particles.cloud import copy, in_lanes
from beliefd.inference.particles.step import ALL, LOST, Step
from beliefd.network.statements import FORBIDDEN

_TEMPERING_PULL, _MOST_TEMPERINGS = 0.2, 40
_LOST_FOR = 3  # slices in a row in which no particle is near the readings
_WIDENINGS, _GAIN_TO_WIDEN = 12, 4.0  # by 4, 16, ...; and the log-likelihood that it must gain


class Particles(Step):
    # For tempering, by row of the cloud:
    unmoved: Floats2
    fits: Floats2  # the mean and the variance before the readings, and now
    # In a pass backward, the weights given later readings, from further ahead and from less far:
    hindsight: Floats2

    @kernel
    def update(self, sheet: Sheet, first: bool) -> bool:
        log_evidence = self._attempt(sheet, first, ALL, 0.0) + self.cloud.reweigh(1.0)
        nearest = self._nearest()
        self._keep(sheet, first, log_evidence, self._lost(sheet, first, nearest))
        is_healthy = not _is_due_to_widen(int(sheet[self.after + LOST])) and not self._has_collapsed()
        return log_evidence > -math.inf and nearest <= CONFLICT_SDS**2 and is_healthy

    @kernel
    def update_carefully(self, sheet: Sheet, first: bool) -> bool:
        frame, cloud, least, insisted = self.frame, self.cloud, 0.0, False
        if self._attempt(sheet, first, ALL, 0.0) == -math.inf or self._nearest() > CONFLICT_SDS**2:
            least = self._suspect_outliers(sheet, first)
        for column in self.columns:
            insisted |= sheet[frame.suspected + column] != 0.0 and not math.isnan(sheet[frame.readings + column])
        log_evidence = self._attempt(sheet, first, ALL, least)
        lost, surprise = self._lost(sheet, first, self._nearest()), cloud.reweigh(1.0)
        widened = (insisted or _is_due_to_widen(lost)) and self._widen(sheet, first, ALL, least, surprise)
        tempered = self._temper(sheet, first)
        self._keep(
            sheet,
            first,
            log_evidence + (surprise if widened and surprise > -math.inf else tempered),
            0 if widened else lost,
        )
        return log_evidence + tempered > -math.inf

    @kernel
    def skip(self, sheet: Sheet, slices: int) -> None:
        lane, size = self.frame.lane, self.size
        for _ in range(slices):
            self.update(sheet, False)
            copy(lane[self.after : self.after + size], lane[self.before :])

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
        present, lost = self._present(sheet), 0 if first else int(sheet[self.before + LOST])
        if not present:
            return lost + _is_due_to_widen(lost)  # that has been tried
        return lost + 1 if nearest > 16 + 3 * present else 0

    @inline
    def _has_collapsed(self) -> bool:
        fewest = min(len(self.cloud.weights) / 32, 64.0)
        return len(self.continuous) > 0 and self.cloud.effective_size(self.cloud.posterior) < fewest

    @kernel
    def _suspect_outliers(self, sheet: Sheet, first: bool) -> float:
        """Try each reading alone. Returns the least chance that a mode needs for those that insist to be possible."""
        frame, least, must_widen = self.frame, 0.0, False
        for column in self.columns:
            if math.isnan(sheet[frame.readings + column]):
                continue
            is_possible = self._is_possible(sheet, first, column, 0.0)
            if not is_possible or self._is_far():
                frame.suspect(sheet, column)
            if not is_possible and not math.isnan(sheet[frame.readings + column]):
                if self._is_possible(sheet, first, column, FORBIDDEN):
                    least = FORBIDDEN
                elif self._widen(sheet, first, column, 0.0, -math.inf):
                    must_widen = True
                else:
                    sheet[frame.readings + column] = math.nan
        # Each may be possible, and not all together.
        for index in range(len(self.columns) - 1, -1, -1):
            if self._is_possible(sheet, first, ALL, least) or (
                must_widen and self._widen(sheet, first, ALL, least, -math.inf)
            ):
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
    def _widen(self, sheet: Sheet, first: bool, only: int, least_chance: float, as_it_is: float) -> bool:
        """Something jumped. Spread one variable, or all, by whatever factor explains the readings best, if any does."""
        noisy, best_rows, best_power, to_beat = self.noisy, self.noisy, 0, as_it_is + _GAIN_TO_WIDEN
        for choice in range(len(noisy) + (len(noisy) > 1)):
            rows = noisy[choice : choice + 1] if choice < len(noisy) else noisy
            for power in range(1, 1 + _WIDENINGS):
                log_evidence = self._widened(sheet, first, only, least_chance, rows, power) - 0.5 * power
                if log_evidence > to_beat:
                    best_rows, best_power, to_beat = rows, power, log_evidence
        self._widened(sheet, first, only, least_chance, best_rows, best_power)
        return best_power > 0

    @kernel
    def _widened(self, sheet: Sheet, first: bool, only: int, least_chance: float, rows: Ints, power: int) -> float:
        if self._attempt(sheet, first, only, least_chance) == -math.inf:
            return -math.inf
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
        self._fit(0)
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
            self._move(first, 1 - left, key)
        return log_evidence + cloud.reweigh(left)

    @kernel
    def _move(self, first: bool, power: float, key: float) -> None:
        """A Metropolis step. The shake suits a normal cloud, so the likelihood is held against two normal fits."""
        cloud, odds, movable = self.cloud, self.cloud.boosts, 0
        for row in self.continuous:
            copy(cloud.values[row], self.unmoved[row])
            if not cloud.shape(row)[0]:
                self.chosen[movable], movable = row, movable + 1
        self._fit(1)
        odds[:] = 0.0
        self._add_odds(first, power, -1.0)
        self._shake(self.chosen[:movable], _TEMPERING_PULL, False, key)
        self._add_odds(first, power, 1.0)
        for particle in range(len(odds)):
            if not odds[particle] > math.log(uniform(key + 1, float(particle))):
                for row in self.continuous:
                    cloud.values[row, particle] = self.unmoved[row, particle]
        self._weigh(first)

    @kernel
    def _fit(self, which: int) -> None:
        cloud = self.cloud
        for row in self.noisy:
            self.fits[row, 2 * which] = mean = cloud.average(cloud.weights, cloud.values[row], 0.0, False)
            self.fits[row, 2 * which + 1] = cloud.average(cloud.weights, cloud.values[row], mean, True)

    @kernel
    def _add_odds(self, first: bool, power: float, sign: float) -> None:
        """log(likelihood to that power × the fit before the readings / the fit now)."""
        cloud, fits = self.cloud, self.fits
        self._weigh(first)
        for particle in range(len(cloud.scores)):
            total = power * cloud.scores[particle]
            for row in self.noisy:
                value = cloud.values[row, particle]
                if min(fits[row, 1], fits[row, 3]) > 1e-24 * value**2:
                    total += 0.5 * (
                        (value - fits[row, 2]) ** 2 / fits[row, 3] - (value - fits[row, 0]) ** 2 / fits[row, 1]
                    )
            cloud.boosts[particle] += sign * total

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
