"""The order in which to check and repair, when one of several suspects is at fault (Heckerman, Breese and Rommelse).

With a single fault, the cheapest order is by chance over cost. A check that repairs nothing comes before them all if
what it would reveal saves more than it costs.
"""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from beliefd.decision.diagram import largest
from beliefd.decision.weigher import Weigher
from beliefd.model.definition import Check, Model
from beliefd.model.terms import Name, Value, apply, substitute, where
from beliefd.network.network import Network

_NEGLIGIBLE = 1e-9  # as a share of the suspicion


def _suspects(model: Model) -> list[Check]:
    return [check for check in model.checks if check.repair is not None]


def _clues(model: Model) -> list[Check]:
    return [check for check in model.checks if check.repair is None]


def troubleshooting_questions(network: Network) -> list[Value]:
    """The expected cost; each suspect's share, its cost to try and whether that is its repair; each clue's saving."""
    if not (suspects := _suspects(network.model)):
        return []
    weigher = Weigher(network)

    def chances(*axes: str) -> list[Any]:
        return [weigher.value(apply("less", 0.0, Name(check.variable)), axes) for check in suspects]

    faulty = [chance.item() for chance in chances()]
    scale = apply("divide", 1.0, apply("max", sum(faulty), 1e-300))
    plain, tries = _search(network, suspects, faulty)
    savings: list[Value] = []
    for clue in _clues(network.model):
        informed = sum(_search(network, suspects, row)[0] for row in np.transpose(chances(clue.variable)))
        savings.append(apply("max", plain - informed, 0.0) * scale - substitute(clue.cost or 0.0, network.known))
    by_suspect = [
        figure for chance, attempt in zip(faulty, tries, strict=True) for figure in (chance * scale, *attempt)
    ]
    return [plain * scale - largest(np.array([0.0, *savings], dtype=object)).item(), *by_suspect, *savings]


def _search(
    network: Network, suspects: list[Check], chances: Sequence[Value]
) -> tuple[Value, list[tuple[Value, Value]]]:
    """The cost of the best order, times the sum of the chances; and how each suspect is tried."""
    cost: Value = 0.0
    whole, tries = sum(chances, start=0.0), []
    for check, chance in zip(suspects, chances, strict=True):
        repair = substitute(check.repair or 0.0, network.known)
        look = repair if check.cost is None else substitute(check.cost, network.known)
        is_blind = apply("at_most", repair * whole, look * whole + repair * chance)
        tries.append((where(is_blind, repair, look), is_blind))
        cost = cost + chance * where(is_blind, repair, look + repair)
    # Of any two, the one tried first is tried in vain whenever the other is at fault.
    for (a, (cost_a, _)), (b, (cost_b, _)) in itertools.combinations(zip(chances, tries, strict=True), 2):
        cost = cost + apply("min", cost_a * b, cost_b * a)
    return cost, tries


def troubleshooting(model: Model, figures: Sequence[float]) -> dict[str, Any]:
    """From the answers to those questions."""
    suspects, clues = _suspects(model), _clues(model)
    shares, costs, blind = (figures[start : 1 + 3 * len(suspects) : 3] for start in (1, 2, 3))
    savings = figures[1 + 3 * len(suspects) :]
    order = sorted((i for i, share in enumerate(shares) if share > _NEGLIGIBLE), key=lambda i: costs[i] / shares[i])
    steps: list[dict[str, Any]] = [
        {"repair" if blind[i] else "check": suspects[i].variable, "probability": shares[i]} for i in order
    ]
    if max(savings, default=0) > 0:
        steps.insert(0, {"check": clues[savings.index(max(savings))].variable, "saves": max(savings)})
    return {"expected_cost": figures[0], "steps": steps}
