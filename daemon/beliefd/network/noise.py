"""Randomness as terms, so that a draw is computed like any other parameter."""

import hashlib
import math
from dataclasses import dataclass

from beliefd.model.terms import Term, Value, apply


@dataclass(frozen=True)
class Stream(Term):
    """The key to all that is drawn in one lane and slice. An engine puts it in a cell."""


@dataclass(frozen=True)
class Noise:
    """Draws that are independent of each other, and of those under any other label."""

    label: int | str

    def uniform(self, k: int) -> Value:
        """Strictly between 0 and 1."""
        return self._uniform("uniform", k)

    def normal(self, k: int) -> Value:
        """Standard normal, by Box and Muller's transform. Draws 2j and 2j + 1 share most of their work."""
        pair, second = divmod(k, 2)
        radius = apply("sqrt", -2.0 * apply("log", self._uniform("radius", pair)))
        return radius * apply("sin" if second else "cos", 2 * math.pi * self._uniform("angle", pair))

    def _uniform(self, use: str, k: int) -> Value:
        # A hash for a counter: nothing has to hand out numbers, and a variable's draws stay the same
        # when others are added or cut away.
        digest = hashlib.sha256(repr((self.label, use, k)).encode()).digest()
        return apply("uniform", Stream(), float(int.from_bytes(digest[:8]) >> 11))
