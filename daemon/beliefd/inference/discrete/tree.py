"""Plans exact inference as products and sums of pairs of tables. Nothing here touches a probability.

Eliminating the variables one by one joins the tables into a binary junction tree (Shenoy). Each table
in it sums up everything below it. The pass back gives each one its *outside*: everything else, summed
down to the same variables. Their product is the joint belief about those variables. There is no
division, so zeros need no care, and a message that no question needs is never planned.
"""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from beliefd.model.terms import Name

Scope = tuple[Name, ...]

_HOPELESS_NEIGHBOURS = 40  # no table over so many variables fits, so their links are not worth counting


@dataclass(frozen=True, eq=False)
class Table:
    """Given from outside, or the product of two others summed down to `scope`."""

    scope: Scope
    operands: tuple["Table", ...] = ()


class Tree:
    def __init__(self, tables: Sequence[Table], kept: Scope, sizes: Mapping[Name, int]) -> None:
        """`root` becomes the product of all `tables`, summed down to `kept`."""
        self.one = Table(())
        self._sizes, self._kept = sizes, kept
        self._made: dict[tuple[Table, Table, Scope], Table] = {}
        self._above: dict[Table, tuple[Table, Table]] = {}  # its parent and its sibling
        self._mentions = Counter(name for table in tables for name in table.scope)
        live = list(tables)
        for name in _elimination_order([table.scope for table in tables] + [kept], kept, sizes):
            if bucket := [table for table in live if name in table.scope]:
                live = [table for table in live if name not in table.scope] + [self._join_all(bucket)]
        self.root = self._join_all(live)
        if self.root.scope != kept or not self.root.operands:
            self.root = self._join(self.root, self.one)
        self._outside = {self.root: self.one}
        self._with: dict[Name, list[Table]] = defaultdict(list)
        for table in self._above:
            for name in table.scope:
                self._with[name].append(table)

    def size(self, scope: Iterable[Name]) -> int:
        return math.prod(self._sizes[name] for name in scope)

    def marginal(self, scope: Scope) -> Table:
        """Proportional to the joint belief about `scope`, which some table must cover."""
        if set(scope) <= set(self._kept):
            return self._sum_down(self.root, scope)
        covering = [table for table in self._with[scope[0]] if set(scope) <= set(table.scope)]
        best = min(covering, key=lambda table: self.size(table.scope))
        return self._contract(best, self._outside_of(best), scope)

    def needed(self, results: Sequence[Table]) -> list[Table]:
        """The contractions that lead to `results`, each after its operands."""
        wanted = set(results)
        for table in reversed(self._made.values()):
            if table in wanted:
                wanted.update(table.operands)
        return [table for table in self._made.values() if table in wanted]

    def cost(self, results: Sequence[Table]) -> int:
        return sum(self.size({n for o in table.operands for n in o.scope}) for table in self.needed(results))

    def _sum_down(self, table: Table, scope: Scope) -> Table:
        """By halves, so that all the marginals of a wide table cost about two passes over it."""
        middle = len(table.scope) // 2
        for half in (table.scope[:middle], table.scope[middle:]):
            if middle > 1 and set(scope) <= set(half):
                return self._sum_down(self._contract(self.one, table, half), scope)
        return table if table.scope == scope else self._contract(self.one, table, scope)

    def _outside_of(self, table: Table) -> Table:
        path = [table]
        while path[-1] not in self._outside:
            path.append(self._above[path[-1]][0])
        for lower in reversed(path[:-1]):
            parent, sibling = self._above[lower]
            outside = self._outside[parent]
            scope = tuple(name for name in lower.scope if name in outside.scope or name in sibling.scope)
            unchanged = outside is self.one and len(scope) == len(sibling.scope)
            self._outside[lower] = sibling if unchanged else self._contract(sibling, outside, scope)
        return self._outside[table]

    def _contract(self, a: Table, b: Table, scope: Scope) -> Table:
        return self._made.setdefault((a, b, scope), Table(scope, (a, b)))

    def _join_all(self, tables: list[Table]) -> Table:
        """Multiplies the smallest table by the one that it enlarges least, until one is left."""
        if len(tables) == 1 and any(self._mentions[name] == 1 for name in set(tables[0].scope) - set(self._kept)):
            return self._join(tables[0], self.one)
        tables = list(tables)
        while len(tables) > 1:
            a = min(tables, key=lambda table: self.size(table.scope))
            tables.remove(a)
            b = min(tables, key=lambda table: self.size({*table.scope, *a.scope}))
            tables.remove(b)
            tables.append(self._join(a, b))
        return tables[0]

    def _join(self, a: Table, b: Table) -> Table:
        """Multiplies, and sums out whatever no other table mentions."""
        self._mentions.subtract([*a.scope, *b.scope])
        names = dict.fromkeys(a.scope + b.scope)
        scope = (
            *(n for n in self._kept if n in names),
            *(n for n in names if self._mentions[n] and n not in self._kept),
        )
        self._mentions.update(scope)
        joined = self._contract(a, b, scope)
        self._above |= {a: (joined, b), b: (joined, a)}
        return joined


def _elimination_order(scopes: Sequence[Scope], kept: Scope, sizes: Mapping[Name, int]) -> list[Name]:
    """Greedy: next, the variable that adds the fewest links, and then makes the smallest table."""
    neighbours: dict[Name, set[Name]] = {name: set() for scope in scopes for name in scope}
    for scope in scopes:
        for name in scope:
            neighbours[name] |= set(scope) - {name}

    def cost(name: Name) -> tuple[float, int]:
        around = neighbours[name]
        if len(around) > _HOPELESS_NEIGHBOURS:
            return math.inf, len(around)
        links = sum(sizes[a] * sizes[b] for a, b in itertools.combinations(around, 2) if b not in neighbours[a])
        return links, math.prod(sizes[other] for other in around)

    costs = {name: cost(name) for name in neighbours if name not in kept}
    order = []
    while costs:
        name = min(costs, key=costs.__getitem__)
        order.append(name)
        linked, around = costs.pop(name)[0], neighbours.pop(name)
        for other in around:
            neighbours[other] = (neighbours[other] | around) - {name, other}
        changed = around.union(*(neighbours[other] for other in around)) if linked else around
        costs |= {other: cost(other) for other in changed if other in costs}
    return order
