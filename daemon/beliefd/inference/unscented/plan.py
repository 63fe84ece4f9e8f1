"""From a continuous network to the functions that an unscented filter tries its sigma points on."""

from collections.abc import Sequence

import numpy as np

from beliefd.inference.engine import Part
from beliefd.inference.expectation import resolved
from beliefd.inference.forecast.plan import Mixture
from beliefd.inference.frame import FramePlan, Phase
from beliefd.inference.job import Job, UnsuitedError
from beliefd.inference.kalman.gauges import Gauges
from beliefd.inference.kalman.gaussian import row_at
from beliefd.inference.kalman.linear import cost_of_update, plan_gauges
from beliefd.inference.kalman.state import State
from beliefd.inference.layout import Instructions
from beliefd.inference.shocks import in_shocks, split_shocks
from beliefd.inference.unscented.method import Transform, Unscented
from beliefd.model.terms import Name, substitute_each
from beliefd.network.network import Node, Slice


def plan_unscented(job: Job) -> Part:
    for name in filter(job.network.states, job.network.sizes):
        raise UnsuitedError(f"{name} is discrete")
    return _Planner(job).part()


class _Planner:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._state = state = State(job, job.network.sizes, job.looks_back)
        self._sensors = [name for name in job.network.sizes if name not in state.names]
        joint = row_at(len(state.names) + len(self._sensors))
        self._plan = FramePlan(job, state.kept_cells, extra=joint - state.kept_cells)

    def part(self) -> Part:
        state, plan, network = self._state, self._plan, self._state.network
        first, first_sensing, first_gauges, first_phase = self._stage(network.first, [])
        later, later_sensing, later_gauges, later_phase = self._stage(network.later, state.carried)
        method = Unscented(
            first=first,
            later=later,
            first_sensing=first_sensing,
            later_sensing=later_sensing,
            first_gauges=first_gauges,
            later_gauges=later_gauges,
            revision=state.revision(plan.layout),
            kept=state.kept_cells,
            before=plan.site.before,
            after=plan.site.after,
            future=plan.layout.cells(state.kept_cells),
            frame=plan.frame(
                first_phase, later_phase, later_phase, Mixture.of_one(plan.site.after, state.kept_cells, state.draw)
            ),
        )
        cost = sum((2 * (t.active + t.bent) + 1) * len(t.function) for t in (later, later_sensing))
        return Part(
            "unscented Kalman", False, "the model asks for it", cost + 2 * cost_of_update(state, later_gauges), method
        )

    def _stage(self, part: Slice, carried: list[str]) -> tuple[Transform, Transform, Gauges, Phase]:
        state, plan = self._state, self._plan
        motion, for_motion = self._transform(part.nodes, [Name(name, prev=True) for name in carried], state.names, 0)
        now = [Name(name) for name in state.names if name in self._job.latent]
        sensing, for_sensing = self._transform(part.nodes, now, self._sensors, len(state.names))
        program = plan.prepare(part)
        gauges = plan_gauges(part.nodes, [*state.names, *self._sensors], program, plan.site)
        questions = resolved(state.network, self._job.questions)
        answers = substitute_each(questions, state.moments(questions, plan.site.after))
        prepare = np.concatenate([program.instructions(), for_motion, for_sensing])
        return motion, sensing, gauges, plan.phase(prepare, answers)

    def _transform(
        self, nodes: Sequence[Node], arguments: list[Name], outputs: list[str], skipped: int
    ) -> tuple[Transform, Instructions]:
        """With the instructions that need run only once a slice."""
        layout = self._plan.layout
        values, shocks = in_shocks(node for node in nodes if node.children[0] in outputs)
        centres, columns, bent = split_shocks([values[Name(name)] for name in outputs], shocks)
        point = layout.cells(len(arguments) + len(bent))
        cells = {name: point + index for index, name in enumerate([*arguments, *bent])}
        function, mixer = self._plan.program().leaves(cells), self._plan.program().leaves(cells)
        results = [function.cell(centre) for centre in centres]
        mixing = mixer.block(entry for column in columns for entry in column)
        (once, again), (mixer_once, mixer_again) = function.split(cells.values()), mixer.split(cells.values())
        stride = 2 * len(cells) + 1 + len(columns)
        transform = Transform(
            active=len(arguments),
            bent=len(bent),
            noises=len(columns),
            skipped=skipped,
            function=again,
            mixer=mixer_again,
            outputs=np.array(results, np.int64),
            widths=np.full(len(outputs), stride),
            mixing=mixing,
            point=point,
            work=layout.cells((len(outputs) + 2) * stride),
        )
        return transform, np.concatenate([once, mixer_once])
