"""Picks how to score a model, and for how long to run it."""

from collections.abc import Callable

import numpy as np

from beliefd.compiled.lanes import TILE
from beliefd.evaluation.closed_loop import ClosedLoop
from beliefd.evaluation.costs import Costs
from beliefd.evaluation.open_loop import OpenLoop
from beliefd.inference.questions import variables_of
from beliefd.model.definition import Model
from beliefd.model.terms import Name, substitute_all, walk
from beliefd.monitor.monitor import Monitor

_USUAL_ROWS, _FEWEST_ASSETS, _MOST_ASSETS = 2_000_000, 4 * TILE, 4096
_USUAL_SLICES, _MOST_SLICES_ACTED_OUT = 500, 20_000
_MOST_WORK, _WORK_BESIDE_THE_FILTER = 1e11, 500  # multiplications: in all, and for each asset and slice


def evaluate(
    model: Model,
    assets: int | None = None,
    slices: int | None = None,
    seed: int = 0,
    progress: Callable[[float], None] = lambda _: None,
) -> Costs:
    """`progress` is told the share that is done."""
    if not model.decisions:
        raise model.place.error('there is nothing to evaluate: it has no "decisions".')
    decision = model.decisions[0]
    loop = ClosedLoop(model) if decision.discount or not decision.options else OpenLoop(model)
    monitor = loop.watcher.monitor
    rows = _MOST_WORK / (monitor.assessment.engine.cost + _WORK_BESIDE_THE_FILTER)
    if slices is None:
        wanted = max(_time_to_go_wrong(monitor), *(found.horizon for found in model.forecasts), _USUAL_SLICES)
        if isinstance(loop, ClosedLoop):
            wanted = min(max(wanted, 10 / (1 - (decision.discount or 0))), _MOST_SLICES_ACTED_OUT)
        slices = max(1, round(min(wanted, rows / (assets or _FEWEST_ASSETS))))
    if assets is None:
        assets = int(np.clip(min(rows, _USUAL_ROWS) / slices // TILE * TILE, _FEWEST_ASSETS, _MOST_ASSETS))
    return loop.costs(assets, slices, seed, progress)


def _time_to_go_wrong(monitor: Monitor) -> float:
    """The mean slices until the soonest of the variables that the utilities go by leaves its first state."""
    network, times = monitor.assessment.network, []
    weighed = [name for term in walk(monitor.assessment.decisions[0].worth) for name in variables_of(network, term)]
    for name in dict.fromkeys(weighed):
        node, own = network.nodes_of[name][-1], Name(name, prev=True)
        if node.kind == "table" and own in node.names:
            stays = substitute_all(node.tabulated(network.sizes).leaves, network.model.usual).flat[0]
            times += [1 / (1 - stays)] if isinstance(stays, float) and stays < 1 else []
    return min(times, default=0.0)
