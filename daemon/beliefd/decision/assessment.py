"""Everything that is worked out on every update, and the engine that does it."""

from collections.abc import Sequence
from dataclasses import dataclass

from beliefd.decision.utility import expected_utilities
from beliefd.inference.choose import plan_engine
from beliefd.inference.engine import Engine
from beliefd.inference.expectation import mean_and_sd
from beliefd.inference.questions import LogLikelihood, Probability
from beliefd.model.terms import Value
from beliefd.network.network import Network


@dataclass(frozen=True)
class Assessment:
    """An engine, and which columns of its answers hold what."""

    network: Network
    engine: Engine
    beliefs: dict[str, slice]  # a probability for each state, or the mean and the sd
    log_likelihood: int
    utilities: slice  # one for each option


def plan_assessment(network: Network, variables: Sequence[str]) -> Assessment:
    questions: list[Value] = []
    beliefs = {}
    for name in variables:
        states = [Probability((name,), (state,)) for state in range(network.states(name))]
        figures = states or mean_and_sd(network, name)
        beliefs[name] = slice(len(questions), len(questions) + len(figures))
        questions.extend(figures)
    log_likelihood = len(questions)
    questions += [LogLikelihood(), *expected_utilities(network)]
    utilities = slice(log_likelihood + 1, len(questions))
    return Assessment(network, plan_engine(network, questions), beliefs, log_likelihood, utilities)
