"""Many sensors that can each break, without a case for each combination of them.

A *probe* is a discrete variable on which only sensors depend. Each component carries the probabilities of each
probe's states, as if the probes were independent given the case. Within a slice they are not: which sensors to trust
is found by a small beam of components, which takes the readings one at a time.
"""

import math

from beliefd.compiled.kernel import inline, kernel
from beliefd.compiled.record import Ints2
from beliefd.compiled.sheet import Sheet, copy_cells, fill_cells, number
from beliefd.inference.discrete.schedule import floored, floored_exp, log_add, normalise
from beliefd.inference.kalman.gaussian import NO_VARIANCE, row_at
from beliefd.inference.switching.method import Stage, Switching

BEAM = 6
# Components that differ by less than this are merged whatever their weights. The beam is for rival accounts.
_ALIKE = 0.5


class SwitchingWithProbes(Switching):
    """For one lane."""

    probes: Ints2  # (offset in a component, states, offset of its transitions)
    sensors: Ints2  # (its probe, its first row among the probe gauges: there is one for each state)
    # First cells. A member of a beam is [its log weight | a component].
    beam: int
    next_beam: int
    pair: int  # two weights

    @kernel
    def read_probes(self, sheet: Sheet, stage: Stage, origin: int, arrival: int) -> tuple[float, float]:
        """Returns the squared sds of the reading that is furthest from all predictions, and the log-likelihood."""
        gauges, cells, sensors = stage.probe_gauges, self.whole.cells(), self.sensors
        stated = self._move_probes(sheet, stage, origin, arrival)
        gauges.centre(sheet)
        beam, next_beam, count, furthest = self.beam, self.next_beam, 1, 0.0
        sheet[beam] = math.log(stated)
        copy_cells(sheet, arrival, beam + 1, cells)
        for sensor in range(len(sensors)):
            if not math.isnan(sheet[gauges.reading(sensors[sensor, 1])]):
                count, nearest = self._branch(sheet, stage, sensor, beam, count, next_beam)
                count = self._narrow(sheet, next_beam, count, BEAM)
                beam, next_beam, furthest = next_beam, beam, max(furthest, nearest)
        self._narrow(sheet, beam, count, 1)
        copy_cells(sheet, beam + 1, arrival, cells)
        return furthest, sheet[beam]

    @kernel
    def _move_probes(self, sheet: Sheet, stage: Stage, origin: int, target: int) -> float:
        """Returns the chance of any findings on them. In the first slice, every row is the initial one."""
        probes, has_past, stated = self.probes, stage.has_past, 1.0
        for probe in range(len(probes)):
            at, states, table = probes[probe, 0], probes[probe, 1], stage.transitions + probes[probe, 2]
            for state in range(states):
                total = 0.0
                for past in range(states):
                    total += (sheet[origin + at + past] if has_past else 1 / states) * number(
                        sheet, table + past * states + state
                    )
                sheet[target + at + state] = floored(total)
            stated = floored(stated * normalise(sheet, target + at, states))
        return stated

    @kernel
    def _branch(self, sheet: Sheet, stage: Stage, sensor: int, beam: int, count: int, target: int) -> tuple[int, float]:
        """Each member, with each state of the sensor's probe. Returns how many there are now, and the least score."""
        probe, stride = self.sensors[sensor, 0], 1 + self.whole.cells()
        at, states, made, nearest = 1 + self.probes[probe, 0], self.probes[probe, 1], 0, math.inf
        for member in range(beam, beam + count * stride, stride):
            for state in range(states):
                if sheet[member + at + state] == 0.0:
                    continue
                branch = target + made * stride
                copy_cells(sheet, member, branch, stride)
                fill_cells(sheet, branch + at, states, 0.0)
                sheet[branch + at + state] = 1.0
                belief = branch + 1 + self.whole.chances
                score, volume = stage.probe_gauges.condition_on(sheet, belief, self.sensors[sensor, 1] + state)
                sheet[branch] += math.log(sheet[member + at + state]) - 0.5 * (min(score, 1e300) + volume)
                twin, unlikeness = self._most_like(sheet, target, made, branch)
                if unlikeness < _ALIKE:
                    self._absorb(sheet, twin, branch)
                made += 0 if unlikeness < _ALIKE else 1
                nearest = min(nearest, score)
        return made, nearest

    @kernel
    def _narrow(self, sheet: Sheet, beam: int, count: int, most: int) -> int:
        """Merge the lightest member into the one most like it, until few enough are left."""
        stride = 1 + self.whole.cells()
        while count > most:
            count -= 1
            lightest = last = beam + count * stride
            for member in range(beam, last, stride):
                lightest = member if sheet[member] < sheet[lightest] else lightest
            for cell in range(stride):
                sheet[lightest + cell], sheet[last + cell] = sheet[last + cell], sheet[lightest + cell]
            self._absorb(sheet, self._most_like(sheet, beam, count, last)[0], last)
        return count

    @kernel
    def _most_like(self, sheet: Sheet, beam: int, count: int, other: int) -> tuple[int, float]:
        stride, best, least = 1 + self.whole.cells(), beam, math.inf
        for member in range(beam, beam + count * stride, stride):
            unlikeness = 0.0
            for i in range(len(self.whole.widths)):
                row = 1 + self.whole.chances + row_at(i)
                a, b = sheet[member + row + i + 1] + NO_VARIANCE, sheet[other + row + i + 1] + NO_VARIANCE
                if max(a, b) > 1e-24 * sheet[member + row] ** 2:  # or it merely follows from the earlier rows
                    unlikeness += (sheet[member + row] - sheet[other + row]) ** 2 / min(a, b) + a / b + b / a - 2
            if unlikeness < least:
                best, least = member, unlikeness
        return best, least

    @inline
    def _absorb(self, sheet: Sheet, member: int, other: int) -> None:
        total = log_add(sheet[member], sheet[other])
        sheet[self.pair], sheet[self.pair + 1] = floored_exp(sheet[member] - total), floored_exp(sheet[other] - total)
        normalise(sheet, self.pair, 2)
        sheet[member] = total
        self.whole.merge(sheet, member + 1, other - member, 2, self.pair, member + 1)

    @kernel
    def revise_probes(self, sheet: Sheet, stage: Stage, origin: int, future: int, earlier: int) -> None:
        """P(past | all) = P(past) Σ P(state | past) P(state | all) / P(state), for each probe."""
        probes, predicted = self.probes, self.beam
        self._move_probes(sheet, stage, origin, predicted)
        for probe in range(len(probes)):
            at, states, table = probes[probe, 0], probes[probe, 1], stage.transitions + probes[probe, 2]
            for past in range(states):
                total = 0.0
                for state in range(states):
                    if sheet[predicted + at + state] > 0.0:
                        gain = sheet[future + at + state] / sheet[predicted + at + state]
                        total += number(sheet, table + past * states + state) * gain
                sheet[earlier + at + past] = floored(total * sheet[origin + at + past])
            normalise(sheet, earlier + at, states)
