"""A noisy-or or a noisy-max, as a chain that takes in one cause at a time (Heckerman).

Each link is the highest grade so far, so the cost grows with the number of causes and not as its power.
"""

from collections.abc import Sequence

import numpy as np

from beliefd.files.problems import Place
from beliefd.model.parameters import Causes
from beliefd.model.terms import Name, Values, apply
from beliefd.network.network import Node


def nodes(causes: Causes, links: Sequence[str], place: Place) -> list[Node]:
    """`links` names a variable for each cause. The last is the child, and all have its states."""
    order = np.argsort(causes.grades)  # the grade of each state
    chain: list[Node] = []
    for link, (cause, strengths) in zip(links, causes.strengths.items(), strict=True):
        steps = np.array([_raised(chances) for chances in strengths])  # (cause, grade before, grade after)
        if chain:
            parents, leaves = (Name(chain[-1].children[0]), cause), steps.swapaxes(0, 1)[order]
            chain.append(Node("table", (link,), parents, leaves[..., order], place))
        else:
            chain.append(Node("table", (link,), (cause,), (_raised(causes.leak)[0] @ steps)[..., order], place))
    return chain


def _raised(chances: Values) -> Values:
    """(from, to): the chances of the higher of a grade and one that is drawn."""
    row = np.array([apply("max", 1.0 - sum(chances), 0.0), *chances], dtype=object)
    steps = np.full((len(row), len(row)), 0.0, dtype=object)
    for grade in range(len(row)):
        steps[grade, grade:] = [sum(row[: grade + 1]), *row[grade + 1 :]]
    return steps
