"""A model over an array of readings, as {name: (slices, figures)}."""

import numpy as np

from beliefd import Filter
from beliefd.inference.sampling import Sampler
from beliefd.monitor.hindsight import replay_in_hindsight
from beliefd.monitor.monitor import Monitor, assess
from beliefd.monitor.replay import joined, replay
from beliefd.monitor.settings import Settings
from beliefd.network.lower import lower
from beliefd.readings.columns import MESSAGE, Readings
from beliefd.readings.times import NO_TIME
from tests.models import model_of


def using(source, **inference):
    if isinstance(source, str):
        return source + f"\n{source[1 : len(source) - len(source.lstrip())]}inference: {inference}"
    return source | {"inference": inference}


def filters(source):
    return [part.name for part in assess(model_of(source), Settings()).engine.parts]


def run(source, readings, smooth=False, most_likely=False, slices=None):
    monitor = Monitor("m", model_of(source), Settings())
    values = np.ascontiguousarray(readings, float).reshape(len(readings), -1)
    messages = np.zeros(len(values), MESSAGE)
    messages["asset"], messages["time"], messages["arrival"] = monitor.assets["a"], NO_TIME, NO_TIME
    messages["index"] = NO_TIME if slices is None else slices
    history, assessment = Readings(messages, values), monitor.assessment
    looks_back = smooth or most_likely
    outcome = joined(list(replay(monitor, history))) if not looks_back else None
    outcome = outcome or next(replay_in_hindsight(monitor, history, smooth, most_likely))
    columns = (
        assessment.beliefs
        | assessment.forecasts
        | dict(zip(["utilities"], (found.utilities for found in assessment.decisions), strict=False))
    )
    columns |= {"log_likelihood": assessment.log_likelihood}
    if assessment.effective_sample_size is not None:
        columns["effective_sample_size"] = assessment.effective_sample_size
    found = {name: outcome.figures[:, span] for name, span in columns.items()}
    return found | {"path": outcome.path, "conflict": outcome.conflict & outcome.updates["troubled"][:, None]}


def simulate(source, slices, assets=1, seed=0):
    """The readings as (slices, assets, readings), and every variable as (slices, assets)."""
    model = model_of(source)
    sampler = Sampler(lower(model), assets, seed)
    drawn = sampler.draw(slices).reshape(slices, assets, -1)
    columns = [sampler.names.index(name) for name in model.reading_names]
    return drawn[..., columns], dict(zip(sampler.names, np.moveaxis(drawn, -1, 0), strict=True))


def worst(found, expected, names=None):
    """The largest difference in any slice."""
    return max(np.abs(found[name] - expected[name]).max(initial=0) for name in names or expected)


def stacked(slices):
    return {name: np.array([found[name] for found in slices]) for name in slices[0]}


def coverage(source, name, assets):
    """How often the 90% interval holds the truth, over simulated runs."""
    readings, truth = simulate(source, 40, assets)
    fleet, covered = Filter(model_of(source), assets), []
    for row, value in zip(readings, truth[name], strict=True):
        fleet.step(row)
        covered.append(np.abs(fleet.mean(name) - value) < 1.645 * fleet.sd(name))
    return np.mean(covered)
