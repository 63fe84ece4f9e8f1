"""Many slices in one step, as terms.

Over a stride each carried variable sees the carried discrete ones as they were at its start. A discrete variable
moves by a power of its table. The continuous ones move by the model linearised at the start, x' = x + Φ δ + noise,
where δ is the mean change in one slice and Φ = I + A + A² + ... This is exact for a linear model.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from beliefd.inference.job import UnsuitedError
from beliefd.inference.shocks import in_shocks, split_shocks
from beliefd.model.derivative import derivative
from beliefd.model.terms import (
    Name,
    Operation,
    Value,
    Values,
    apply,
    choose_leaf,
    names_in,
    substitute,
    substitute_all,
    substitute_each,
    walk,
    where,
)
from beliefd.network import normal, table
from beliefd.network.network import Network
from beliefd.network.noise import Noise

_MOST_CASES = 256  # of the discrete variables that are drawn afresh in each slice
# A level that is looked at only once a slice seems further away by this many of a slice's sds (Siegmund).
_OVERSHOOT = 0.5826
# A margin that returns to its mean is taken as several bridges, each with at most this many times its own variance.
# The figure is fitted to simulations of first-order autoregressions.
_FORGETFUL = 2.5


@dataclass(frozen=True)
class Leap:
    """The motion over some number of slices."""

    transition: Values  # A to that power
    gain: Values  # Φ
    cov: Values
    tables: tuple[Values, ...]
    slices: Value

    def entries(self) -> list[Value]:
        return [
            *(entry for part in (self.transition, self.gain, self.cov, *self.tables) for entry in part.flat),
            self.slices,
        ]

    def like(self, entries: Values) -> "Leap":
        """With other entries."""
        parts = (self.transition, self.gain, self.cov, *self.tables)
        *pieces, slices = np.split(entries, np.cumsum([part.size for part in parts]))
        transition, gain, cov, *tables = (piece.reshape(part.shape) for piece, part in zip(pieces, parts, strict=True))
        return Leap(transition, gain, cov, tuple(tables), slices.item())

    def doubled(self) -> "Leap":
        a = self.transition
        squares = tuple(found @ found for found in self.tables)
        return Leap(a @ a, self.gain + a @ self.gain, self.cov + a @ self.cov @ a.T, squares, 2.0 * self.slices)


class Strides:
    """All terms are in the `prev` names of the carried variables."""

    def __init__(self, network: Network, carried: list[str], until: Value) -> None:
        self._network, self._until = network, _without_abs(until)
        self._discrete = [name for name in carried if network.states(name)]
        self._continuous = [name for name in carried if not network.states(name)]
        self._past = {Name(name): Name(name, prev=True) for name in carried}
        self._start = np.array([Name(name, prev=True) for name in self._continuous], dtype=object)
        held = {Name(name): Name(name, prev=True) for name in self._discrete}
        values, self._shocks = in_shocks(n.given(()) for n in network.later.nodes if n.kind != "table")
        self._values = dict(zip(values, substitute_each(values.values(), held), strict=True))
        self._rows = {
            node.children[0]: substitute_all(choose_leaf(node.parents, node.leaves), held | self._values)
            for node in network.later.nodes
            if node.kind == "table"
        }
        self._cases = list(self._fresh_cases())
        self._mean = self._average(np.array([self._values[Name(name)] for name in self._continuous], dtype=object))

    def one_slice(self) -> Leap:
        size = len(self._continuous)
        transition = np.array([[derivative(mean, by) for by in self._start] for mean in self._mean], dtype=object)
        tables = tuple(map(self._table, self._discrete))
        return Leap(transition.reshape(size, size), np.eye(size).astype(object), self._cov(), tables, 1.0)

    def stride(self, single: Leap, leap: Leap) -> tuple[dict[Name, Value], Value]:
        """Where each carried variable ends up, and whether the event happened on the way."""
        noise, ends = Noise("\0stride"), dict[Name, Value]()
        if self._continuous:
            leaf = np.column_stack([self._start + leap.gain @ (self._mean - self._start), leap.cov])
            drawn = normal.draw(leaf, [noise.normal(k) for k in range(len(leaf))])
            ends |= dict(zip(map(Name, self._continuous), drawn, strict=True))
        for k, (name, power) in enumerate(zip(self._discrete, leap.tables, strict=True)):
            ends[Name(name)] = table.draw(choose_leaf([Name(name, prev=True)], power), noise.uniform(k))
        happened = substitute(self._until, ends)
        for test in walk([self._until]):
            if isinstance(test, Operation) and test.operation in ("less", "at_most"):
                margin = test.arguments[1] - test.arguments[0]
                for extreme in self._extremes(margin, ends, single, leap, noise.uniform(len(self._discrete))):
                    at_extreme = substitute(self._until, {test: apply("less", 0.0, extreme), **ends})
                    happened = apply("max", happened, at_extreme)
        return ends, happened

    def _extremes(self, margin: Value, ends: dict[Name, Value], single: Leap, leap: Leap, luck: Value) -> list[Value]:
        """A draw of how high and how low a margin went between the ends of the stride, as a Brownian bridge.

        One that forgets within a stride has several independent tries.
        """
        slope = np.array([substitute(derivative(margin, Name(n)), ends) for n in self._continuous], dtype=object)
        if all(entry == 0.0 for entry in slope):
            return []
        start = substitute(margin, ends | {Name(name): Name(name, prev=True) for name in self._continuous})
        end, each = substitute(margin, ends), apply("max", slope @ single.cov @ slope, 1e-300)
        spread = apply("min", leap.slices * each, _FORGETFUL * apply("max", slope @ leap.cov @ slope, 1e-300))
        depth = apply("log", apply("divide", leap.slices * each, spread)) - apply("log", luck)
        reach = 0.5 * apply("sqrt", (end - start) * (end - start) + 2.0 * spread * depth)
        reach = apply("max", reach - _OVERSHOOT * apply("sqrt", each), 0.0)
        return [*(0.5 * (start + end) + sign * reach for sign in (1.0, -1.0)), *self._turns(margin, ends, end - start)]

    def _turns(self, margin: Value, ends: dict[Name, Value], rise: Value) -> list[Value]:
        """The margin where it turns on the straight way between the ends, as a distance does in passing a place.

        That is found twice: as for a parabola, and as for a sharp corner.
        """
        along, names = Name("\0along"), list(map(Name, self._continuous))
        way = {name: start + along * (ends[name] - start) for name, start in zip(names, self._start, strict=True)}
        on_the_way = substitute(margin, ends | way)
        slope = derivative(on_the_way, along)
        if along not in names_in([slope]):
            return []
        first, last = (substitute(slope, {along: at}) for at in (0.0, 1.0))
        places = (apply("divide", part, first - last) for part in (first, rise - last))
        return [
            substitute(on_the_way, {along: where(apply("less", 0.0, at), apply("min", at, 1.0), 1.0)}) for at in places
        ]

    def _fresh_cases(self) -> Iterator[tuple[Value, dict[Name, Value]]]:
        """The chance of each joint state of the discrete variables that are not carried."""
        fresh = [name for name in self._rows if name not in self._discrete]
        if math.prod(map(self._network.states, fresh)) > _MOST_CASES:
            raise UnsuitedError(f"it depends on more than {_MOST_CASES} joint states that are new in every slice")
        for states in np.ndindex(*map(self._network.states, fresh)):
            case: dict[Name, Value] = {Name(name): float(state) for name, state in zip(fresh, states, strict=True)}
            chances = (self._rows[name][state] for name, state in zip(fresh, states, strict=True))
            yield substitute(math.prod(chances, start=1.0), case), case

    def _average(self, values: Values) -> Values:
        """Over one slice's randomness, to second order in each shock."""
        mixed = sum(substitute_all(values, case) * chance for chance, case in self._cases)
        centres, _, bent = split_shocks(list(np.ravel(mixed)), self._shocks)
        total = centre = np.array(substitute_each(centres, dict.fromkeys(bent, 0.0)), dtype=object)
        for ahead, behind in _either_side(centres, bent):
            total = total + (ahead + behind - centre * 2.0) * (1 / 6)
        return total.reshape(values.shape)

    def _cov(self) -> Values:
        size, calm = len(self._continuous), dict.fromkeys(self._shocks, 0.0)
        cov = np.full((size, size), 0.0, dtype=object)
        for chance, case in self._cases:
            values = substitute_each((self._values[Name(name)] for name in self._continuous), case)
            centres, columns, bent = split_shocks(values, self._shocks)
            spread = [*columns, *((ahead - behind) * 12**-0.5 for ahead, behind in _either_side(centres, bent))]
            spread.append(np.array(substitute_each(values, calm), dtype=object) - self._mean)
            root = substitute_all(np.array(spread, dtype=object), calm)
            cov = cov + root.T @ root * substitute(chance, calm)
        return cov

    def _table(self, name: str) -> Values:
        """(from, to). A state in which the event holds is never left, or a visit within a stride would be missed."""
        own, states = Name(name, prev=True), range(self._network.states(name))
        rows = self._average(np.array([substitute_all(self._rows[name], {own: float(s)}) for s in states]))
        for state in states if Name(name) in names_in([self._until]) else ():
            holds = substitute(self._until, self._past | {Name(name): float(state)})
            rows[state] = [where(holds, float(state == other), rows[state, other]) for other in states]
        return rows


def _either_side(values: list[Value], shocks: list[Name]) -> Iterator[tuple[Values, Values]]:
    """The values with one shock at ±√3 and the others at 0, for each shock."""
    for shock in shocks:
        points = (dict.fromkeys(shocks, 0.0) | {shock: sign * math.sqrt(3)} for sign in (1, -1))
        ahead, behind = (np.array(substitute_each(values, point), dtype=object) for point in points)
        yield ahead, behind


def _without_abs(until: Value) -> Value:
    """A limit on a magnitude as two limits, each with a margin that is smooth."""
    sides: dict[Value, Value] = {}
    for term in walk([until]):
        match term:
            case Operation("less" | "at_most" as test, (limit, Operation("abs", (value,)))):
                sides[term] = apply("max", apply(test, limit, value), apply(test, limit, -value))
    return substitute(until, sides)
