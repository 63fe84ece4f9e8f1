"""The particles of one update: their weights, and the choosing and shaking of them.

Half of the particles follow the belief. The other half are shared equally among the states of the drawn discrete
variables, however unlikely those are, and their weights make up for it. So a fault that is expected once a month
always has particles that try it, and that live long enough for the evidence to build up.
"""

import math

from beliefd.compiled.elementary import larger
from beliefd.compiled.kernel import inline, kernel
from beliefd.compiled.lanes import TILE, floor, fma, where
from beliefd.compiled.random import uniform
from beliefd.compiled.record import Floats, Floats2, Ints, Ints2, Record
from beliefd.compiled.sheet import Sheet, tile
from beliefd.inference.discrete.schedule import floored, reweighted

NO_ROW = -1
_ONE_PEAK = 1.7  # see `Cloud.shape`
# The columns of `Cloud.modes`: the rows of a discrete variable now and a slice earlier.
NOW, EARLIER, STATES = range(3)


@inline
def in_lanes(values: Floats) -> Sheet:
    """A number for each particle, as a sheet whose cells are runs of them."""
    return tile(values, values)


class Cloud(Record):
    values: Floats2  # (rows, particles): the drawn variables
    origins: Ints  # each one's ancestor in the stored belief
    weights: Floats  # before the readings; they sum to 1
    scores: Floats  # the log-likelihood of the readings
    posterior: Floats
    chances: Floats2  # (states, particles): of the discrete variable that is being drawn
    modes: Ints2
    known: Ints  # for each mode, the row that holds its newest state
    # Scratch:
    boosts: Floats
    masses: Floats
    picks: Ints
    spare: Floats
    moves: Ints2  # a particle and its three partners
    lanes: Floats

    @inline
    def across(self, value: float) -> float:
        """The sum of the lanes."""
        in_lanes(self.lanes)[0], total = value, 0.0
        for lane in range(TILE):
            total += self.lanes[lane]
        return total

    @kernel
    def effective_size(self, weights: Floats) -> float:
        shares, squares = in_lanes(weights), 0.0
        for run in range(len(weights) // TILE):
            squares = fma(shares[run], shares[run], squares)
        return 1 / self.across(squares)

    @kernel
    def reweigh(self, power: float) -> float:
        """posterior ∝ weights × likelihood to that power. Returns the log of its sum; -∞ if every particle is dead."""
        weights, scores, posterior = in_lanes(self.weights), in_lanes(self.scores), in_lanes(self.posterior)
        runs, highest, total, best = len(self.weights) // TILE, -1e300, 0.0, -1e300
        for run in range(runs):
            highest = larger(where(weights[run] > 0.0, scores[run], highest), highest)
        in_lanes(self.lanes)[0] = highest
        for lane in range(TILE):
            best = max(best, self.lanes[lane])
        for run in range(runs):
            posterior[run] = reweighted(weights[run], power * (scores[run] - best))
            total += posterior[run]
        evidence = self.across(total)
        for run in range(runs):
            posterior[run] = floored(posterior[run] * (1 / evidence))
        return power * best + math.log(evidence) if evidence > 0.0 else -math.inf

    @kernel
    def average(self, weights: Floats, values: Floats, about: float, squared: bool) -> float:
        """Of the values less `about`, or of the squares of that."""
        shares, numbers, total = in_lanes(weights), in_lanes(values), 0.0
        for run in range(len(weights) // TILE):
            deviation = where(shares[run] > 0.0, numbers[run] - about, 0.0)
            total = fma(shares[run], deviation * deviation if squared else deviation, total)
        return self.across(total)

    @kernel
    def resample(self, key: float) -> None:
        self.chances[0, :] = 1.0
        self.branch(NO_ROW, key)

    @kernel
    def branch(self, mode: int, key: float) -> float:
        """Choose the particles anew among each of them in each state of a mode, systematically.

        Returns the sum of the chances, which is below 1 if a reading rules some out.
        """
        states = 1 if mode == NO_ROW else self.modes[mode, STATES]
        count, masses, boosts, chances, total = len(self.weights), self.masses, self.boosts, self.chances, 0.0
        self._find_boosts(mode)
        for state in range(states):
            row, weights, mass = in_lanes(chances[state]), in_lanes(self.weights), 0.0
            for run in range(count // TILE):
                row[run] = where(row[run] > 0.0, floored(row[run] * weights[run]), 0.0)
                mass += row[run]
            masses[state] = self.across(mass)
            total += masses[state]
        if not total > 0.0:
            return 0.0
        share = 0.0 if mode == NO_ROW else total / (len(self.modes) * states)
        self._pick(states, share, uniform(key, float(mode + 1)))
        start = 0
        for state in range(states):
            stop, found = start, 0.0
            while stop < count and self.picks[stop] < (state + 1) * count:
                self.picks[stop] -= state * count
                self.weights[stop] = 1 / (boosts[self.picks[stop]] + share / masses[state])
                found += self.weights[stop]
                stop += 1
            for particle in range(start, stop):  # each state keeps exactly its mass
                self.weights[particle] *= masses[state] / (total * found)
                self.posterior[particle] = state
            start = stop
        self._gather()
        if mode != NO_ROW:
            self.known[mode] = self.modes[mode, NOW]
            copy(self.posterior, self.values[self.known[mode]])
        return total

    @inline
    def _find_boosts(self, but: int) -> None:
        """How much more often than its weight says each particle is chosen, for the states of the other modes."""
        masses, boosts = self.masses, self.boosts
        boosts[:] = 1.0
        for mode in range(len(self.modes)):
            if mode != but and self.known[mode] != NO_ROW:
                states, count = self.values[self.known[mode]], self.modes[mode, STATES]
                masses[:] = 0.0
                for particle in range(len(boosts)):
                    masses[int(states[particle])] += self.weights[particle]
                for state in range(count):
                    masses[state] = 1 / (len(self.modes) * count * masses[state]) if masses[state] else 0.0
                for particle in range(len(boosts)):
                    boosts[particle] += masses[int(states[particle])]

    @inline
    def _pick(self, states: int, share: float, offset: float) -> None:
        """Each candidate marks the first place that may be its own; a later one takes the place if it is not."""
        picks, count, total = self.picks, len(self.weights), 0.0
        for state in range(states):
            row, boosts, mass = in_lanes(self.chances[state]), in_lanes(self.boosts), 0.0
            for run in range(count // TILE if self.masses[state] else 0):
                row[run] *= boosts[run] + share / self.masses[state]
                mass += row[run]
            total += self.across(mass)
        picks[:] = 0
        scale, reached, last = count / total, offset, 0
        for state in range(states):
            chances = self.chances[state]
            for particle in range(count):
                picks[min(int(reached), count)] = state * count + particle
                reached = fma(chances[particle], scale, reached)
                last = state * count + particle if chances[particle] > 0.0 else last
        for place in range(count):  # rounding must not leave the last place to one that is impossible
            picks[place] = min(max(picks[place], picks[place - 1] if place else 0), last)

    @inline
    def _gather(self) -> None:
        picks, spare = self.picks, self.spare
        for row in range(len(self.values)):
            values = self.values[row]
            for particle in range(len(spare)):
                spare[particle] = values[picks[particle]]
            copy(spare, values)
        for particle in range(len(spare)):
            picks[particle] = self.origins[picks[particle]]
        for particle in range(len(spare)):
            self.origins[particle] = picks[particle]

    @kernel
    def shake(self, rows: Ints, pull: float, push: float, twins_only: bool, key: float) -> None:
        """x ← x + pull × (a - x) + push × (b - c) / √2, with a, b and c other particles in the same modes.

        That is noise with the cloud's own covariance. It keeps that covariance if push² = 2 pull (1 - pull).
        """
        moves, spare = self._plan_moves(twins_only, key) if len(rows) else 0, self.spare
        for row in rows:
            values = self.values[row]
            copy(values, spare)
            stays_positive = twins_only  # a slight shake must not make a size negative
            for value in spare:
                stays_positive &= value >= 0.0
            for move in range(moves):
                x, a, b, c = self.moves[move, 0], self.moves[move, 1], self.moves[move, 2], self.moves[move, 3]
                moved = spare[x] + pull * (spare[a] - spare[x]) + push * math.sqrt(0.5) * (spare[b] - spare[c])
                values[x] = abs(moved) if stays_positive else moved

    @inline
    def _plan_moves(self, twins_only: bool, key: float) -> int:
        count, origins, moves, start, planned = len(self.weights), self.origins, self.moves, 0, 0
        while start < count:
            stop = start + 1 if len(self.known) else count
            while stop < count and self._are_alike(start, stop):
                stop += 1
            first = planned
            for particle in range(start, stop):
                moves[planned, 0] = particle
                planned += not twins_only or (particle > start and origins[particle] == origins[particle - 1])
            for move in range(first, planned):
                luck = uniform(key, float(move))
                for partner in range(1, 4):  # its digits in base `stop - start`
                    luck *= stop - start
                    moves[move, partner] = start + min(int(luck), stop - start - 1)
                    luck -= int(luck)
            start = stop
        return planned

    @kernel
    def shape(self, row: int) -> tuple[bool, bool]:
        """Whether a row holds only whole numbers, and whether it has separate peaks.

        Kurtosis less the square of skewness is 1 for two sharp peaks, 1.8 for a plateau and 3 for a normal bell.
        """
        mean = self.average(self.weights, self.values[row], 0.0, False)
        values, weights, second, third, fourth, fractions = (
            in_lanes(self.values[row]),
            in_lanes(self.weights),
            0.0,
            0.0,
            0.0,
            0.0,
        )
        for run in range(len(self.weights) // TILE):
            deviation = values[run] - mean
            square = weights[run] * deviation * deviation
            second, third, fourth = (
                second + square,
                fma(square, deviation, third),
                fma(square * deviation, deviation, fourth),
            )
            fractions += values[run] - floor(values[run])
        variance = self.across(second)
        peaks = self.across(fourth) * variance - self.across(third) ** 2 < _ONE_PEAK * variance**3
        return self.across(fractions) == 0.0, peaks and variance > 1e-24 * mean**2

    @inline
    def _are_alike(self, a: int, b: int) -> bool:
        alike = True
        for row in self.known:
            alike &= self.values[row, a] == self.values[row, b]
        return alike


@inline
def copy(source: Floats, target: Floats) -> None:
    for index in range(len(source)):
        target[index] = source[index]
