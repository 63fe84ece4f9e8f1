"""Picks a planner from the model's structure, and solves."""

import math
from dataclasses import asdict, replace

import numpy as np

from beliefd.decision.planning import lqg, pbvi, pegasus, q_learning
from beliefd.decision.planning.plan import Method, Plan, Solution
from beliefd.decision.planning.pomdp import joint_state, tabulate
from beliefd.decision.planning.problem import Problem
from beliefd.inference.job import UnsuitedError
from beliefd.model.definition import Model
from beliefd.model.terms import Name, names_in

TITLES = {"pbvi": "point-based value iteration", "lqg": "LQG control", "q_learning": "Q-learning", "pegasus": "PEGASUS"}
_MOST_MODES = 8


def make_plan(model: Model, is_seen: bool = False) -> Plan:
    """If `is_seen`, for someone who always knows every variable. Raises `BadFileError` if no planner suits."""
    problem = Problem(model, is_seen)
    modes = [name for name in problem.inputs if model.variables[name].states]
    while math.prod(len(model.variables[name].states) for name in modes) > _MOST_MODES:
        modes.pop()
    try:
        method, reason = _method(problem)
        cases = np.ndindex(*(len(model.variables[name].states) for name in modes))
        problems = (Problem(_with_defaults(model, dict(zip(modes, case, strict=True))), is_seen) for case in cases)
        solutions = [_solved(found, method) for found in problems]
    except UnsuitedError as error:
        hint = "" if problem.decision.options else ' Give it "options" in place of a "range": any model suits those.'
        raise problem.decision.place.error(f"it cannot be planned ahead, because {error}.{hint}") from None
    frozen = [name for name in (*problem.inputs, *_constants(problem)) if name not in (*modes, *solutions[0].names)]
    return Plan(method, reason, modes, solutions, frozen)


def _method(problem: Problem) -> tuple[Method, str]:
    asked = problem.decision.planner
    if not problem.decision.options:
        return "lqg", "the model is linear, and its utilities are quadratic"
    if asked != "auto" and not problem.is_seen:
        return asked, "the model asks for it"
    try:
        joint_state(problem)
    except UnsuitedError as error:
        if problem.is_seen or problem.is_sensed:
            return "q_learning", f"{error}, and the state is seen"
        return "pegasus", f"{error}, and the state is hidden"
    return "pbvi", "every hidden variable is discrete"


def _solved(problem: Problem, method: Method) -> Solution:
    if method == "pbvi":
        return Solution(joint_state(problem), {"vectors": [found.tolist() for found in pbvi.solve(tabulate(problem))]})
    if method == "lqg":
        regulator = lqg.solve(problem)
        return Solution(regulator.names, {"future": regulator.future.tolist(), "gain": regulator.gain})
    if problem.is_sensed:  # the filter would only repeat the readings
        problem = Problem(problem.model, is_seen=True)
    policy = pegasus.search(problem) if method == "pegasus" else q_learning.learn(problem)
    return Solution(problem.state, {key: numbers.tolist() for key, numbers in asdict(policy).items()})


def _with_defaults(model: Model, defaults: dict[str, int]) -> Model:
    changed = {name: replace(model.variables[name], default=float(state)) for name, state in defaults.items()}
    return replace(model, variables=model.variables | changed)


def _constants(problem: Problem) -> list[str]:
    """Those that bear on the plan."""
    model, known = problem.model, problem.model.known(problem.model.constants)
    bearing = [
        c for c in model.conditionals if not c.children or c.children[0] in (*problem.network.sizes, *model.outcomes)
    ]
    named = set(names_in(known.get(name, name) for found in bearing for name in found.names))
    return [name for name in model.constants if Name(name) in named]
