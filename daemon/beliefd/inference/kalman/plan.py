"""From a linear-Gaussian network to a Kalman filter."""

from beliefd.inference.engine import Part
from beliefd.inference.expectation import resolved
from beliefd.inference.forecast.plan import Mixture
from beliefd.inference.frame import FramePlan
from beliefd.inference.job import Job, UnsuitedError
from beliefd.inference.kalman.linear import cost_of_update, nonlinearity, plan_gauges, plan_motion, work_to_predict
from beliefd.inference.kalman.method import Kalman
from beliefd.inference.kalman.state import State, motion_in_cells
from beliefd.model.terms import substitute_each


def plan_kalman(job: Job) -> Part:
    for node in job.network.nodes:
        if reason := nonlinearity(node, job.latent):
            raise UnsuitedError(reason)
    state = State(job, job.network.sizes, job.looks_back)
    plan = FramePlan(job, state.kept_cells, extra=state.cells - state.kept_cells)
    network, site, layout, carried = state.network, plan.site, plan.layout, len(state.carried)
    questions = resolved(network, job.questions)
    answers = substitute_each(questions, state.moments(questions, site.after))
    first, later, silent = (plan.prepare(part) for part in (network.first, network.later, network.later))
    method = Kalman(
        first=plan_motion(state, network.first, first),
        later=plan_motion(state, network.later, later),
        silent=plan_motion(state, network.later, silent, carried),
        first_gauges=plan_gauges(network.first.nodes, state.names, first, site),
        later_gauges=plan_gauges(network.later.nodes, state.names, later, site),
        doubled=motion_in_cells(layout, carried, carried, carried),
        revision=state.revision(layout),
        before=site.before,
        after=site.after,
        future=layout.cells(state.kept_cells),
        drift=layout.cells(state.kept_cells),
        work=layout.cells(work_to_predict(state)),
        frame=plan.frame(
            plan.phase(first.instructions(), answers),
            plan.phase(later.instructions(), answers),
            plan.phase(silent.instructions()),
            Mixture.of_one(site.after, state.kept_cells, state.draw),
        ),
    )
    cost = cost_of_update(state, method.later_gauges) + len(later.instructions())
    return Part("Kalman", True, "every variable is linear in the others, with normal noise", cost, method, leaps=True)
