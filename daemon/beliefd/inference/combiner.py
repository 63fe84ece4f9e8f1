"""A part without variables, which only does arithmetic on the other parts' answers."""

from beliefd.compiled.kernel import inline
from beliefd.compiled.record import Record
from beliefd.compiled.sheet import Sheet
from beliefd.inference.engine import Part
from beliefd.inference.forecast.plan import Mixture
from beliefd.inference.frame import Frame, FramePlan
from beliefd.inference.job import Job


class Combiner(Record):
    frame: Frame

    @inline
    def skip(self, sheet: Sheet, slices: int) -> None:
        pass

    @inline
    def update(self, sheet: Sheet, first: bool) -> bool:
        return sheet[self.frame.log_likelihood] == 0.0  # always, in each lane

    @inline
    def update_carefully(self, sheet: Sheet, first: bool) -> bool:
        return True

    def revise(self, sheet: Sheet, first: bool, last: bool) -> None:
        raise NotImplementedError  # hindsight does not look ahead


def plan_combiner(job: Job) -> Part:
    plan, network = FramePlan(job, 0), job.network
    first, later = (
        plan.phase(plan.prepare(part).instructions(), job.questions) for part in (network.first, network.later)
    )
    frame = plan.frame(first, later, later, Mixture.of_one(0, 0, lambda *_: {}))
    return Part("", True, "", len(later.finish), Combiner(frame=frame), leaps=True)
