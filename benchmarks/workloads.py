"""Random models of a given size: as arrays for the peers, and as a model file for beliefd."""

import json
import tempfile
from pathlib import Path

import numpy as np

import beliefd


def load(variables):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.yaml"
        path.write_text(json.dumps({"step": "1s", "variables": variables}))
        return beliefd.load_model(path)


class Linear:
    """Dense dynamics, process noise and sensor weights. Every filter starts from N(0, I) before its first step."""

    def __init__(self, states, sensors, random):
        self.title = f"Kalman, {states} states x {sensors} sensors"
        self.states, self.sensors = states, sensors
        self.transition = 0.95 * np.linalg.qr(random.normal(size=(states, states)))[0]
        root = random.normal(size=(states, states)) / np.sqrt(states)
        self.noise = 0.1 * (root @ root.T + np.eye(states))
        self.weights = random.normal(size=(sensors, states))
        self.variances = random.uniform(0.5, 2, sensors)

    def model(self):
        names = [f"x{index}" for index in range(self.states)]

        def form(weights, prefix=""):
            return " + ".join(f"{weight} * {prefix}{name}" for weight, name in zip(weights, names, strict=True))

        start = self.transition @ self.transition.T + self.noise
        state = {
            "components": names,
            "initial": {"normal": {"mean": 0, "cov": start.tolist()}},
            "normal": {"mean": [form(row, "prev.") for row in self.transition], "cov": self.noise.tolist()},
        }
        sensors = {
            f"y{index}": {"observed": True, "normal": {"mean": form(row), "sd": variance**0.5}}
            for index, (row, variance) in enumerate(zip(self.weights, self.variances, strict=True))
        }
        return load({"x": state} | sensors)

    def result(self, fleet):
        return fleet.mean("x0")


class Chains:
    """Hidden chains, each but the first driven by the one before it, and normal sensors of each."""

    def __init__(self, chains, states, sensors, random):
        self.title = (
            f"{chains} coupled {states}-state chains" if chains > 1 else f"HMM, {states} states x {sensors} sensors"
        )
        self.chains, self.states, self.sensors = chains, states, chains * sensors
        self.start = random.dirichlet(np.ones(states), chains)
        self.transitions = [random.dirichlet(np.ones(states), (states,) * (1 + (c > 0))) for c in range(chains)]
        self.means = random.normal(size=(chains, states, sensors))
        self.sds = random.uniform(0.8, 2, self.means.shape)

    def model(self):
        def nested(table):
            return table.tolist() if table.ndim == 1 else dict(enumerate(map(nested, table)))

        variables = {}
        for c in range(self.chains):
            given = [f"prev.x{c}", f"prev.x{c - 1}"][: 1 + (c > 0)]
            variables[f"x{c}"] = {"states": list(range(self.states)), "initial": self.start[c].tolist()}
            variables[f"x{c}"] |= {"given": given, "table": nested(self.transitions[c])}
            for s, (means, sds) in enumerate(zip(self.means[c].T, self.sds[c].T, strict=True)):
                normal = {state: {"mean": means[state], "sd": sds[state]} for state in range(self.states)}
                variables[f"y{c}_{s}"] = {"observed": True, "given": [f"x{c}"], "normal": normal}
        return load(variables)

    def result(self, fleet):
        return fleet.marginal("x0")[:, 0]
