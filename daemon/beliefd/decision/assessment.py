"""Everything that is worked out on every update, and the engine that does it."""

from collections.abc import Sequence
from dataclasses import dataclass

from beliefd.decision.utility import expected_utilities
from beliefd.inference.choose import plan_engine
from beliefd.inference.engine import Engine
from beliefd.inference.forecast.questions import forecast_questions
from beliefd.inference.questions import EffectiveSampleSize, LogLikelihood, Simulated, expected, variance
from beliefd.model.terms import Name, Value, apply
from beliefd.network.network import Network
from beliefd.readings.times import SECOND


@dataclass(frozen=True)
class Assessment:
    """An engine, and which columns of its answers hold what."""

    network: Network
    engine: Engine
    beliefs: dict[str, slice]  # a probability for each state, or the mean and the sd
    log_likelihood: int
    effective_sample_size: int | None  # only if there are particles
    forecasts: dict[str, slice]  # the time to each quantile, then the chance within the horizon
    simulated: set[str]  # the forecasts that come from simulated runs
    utilities: slice  # one for each option

    @property
    def discrete(self) -> list[str]:
        """The discrete variables among the beliefs."""
        return list(filter(self.network.states, self.beliefs))


def belief_questions(network: Network, name: str) -> list[Value]:
    """Of a variable, also one that merely names an expression."""
    if states := network.states(name):
        return [expected(network, 1.0, {name: state}) for state in range(states)]
    value = network.known.get(Name(name), Name(name))
    return [expected(network, value), apply("sqrt", apply("max", variance(network, value), 0.0))]


def plan_assessment(network: Network, variables: Sequence[str]) -> Assessment:
    plain = _plan(network, variables, has_particles=False)
    return _plan(network, variables, has_particles=True) if plain.engine.draws else plain


def _plan(network: Network, variables: Sequence[str], has_particles: bool) -> Assessment:
    questions: list[Value] = []

    def ask(more: Sequence[Value]) -> slice:
        questions.extend(more)
        return slice(len(questions) - len(more), len(questions))

    beliefs = {name: ask(belief_questions(network, name)) for name in variables}
    log_likelihood = ask([LogLikelihood()]).start
    sample_size = ask([EffectiveSampleSize()]).start if has_particles else None
    forecasts, simulated = {}, set[str]()
    unit = network.model.step / SECOND if isinstance(network.model.step, int) else 1.0
    for forecast in network.model.forecasts:
        *slices, chance = forecast_questions(network, forecast)
        simulated |= {forecast.name} if isinstance(chance, Simulated) else set()
        forecasts[forecast.name] = ask([*(count * unit for count in slices), chance])
    utilities = ask(expected_utilities(network))
    engine = plan_engine(network, questions)
    return Assessment(network, engine, beliefs, log_likelihood, sample_size, forecasts, simulated, utilities)
