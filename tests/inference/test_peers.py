"""Agreement with filterpy, statsmodels and hmmlearn on random models, through `Filter` and `beliefd replay`."""

import json
from pathlib import Path

import numpy as np
import pytest
from filterpy import kalman
from hmmlearn import hmm
from statsmodels.tsa.regime_switching.markov_regression import MarkovRegression
from statsmodels.tsa.statespace.kalman_smoother import KalmanSmoother

from beliefd import Filter
from tests.models import model_of, parsed

SLICES = 120


@pytest.fixture(params=range(4))
def random(request):
    return np.random.default_rng(request.param)


@pytest.fixture
def replayed(beliefd):
    """The reports on (slices, sensors) readings."""

    def run(source, readings, *options):
        Path("model.yaml").write_text(json.dumps(source))
        rows = [["slice", *model_of(source).reading_names]]
        rows += [[index, *("" if np.isnan(value) else value for value in row)] for index, row in enumerate(readings)]
        Path("data.csv").write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
        return parsed(beliefd("replay", "model.yaml", "data.csv", "--index", "slice", *options))

    return run


def streamed(source, readings):
    """What `Filter` says after each slice, in the form of reports."""
    fleet, reports = Filter(model := model_of(source)), []

    def belief(name):
        if states := model.variables[name].states:
            return dict(zip(states, fleet.marginal(name)[0], strict=True))
        return {"mean": fleet.mean(name)[0], "sd": fleet.sd(name)[0]}

    for row in readings:
        fleet.step([row])
        beliefs = {name: belief(name) for name in model.publish}
        reports.append({"belief": beliefs, "log_likelihood": fleet.log_likelihood()[0]})
    return reports


def chances(reports):
    return np.array([list(report["belief"]["mode"].values()) for report in reports])


def log_likelihoods(reports):
    return np.array([report["log_likelihood"] for report in reports])


def moments(reports):
    """(slices, states, 2): the mean and the sd."""
    beliefs = [[part for name, part in report["belief"].items() if name != "mode"] for report in reports]
    return np.array([[(part["mean"], part["sd"]) for part in belief] for belief in beliefs])


def marginals(means, covariances):
    return np.stack([means, np.sqrt(np.diagonal(covariances, axis1=1, axis2=2))], axis=-1)


def assert_equal(found, expected):
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-9)


def random_covariance(size, random):
    root = random.normal(size=(size, size))
    return 0.2 * (root @ root.T / size + np.eye(size))


def sticky_table(size, random):
    return 0.8 * np.eye(size) + 0.2 * random.dirichlet(np.ones(size), size)


def mode_variable(start, table):
    rows = dict(enumerate(table.tolist()))
    return {"states": list(rows), "initial": start.tolist(), "given": ["prev.mode"], "table": rows}


class System:
    """x = A prev.x + bend sin(prev.x) + b + noise, and y = H (x + bend cos(x)) + noise. A and b go by mode."""

    def __init__(self, random, states=None, modes=1, bend=0.0):
        self.states, self.sensors, self.bend = states or int(random.integers(1, 6)), int(random.integers(1, 4)), bend
        self.start = random.normal(size=self.states), random_covariance(self.states, random)
        self.transitions = 0.8 * np.linalg.qr(random.normal(size=(modes, self.states, self.states)))[0]
        self.offsets = 0.5 * random.normal(size=(modes, self.states))
        self.noises = [random_covariance(self.states, random) for _ in range(modes)]
        self.weights = random.normal(size=(self.sensors, self.states))
        self.errors = np.diag(random.uniform(0.2, 1, self.sensors))
        self.first_modes, self.table = random.dirichlet(np.ones(modes)), sticky_table(modes, random)

    def move(self, state, mode=0):
        return self.transitions[mode] @ state + self.bend * np.sin(state) + self.offsets[mode]

    def sense(self, state):
        return self.weights @ (state + self.bend * np.cos(state))

    def readings(self, random):
        state, mode = random.multivariate_normal(*self.start), random.choice(len(self.table), p=self.first_modes)
        rows = []
        for _ in range(SLICES):
            rows.append(random.multivariate_normal(self.sense(state), self.errors))
            mode = random.choice(len(self.table), p=self.table[mode])
            state = random.multivariate_normal(self.move(state, mode), self.noises[mode])
        return np.array(rows)

    def source(self, **inference):
        names = [f"x{index}" for index in range(self.states)]

        def bent(function, name):
            return f" + {self.bend} * {function}({name})" if self.bend else ""

        def motion(transition, offsets, noise):
            means = [
                " + ".join(map("{} * prev.{}".format, row, names)) + bent("sin", f"prev.{name}") + f" + {offset}"
                for name, row, offset in zip(names, transition, offsets, strict=True)
            ]
            return {"mean": means, "cov": noise.tolist()}

        motions = dict(enumerate(map(motion, self.transitions, self.offsets, self.noises)))
        initial = {"normal": {"mean": self.start[0].tolist(), "cov": self.start[1].tolist()}}
        variables = {"x": {"components": names, "initial": initial, "normal": motions[0]}}
        if len(motions) > 1:
            variables["x"] |= {"given": ["mode"], "normal": motions}
            variables["mode"] = mode_variable(self.first_modes, self.table)
        for index, row in enumerate(self.weights):
            mean = " + ".join(map("{} * ({})".format, row, [name + bent("cos", name) for name in names]))
            variables[f"y{index}"] = {
                "observed": True,
                "normal": {"mean": mean, "sd": self.errors[index, index] ** 0.5},
            }
        return {"step": "message", "inference": inference, "variables": variables}

    def filterpy(self, mode=0):
        """To be predicted with the input 1, which adds the offset."""
        peer = kalman.KalmanFilter(self.states, self.sensors)
        peer.x, peer.P = (part.copy() for part in self.start)
        peer.F, peer.B, peer.Q = self.transitions[mode], self.offsets[mode], self.noises[mode]
        peer.H, peer.R = self.weights, self.errors
        return peer


def through_filterpy(peer, readings, *inputs):
    """The means, covariances and log-likelihoods. A slice is read whole or not at all."""
    steps = []
    for row in readings:
        if is_read := not np.isnan(row).any():
            peer.update(row)
        steps.append((peer.x.copy(), peer.P.copy(), peer.log_likelihood if is_read else 0.0))
        peer.predict(*inputs)
    return map(np.array, zip(*steps, strict=True))


def test_the_kalman_filter_and_smoother_agree_with_filterpy(random, replayed):
    system = System(random)
    system.offsets[:] = 0  # filterpy's smoother takes no input
    readings, peer = system.readings(random), system.filterpy()
    readings[random.random(SLICES) < 0.2] = np.nan
    means, covariances, scores = through_filterpy(peer, readings)
    reports = streamed(system.source(), readings)
    assert_equal(moments(reports), marginals(means, covariances))
    assert_equal(log_likelihoods(reports), scores)
    smoothed = marginals(*peer.rts_smoother(means, covariances)[:2])
    assert_equal(moments(replayed(system.source(), readings, "--smooth")), smoothed)


def test_the_kalman_filter_and_smoother_agree_with_statsmodels_when_readings_are_missing(random, replayed):
    system = System(random)
    readings = system.readings(random)
    readings[random.random(readings.shape) < 0.3] = np.nan
    peer = KalmanSmoother(system.sensors, system.states, tolerance=0)
    peer.bind(readings)
    peer["design"], peer["obs_cov"], peer["selection"] = system.weights, system.errors, np.eye(system.states)
    peer["transition"], peer["state_cov"] = system.transitions[0], system.noises[0]
    peer["state_intercept"] = system.offsets[0]
    peer.initialize_known(*system.start)
    expected, reports = peer.smooth(), replayed(system.source(), readings)
    assert_equal(moments(reports), marginals(expected.filtered_state.T, expected.filtered_state_cov.T))
    assert_equal(log_likelihoods(reports), expected.llf_obs)
    smoothed = marginals(expected.smoothed_state.T, expected.smoothed_state_cov.T)
    assert_equal(moments(replayed(system.source(), readings, "--smooth")), smoothed)


@pytest.mark.parametrize("states", [1, 2, 3, 5])
def test_the_unscented_filter_and_smoother_agree_with_filterpy(states, replayed):
    random = np.random.default_rng(states)
    system = System(random, states, bend=0.4)
    readings, source = system.readings(random), system.source(method="unscented")
    readings[random.random(SLICES) < 0.2] = np.nan
    points = kalman.JulierSigmaPoints(states, kappa=max(0, 3 - states))
    peer = kalman.UnscentedKalmanFilter(states, system.sensors, 1, system.sense, lambda x, _: system.move(x), points)
    (peer.x, peer.P), peer.Q, peer.R = system.start, system.noises[0], system.errors
    peer.sigmas_f = points.sigma_points(*system.start)
    means, covariances, scores = through_filterpy(peer, readings)
    reports = streamed(source, readings)
    assert_equal(moments(reports), marginals(means, covariances))
    assert_equal(log_likelihoods(reports), scores)
    smoothed = marginals(*peer.rts_smoother(means, covariances)[:2])
    assert_equal(moments(replayed(source, readings, "--smooth")), smoothed)


def test_the_switching_filter_stays_near_filterpys_imm(random):
    """IMM merges normals before a slice and GPB2 after it. They are equal until the modes have different pasts."""
    system = System(random, modes=int(random.integers(2, 5)))
    readings, modes = system.readings(random), range(len(system.table))
    peer = kalman.IMMEstimator([system.filterpy(mode) for mode in modes], system.first_modes, system.table)
    peer.cbar = system.first_modes  # no transition comes before the first slice
    steps = []
    for row in readings:
        peer.update(row)
        steps.append((peer.x.copy(), peer.P.copy(), peer.mu))
        peer.predict(1.0)
    means, covariances, probabilities = map(np.array, zip(*steps, strict=True))
    reports = streamed(system.source(), readings)
    for found, expected in (moments(reports), marginals(means, covariances)), (chances(reports), probabilities):
        assert_equal(found[:2], expected[:2])
        assert np.abs(found - expected).mean() < 0.04


def test_an_autoregressive_hmm_agrees_with_statsmodels_markov_regression(random, replayed):
    size = int(random.integers(2, 5))
    table, offsets = sticky_table(size, random), random.normal(size=size)
    slopes, variances = random.uniform(-0.9, 0.9, size), random.uniform(0.2, 2, size)
    series, mode = [0.0], 0
    for _ in range(SLICES):
        mode = random.choice(size, p=table[mode])
        series.append(random.normal(offsets[mode] + slopes[mode] * series[-1], variances[mode] ** 0.5))
    peer = MarkovRegression(series[1:], size, exog=series[:-1], switching_variance=True)
    expected = peer.smooth(np.concatenate([table.T[:-1].ravel(), offsets, slopes, variances]))

    # The peer starts from the steady state, and takes the first reading as given.
    steady = np.linalg.matrix_power(table, 1 << 12)[0]
    normals = {m: {"mean": f"{offsets[m]} + {slopes[m]} * prev.y", "sd": variances[m] ** 0.5} for m in range(size)}
    sensor = {"observed": True, "initial": {"normal": {"mean": 0, "sd": 1}}, "given": ["mode"], "normal": normals}
    source = {"step": "message", "variables": {"mode": mode_variable(steady, table), "y": sensor}}
    readings = np.array(series)[:, None]
    reports = streamed(source, readings)[1:]
    assert_equal(chances(reports), expected.filtered_marginal_probabilities)
    assert_equal(log_likelihoods(reports), expected.llf_obs)
    assert_equal(chances(replayed(source, readings, "--smooth")[1:]), expected.smoothed_marginal_probabilities)


def normal_emissions(size, random):
    peer = hmm.GaussianHMM(size, "full")
    peer.means_ = random.normal(size=(size, 2))
    peer.covars_ = covariances = np.array([random_covariance(2, random) for _ in range(size)])
    leaves = {m: {"mean": peer.means_[m].tolist(), "cov": covariances[m].tolist()} for m in range(size)}
    return peer, {"y": {"components": ["y0", "y1"], "normal": leaves}}


def poisson_emissions(size, random):
    peer = hmm.PoissonHMM(size)
    peer.lambdas_ = random.uniform(0.2, 12, (size, 2))
    return peer, {f"y{s}": {"poisson": {m: {"rate": peer.lambdas_[m, s]} for m in range(size)}} for s in range(2)}


def mixture_emissions(size, random):
    peer = hmm.GMMHMM(size, n_mix=3, covariance_type="diag")
    peer.weights_ = random.dirichlet(np.ones(3), size)
    peer.means_, peer.covars_ = 2 * random.normal(size=(size, 3, 1)), random.uniform(0.2, 2, (size, 3, 1))

    def component(weight, mean, variance):
        return {"weight": weight, "normal": {"mean": mean[0], "sd": variance[0] ** 0.5}}

    leaves = {m: list(map(component, peer.weights_[m], peer.means_[m], peer.covars_[m])) for m in range(size)}
    return peer, {"y": {"mixture": leaves}}


@pytest.mark.parametrize("emissions", [normal_emissions, poisson_emissions, mixture_emissions])
def test_hmms_agree_with_hmmlearn(emissions, random, replayed):
    size = int(random.integers(2, 7))
    peer, sensors = emissions(size, random)
    peer.startprob_, peer.transmat_ = random.dirichlet(np.ones(size)), sticky_table(size, random)
    readings = peer.sample(SLICES, random_state=int(random.integers(1 << 31)))[0]
    variables = {name: {"observed": True, "given": ["mode"]} | sensor for name, sensor in sensors.items()}
    source = {"step": "message", "variables": {"mode": mode_variable(peer.startprob_, peer.transmat_)} | variables}
    reports = replayed(source, readings, "--smooth", "--most-likely")
    score, posteriors = peer.score_samples(readings)
    assert_equal(log_likelihoods(reports).sum(), score)
    assert_equal(chances(reports), posteriors)
    assert [int(report["most_likely"]["mode"]) for report in reports] == peer.decode(readings)[1].tolist()
