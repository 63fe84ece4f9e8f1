"""The variables that a network has and its model lacks."""

import numpy as np

from beliefd.model.definition import Model
from beliefd.model.terms import Name
from beliefd.network.network import Node


class Auxiliaries:
    def __init__(self, model: Model) -> None:
        self.sizes: dict[str, int] = {}
        self._taken = {*model.variables, *model.constants, *model.choices}
        self._names: dict[tuple[str, Name | None], str] = {}

    def component(self, child: str, size: int) -> str:
        """Which of a mixture's components the child comes from."""
        return self._declare((child, None), f"{child} (component)", size)

    def link(self, child: str, cause: Name, size: int) -> str:
        """What the child would be if this cause were its last."""
        return self._declare((child, cause), f"{child} (up to {cause})", size)

    def idle(self, present: list[Node], others: list[Node]) -> list[Node]:
        """A slice needs a node for each variable. Those that only the other slice uses rest in their first state."""
        missing = self.sizes.keys() - {node.children[0] for node in present}
        return [
            Node("table", node.children, (), np.eye(1, self.sizes[node.children[0]])[0].astype(object), node.place)
            for node in others
            if node.children[0] in missing
        ]

    def _declare(self, key: tuple[str, Name | None], name: str, size: int) -> str:
        if key not in self._names:
            while name in self._taken:  # any text can be a user's name
                name += "'"
            self._taken.add(name)
            self._names[key], self.sizes[name] = name, size
        return self._names[key]
