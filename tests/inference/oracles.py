"""Random models, and their answers from the whole unrolled joint. Nothing here uses the engines."""

import itertools
import math

import numpy as np
from scipy import linalg, special, stats


def nest(array, sizes, leaf):
    """An array as mappings keyed by state."""
    if not sizes:
        return leaf(array)
    return {f"s{state}": nest(array[state], sizes[1:], leaf) for state in range(sizes[0])}


def random_cov(random, size):
    root = random.normal(size=(size, size))
    return root @ root.T + 0.3 * np.eye(size)


class RandomDiscrete:
    """Hidden variables with random links in and between slices, an input, and three kinds of sensor."""

    reading_names = ("mode", "lamp", "gauge", "u", "v")

    def __init__(self, random, static=False):
        self.random, self.static = random, static
        self.hidden = [f"h{index}" for index in range(random.integers(1, 6 if static else 4))]
        self.sizes = {name: int(random.integers(2, 4)) for name in self.hidden} | {"mode": 2, "lamp": 3}
        self.tables, variables = {}, {"mode": {"input": True, "states": ["s0", "s1"], "default": "s1"}}
        for index, name in enumerate([*self.hidden, "lamp"]):
            now, past = [*self.hidden[:index], "mode"], [f"prev.{other}" for other in [*self.hidden, "lamp"]]
            variables[name] = {"states": [f"s{s}" for s in range(self.sizes[name])], "observed": name == "lamp"}
            variables[name] |= self._table(name, "later", now + ([] if static else past))
            if static:
                self.tables[name, "first"] = self.tables[name, "later"]
            else:
                variables[name]["initial"] = self._table(name, "first", now)
        self.normals = {}
        for name, components in (("gauge", ["gauge"]), ("pair", ["u", "v"])):
            parents = self._some([*self.hidden, "mode"])
            shape = [self.sizes[parent] for parent in parents]
            means = random.normal(size=(*shape, len(components)))
            covs = np.array([random_cov(random, len(components)) for _ in range(math.prod(shape))])
            leaves = np.concatenate([means[..., None], covs.reshape(*means.shape, -1)], -1)
            self.normals[tuple(components)] = parents, leaves
            normal = nest(leaves, shape, lambda leaf: {"mean": leaf[:, 0].tolist(), "cov": leaf[:, 1:].tolist()})
            variables[name] = {"observed": True, "given": parents, "normal": normal, "components": components}
        self.judged = self._some(self.hidden, 3)
        self.utility = random.normal(size=(2, *(self.sizes[name] for name in self.judged)))
        table = nest(self.utility, self.utility.shape, float)
        self.source = {"variables": variables, "decisions": {"act": {"options": ["s0", "s1"]}}}
        self.source |= {"utilities": {"gain": {"given": ["act", *self.judged], "table": table}}}
        self.source |= {} if static else {"step": "1s"}

    def _some(self, names, most=2):
        return self.random.permutation(names)[: self.random.integers(0, most + 1)].tolist()

    def _table(self, name, when, candidates):
        parents = self._some(candidates, 3)
        shape = [self.sizes[parent.removeprefix("prev.")] for parent in parents]
        table = self.random.dirichlet(np.ones(self.sizes[name]), shape)
        if name != "lamp":  # zeros, but never a reading that is impossible
            table *= (self.random.random(table.shape) > 0.2) | (table == table.max(-1, keepdims=True))
        self.tables[name, when] = parents, table / table.sum(-1, keepdims=True)
        return {"given": parents, "table": nest(self.tables[name, when][1], shape, np.ndarray.tolist)}

    def readings(self, slices):
        values = self.random.normal(size=(slices, 5))
        values[:, :2] = self.random.integers(0, [2, 3], (slices, 2))
        return np.where(self.random.random(values.shape) < 0.35, np.nan, values)

    def joint(self, readings):
        """Of the readings and every discrete variable in every slice, with the axis of each (slice, name)."""
        names = [*self.hidden, "lamp"]
        axes = {key: axis for axis, key in enumerate(itertools.product(range(len(readings)), names))}
        states = np.indices([self.sizes[name] for _, name in axes], sparse=True)
        joint, mode = np.ones([self.sizes[name] for _, name in axes]), 1
        for t, row in enumerate(readings):
            mode = mode if math.isnan(row[0]) else int(row[0])

            def index(parents, t=t, mode=mode):
                keys = [(t - parent.startswith("prev."), parent.removeprefix("prev.")) for parent in parents]
                return tuple(mode if name == "mode" else states[axes[when, name]] for when, name in keys)

            for name in names:
                parents, table = self.tables[name, "later" if t else "first"]
                joint = joint * table[index([*parents, name])]
            if not math.isnan(row[1]):
                joint = joint * (states[axes[t, "lamp"]] == row[1])
            for (parents, leaves), values in zip(self.normals.values(), (row[2:3], row[3:]), strict=True):
                if (seen := ~np.isnan(values)).any():
                    density = np.empty(leaves.shape[:-2])
                    for case in np.ndindex(density.shape):
                        mean, cov = leaves[case][seen, 0], leaves[case][:, 1:][np.ix_(seen, seen)]
                        density[case] = stats.multivariate_normal(mean, cov).pdf(values[seen])
                    joint = joint * density[index(parents)]
        return joint, axes

    def solve(self, readings, when=None):
        """The marginals in a slice (the last), the probability of all the readings, and the expected utilities."""
        joint, axes = self.joint(readings)
        total, when = joint.sum(), len(readings) - 1 if when is None else when

        def marginal(names):
            return np.einsum(joint, range(joint.ndim), [axes[when, name] for name in names]) / total

        utilities = [(marginal(self.judged) * option).sum() for option in self.utility]
        return {name: marginal([name]) for name in self.hidden}, total, utilities


class RandomLinear:
    """x = A x' + B x + c u + d + noise, with a vector of correlated noise, and a sensor that feeds back."""

    reading_names = ("load", "y", "u", "v")

    def __init__(self, random):
        self.random, self.size = random, int(random.integers(2, 5))
        size = self.size
        self.names = [f"x{index}" for index in range(size)] + ["y", "u", "v"]
        count = len(self.names)
        self.past = random.normal(0, 0.4, (count, count)) * (random.random((count, count)) < 0.5)
        self.past[:, size + 1 :] = self.past[size + 1 :] = 0
        self.past[:, size] *= random.random() < 0.5
        self.now = np.tril(random.normal(size=(count, count)) * (random.random((count, count)) < 0.6), -1)
        self.now[1, 0] = self.now[-1, -2] = 0
        self.push, self.offset = random.normal(size=(2, count))
        scalars = [[random.uniform(0.2, 2) * (index == size or random.random() < 0.7)] for index in range(2, size + 1)]
        self.noise = linalg.block_diag(random_cov(random, 2), *scalars, random_cov(random, 2))
        self.start = random.uniform(0.5, 3, size + 1)

        def block(rows):
            cov = self.noise[np.ix_(rows, rows)].tolist()
            found = {"components": [self.names[row] for row in rows], "observed": rows[0] >= size}
            if rows[0] <= size:
                found["initial"] = {"normal": {"mean": 1, "sd": self.start[rows].tolist()}}
            return found | {"normal": {"mean": [self._mean(row) for row in rows], "cov": cov}}

        groups = [[0, 1], *([row] for row in range(2, size + 1)), [size + 1, size + 2]]
        variables = {"load": {"input": True, "default": 0.5}} | {f"block{rows[0]}": block(rows) for rows in groups}
        gain = {"given": ["act"], "table": {"wait": "-(x0 - 2 * x1 + load) ** 2", "go": "x0 * x1 - 3 * x1"}}
        self.source = {"step": "1s", "variables": variables, "decisions": {"act": {"options": ["wait", "go"]}}}
        self.source["utilities"] = {"gain": gain}

    def _mean(self, row):
        terms = [(self.past[row], "prev."), (self.now[row], "")]
        parts = [
            f"{w} * {lag}{name}" for weights, lag in terms for w, name in zip(weights, self.names, strict=True) if w
        ]
        return " + ".join([*parts, f"{self.push[row]} * load", str(self.offset[row])])

    def _joint(self, loads):
        count, slices = len(self.names), len(loads)
        links = np.kron(np.eye(slices), self.now) + np.kron(np.eye(slices, k=-1), self.past)
        offsets = np.concatenate([self.push * load + self.offset for load in loads])
        noise, started = linalg.block_diag(*[self.noise] * slices), self.size + 1
        links[:started], offsets[:started], noise[:started, :started] = 0, 1, np.diag(self.start**2)
        mixing = np.linalg.inv(np.eye(count * slices) - links)
        return mixing @ offsets, mixing @ noise @ mixing.T

    def _held(self, loads):
        return list(itertools.accumulate(loads, lambda old, new: old if math.isnan(new) else new, initial=0.5))[1:]

    def readings(self, slices):
        """Drawn from the model."""
        loads = np.where(self.random.random(slices) < 0.5, np.nan, self.random.normal(size=slices))
        drawn = self.random.multivariate_normal(*self._joint(self._held(loads)), check_valid="ignore")
        sensors = drawn.reshape(slices, -1)[:, self.size :]
        return np.column_stack([loads, np.where(self.random.random(sensors.shape) < 0.35, np.nan, sensors)])

    def solve(self, readings, when=None):
        """The mean and covariance of x in a slice (the last), the log-probability of the readings, the utilities."""
        loads = self._held(readings[:, 0])
        mean, cov = self._joint(loads)
        values = np.column_stack([np.full((len(readings), self.size), np.nan), readings[:, 1:]]).ravel()
        when = len(readings) - 1 if when is None else when
        seen, last = ~np.isnan(values), slice(when * len(self.names), when * len(self.names) + self.size)
        log_probability = 0.0
        if seen.any():
            log_probability = stats.multivariate_normal(mean[seen], cov[np.ix_(seen, seen)]).logpdf(values[seen])
            gain = np.linalg.solve(cov[np.ix_(seen, seen)], cov[seen]).T
            mean, cov = mean + gain @ (values[seen] - mean[seen]), cov - gain @ cov[seen]
        m, c, w = mean[last], cov[last, last], np.array([1, -2])
        utilities = [-((w @ m[:2] + loads[when]) ** 2) - w @ c[:2, :2] @ w, m[0] * m[1] + c[0, 1] - 3 * m[1]]
        return m, c, log_probability, utilities


class RandomSwitching:
    """A mode that sets the dynamics of a vector, and sensors with a probe each that sets their bias and noise."""

    def __init__(self, random, probes=1, size=2):
        self.random, self.probes, self.size = random, probes, size
        self.chains = [random.dirichlet(np.ones(2), 3) * 0.3 + 0.7 * np.eye(2)[[0, 0, 1]] for _ in range(1 + probes)]
        self.transitions = 0.8 * np.eye(size) + random.normal(0, 0.15, (2, size, size))
        self.offsets, self.sds = random.normal(size=(2, size)), random.uniform(0.3, 1, (2, size))
        self.weights = random.normal(size=(probes, size))
        self.biases, self.noises = random.normal(size=(probes, 2)), random.uniform(0.5, 1, (probes, 2)) * [1, 4]
        self.discrete = ["mode", *(f"p{index}" for index in range(probes))]
        self.names = [f"x{index}" for index in range(size)]

        def form(weights, offset, lag=""):
            return " + ".join([*(f"{w} * {lag}{x}" for w, x in zip(weights, self.names, strict=True)), str(offset)])

        variables = {
            name: {"states": ["s0", "s1"], "initial": chain[0].tolist(), "given": f"prev.{name}"}
            | {"table": nest(chain[1:], [2], np.ndarray.tolist)}
            for name, chain in zip(self.discrete, self.chains, strict=True)
        }
        motions = {
            f"s{m}": {"mean": list(map(form, self.transitions[m], self.offsets[m], ["prev."] * size))}
            | {"sd": self.sds[m].tolist()}
            for m in range(2)
        }
        start = {"normal": {"mean": 0, "sd": 2}}
        variables["x"] = {"components": self.names, "initial": start, "given": "mode", "normal": motions}
        for p in range(probes):
            normal = {
                f"s{s}": {"mean": form(self.weights[p], self.biases[p, s]), "sd": self.noises[p, s]} for s in (0, 1)
            }
            variables[f"y{p}"] = {"observed": True, "given": f"p{p}", "normal": normal}
        gain = {"given": ["act", "mode"], "table": {"wait": {"s0": "x0", "s1": "-x0"}, "go": 0}}
        self.source = {"step": "1s", "variables": variables, "decisions": {"act": {"options": ["wait", "go"]}}}
        self.source["utilities"] = {"gain": gain}

    def solve(self, readings, when=None):
        """Over every path of the discrete variables: what `tests.inference.runs` gives for a slice (the last)."""
        slices, size, seen = len(readings), self.size, ~np.isnan(readings).ravel()
        when = slices - 1 if when is None else when
        paths = np.array(list(np.ndindex((2,) * (slices * (1 + self.probes))))).reshape(-1, 1 + self.probes, slices)
        rows = np.concatenate([np.zeros_like(paths[..., :1]), 1 + paths[..., :-1]], axis=-1)
        logs = sum(np.log(chain[rows[:, c], paths[:, c]]).sum(1) for c, chain in enumerate(self.chains))
        means, variances = np.zeros((2, len(paths), size))
        for modes in np.ndindex((2,) * slices):
            links = np.zeros((slices * size,) * 2)
            links[size:, : len(links) - size] = (
                linalg.block_diag(*self.transitions[list(modes[1:])]) if modes[1:] else 0
            )
            mixing = np.linalg.inv(np.eye(len(links)) - links)
            mean = mixing @ np.concatenate([np.zeros(size), *self.offsets[list(modes[1:])]])
            cov = mixing * np.concatenate([np.full(size, 2), *self.sds[list(modes[1:])]]) ** 2 @ mixing.T
            chosen, sensing = (paths[:, 0] == modes).all(1), np.kron(np.eye(slices), self.weights)[seen]
            states = np.arange(self.probes), paths[chosen, 1:].transpose(0, 2, 1)
            biases, noises = (part[states].reshape(chosen.sum(), -1)[:, seen] for part in (self.biases, self.noises))
            misses = readings.ravel()[seen] - sensing @ mean - biases
            spreads = sensing @ cov @ sensing.T + noises[:, None] ** 2 * np.eye(seen.sum())
            inverses, ties = np.linalg.inv(spreads), (cov @ sensing.T)[when * size :][:size]
            logs[chosen] -= 0.5 * np.einsum("pi,pij,pj->p", misses, inverses, misses)
            logs[chosen] -= 0.5 * np.linalg.slogdet(2 * np.pi * spreads)[1]
            means[chosen] = mean[when * size :][:size] + np.einsum("ki,pij,pj->pk", ties, inverses, misses)
            variances[chosen] = cov.diagonal()[when * size :][:size] - np.einsum("ki,pij,kj->pk", ties, inverses, ties)
        weights = special.softmax(logs)
        mean = weights @ means
        sd = np.sqrt(weights @ (variances + (means - mean) ** 2))
        found = {name: np.bincount(paths[:, c, when], weights) for c, name in enumerate(self.discrete)}
        found |= {name: np.array([mean[i], sd[i]]) for i, name in enumerate(self.names)}
        found["utilities"] = np.array([weights @ (means[:, 0] * (1 - 2 * paths[:, 0, when])), 0])
        return found, special.logsumexp(logs)
