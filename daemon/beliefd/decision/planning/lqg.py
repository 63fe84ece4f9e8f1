"""Linear-quadratic-Gaussian control.

With z = (the variables, the inputs and constants, 1) and a setting u, the motion is z' = F (z, u) + noise and a slice
is worth (z, u)ᵀ R (z, u). The value of a state is then zᵀ P z, for the P that solves a Riccati equation. The best
setting depends on the belief's mean alone. A set point is part of z, so the plan is exact for any value of it.
"""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from beliefd.compiled.record import Floats2
from beliefd.decision.planning.problem import Problem
from beliefd.decision.planning.trials import Trials
from beliefd.decision.setting import reward_of
from beliefd.inference.job import UnsuitedError
from beliefd.inference.kalman.linear import nonlinearity
from beliefd.inference.questions import expected, if_seen, variance
from beliefd.inference.shocks import in_shocks
from beliefd.model.polynomial import NotPolynomialError, as_polynomial
from beliefd.model.terms import Name, Value, evaluate, names_in, substitute_each
from beliefd.network.lower import lower

_MOST_ROUNDS, _STEPS_IN_A_ROUND, _DOUBLINGS = 200, 20, 64
_SLICES_TO_SETTLE = 500


@dataclass(frozen=True)
class Regulator:
    names: list[str]  # of z, without its 1
    future: Floats2  # the worth of the slices after this one, as a quadratic form in (z, u)
    gain: list[float]  # the best setting is gain · z


def solve(problem: Problem) -> Regulator:
    """Raises `UnsuitedError` if the model is not of that kind."""
    network = problem.network
    causes = network.ancestors(problem.weighed)
    for node in (node for node in network.later.nodes if node.children[0] in causes):
        if reason := nonlinearity(node, network.sizes):
            raise UnsuitedError(reason)
    names, motion, noise, reward = _matrices(problem)
    value = _riccati(motion, reward, problem.discount)
    future = problem.discount * motion.T @ value @ motion
    gain, bend = _gain(reward + future)
    # What the noise costs, and what it costs to know the state only by its mean.
    known = {name: Name(name) if name in causes else problem.model.usual.get(Name(name), 0.0) for name in names}
    setting = sum((weight * known[name] for name, weight in zip(names, gain[:-1], strict=True)), start=float(gain[-1]))
    each_slice = np.trace(noise.T @ value @ noise) + bend * _usual_doubt(problem, setting)
    future[-2, -2] += each_slice * problem.discount / (1 - problem.discount)
    return Regulator(names, future, gain.tolist())


def _matrices(problem: Problem) -> tuple[list[str], Floats2, Floats2, Floats2]:
    """Each input and constant that enters linearly is part of z. The others keep their usual values."""
    model, setting = problem.model, Name(problem.decision.name)
    network = lower(model, own=list(model.constants))
    causes = network.ancestors(problem.weighed)
    values, shocks = in_shocks(node for node in network.later.nodes if node.children[0] in causes)
    # A slice on, what is now the present is the past.
    ends = substitute_each(values.values(), {Name(name, prev=True): Name(name) for name in model.variables})
    terms = [*if_seen(network, [reward_of(network, setting)]), *ends]
    usual = {name: value for name, value in model.usual.items() if name != setting and not name.prev}

    def matrices(free: list[Name]) -> tuple[list[str], Floats2, Floats2, Floats2]:
        reward, *ends = substitute_each(terms, {name: value for name, value in usual.items() if name not in free})
        state, size = [*values, *free], len(values) + len(free) + 1
        columns: dict[Any, int] = {
            (name,): column for column, name in enumerate([*state, Name(""), setting, *shocks])
        } | {(): size - 1}
        motion, form = np.eye(size, size + 1 + len(shocks)), np.zeros((size + 1, size + 1))
        motion[: len(ends)] = 0.0
        for row, end in enumerate(ends):
            for (factors, _), weight in as_polynomial(end, [*state, setting, *shocks], 1).items():
                motion[row, columns[factors]] = evaluate(weight, {})
        for (factors, _), weight in as_polynomial(reward, [*state, setting], 2).items():
            form[columns[factors[:1]], columns[factors[1:]]] += evaluate(weight, {})
        return [name.name for name in state], motion[:, : size + 1], motion[:, size + 1 :], (form + form.T) / 2

    free: list[Name] = []
    try:
        found = matrices(free)
    except NotPolynomialError:
        raise UnsuitedError(f"the utilities are not quadratic, or {setting} does not act linearly") from None
    for name in (name for name in names_in(terms) if name in usual and not model.states(name)):
        with suppress(NotPolynomialError):
            found = matrices([*free, name])
            free.append(name)
    return found


def _gain(form: Floats2) -> tuple[Floats2, float]:
    """Of the best setting under a quadratic form in (z, u); and the weight of u²."""
    bend = float(form[-1, -1])
    return (-form[-1, :-1] / bend if bend < 0 else form[-1, :-1] * 0.0), bend


def _riccati(motion: Floats2, reward: Floats2, discount: float) -> Floats2:
    """Value iteration finds a gain that is stable. That is valued by doubling, however near 1 the discount is."""
    size = len(motion)
    value = np.zeros((size, size))
    with np.errstate(all="ignore"):
        for _ in range(_MOST_ROUNDS):
            before = value
            for _ in range(_STEPS_IN_A_ROUND):
                gain, bend = _gain(form := reward + discount * motion.T @ value @ motion)
                policy = np.vstack([np.eye(size), gain])
                value = policy.T @ form @ policy
            summed, closed = policy.T @ reward @ policy, np.sqrt(discount) * motion @ policy
            for _ in range(_DOUBLINGS):
                summed, closed = summed + closed.T @ summed @ closed, closed @ closed
            value = summed if np.isfinite(summed).all() else value
            value = (value + value.T) / 2
            if bend < 0 and np.abs(value - before).max() <= 1e-10 * np.abs(value).max():
                return value
    raise UnsuitedError("no setting is best: a square of it, or of what it moves, must be a cost that it can keep down")


def _usual_doubt(problem: Problem, setting: Value) -> float:
    """The variance that is left in the best setting once the filter has settled."""
    if problem.is_seen:
        return 0.0
    trials = Trials(problem, [variance(problem.network, setting), expected(problem.network, setting)], np.zeros(1))
    for _ in range(_SLICES_TO_SETTLE):
        trials.act(trials.look()[0, 1])  # left alone, an unstable system would outgrow the digits of a float
    return float(trials.look()[0, 0])
