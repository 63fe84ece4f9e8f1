import math

import numpy as np
import pytest
from scipy import stats

from beliefd.inference.sampling import Sampler
from beliefd.model.terms import Name, evaluate
from beliefd.network.lower import lower
from beliefd.network.network import DRAW, LOG_DENSITY, LOG_PEAK, MEAN, VARIANCE, Reading
from beliefd.network.noise import Stream
from tests.models import model_of

CASES = [
    *(("student_t", {"mean": 3, "scale": 2, "df": df}, stats.t(df, 3, 2)) for df in (0.5, 1, 2, 4.5, 2e4, 1e15)),
    ("lognormal", {"mu": -1, "sigma": 1.5}, stats.lognorm(1.5, scale=math.exp(-1))),
    ("lognormal", {"median": 40, "sigma": 0.001}, stats.lognorm(0.001, scale=40)),
    *(("gamma", {"shape": shape, "scale": 3}, stats.gamma(shape, scale=3)) for shape in (0.05, 0.9, 1, 2.5, 1e5)),
    ("gamma", {"shape": 2, "rate": 4}, stats.gamma(2, scale=0.25)),
    *(("poisson", {"rate": rate}, stats.poisson(rate)) for rate in (0.001, 3.5, 63, 64, 1e7)),
    ("poisson", {"mean": 2}, stats.poisson(2)),
]
every_case = pytest.mark.parametrize(
    ("family", "parameters", "truth"), CASES, ids=[f"{family}{[*values.values()]}" for family, values, _ in CASES]
)


def network_of(family, parameters, folded=True):
    """Unless `folded`, the parameters are inputs, so that the interpreter does all the work."""
    inputs = {key: {"input": True, "default": value} for key, value in parameters.items()}
    written = parameters if folded else {key: key for key in parameters}
    return lower(model_of({"variables": inputs | {"y": {"observed": True, family: written}}}))


def leaf_at(family, parameters, readings, now=None):
    [node] = network_of(family, parameters, folded=now is None).later.nodes
    assert node.kind == "density"
    known = {Name(key): value for key, value in (parameters | (now or {})).items()}
    return [evaluate(term, known | {Reading("y"): np.array(readings, float), Stream(): 0.5}) for term in node.leaves]


@every_case
@pytest.mark.parametrize("now", [None, {}], ids=["numbers", "inputs"])
def test_the_leaf_agrees_with_scipy(family, parameters, truth, now):
    log_density = truth.logpmf if family == "poisson" else truth.logpdf
    readings = truth.ppf([1e-6, 0.1, 0.5, 0.9, 1 - 1e-6])
    leaf = leaf_at(family, parameters, readings, now)
    np.testing.assert_allclose(leaf[LOG_DENSITY], log_density(readings), rtol=1e-8, atol=1e-10)
    if parameters.get("df", 3) > 2:
        np.testing.assert_allclose([leaf[MEAN], leaf[VARIANCE]], truth.stats(), rtol=1e-9)
    else:
        assert (leaf[MEAN], leaf[VARIANCE]) == (3, 4)
    if parameters.get("shape", 1) < 1:
        assert leaf[LOG_PEAK] == pytest.approx(log_density(truth.mean()))
    else:
        highest = log_density(truth.ppf(np.linspace(1e-6, 0.99, 999))).max()
        assert leaf[LOG_PEAK] == pytest.approx(highest, abs=1e-3)


@every_case
def test_only_an_impossible_reading_has_no_density(family, parameters, truth):
    readings = np.array([-1e100, -1, -0.5, 0, 5e-324, 0.5, 1e100])
    found = leaf_at(family, parameters, readings)[LOG_DENSITY]
    possible = {"student_t": readings < math.inf, "poisson": readings >= 0}.get(family, readings > 0)
    assert np.isfinite(found[possible]).all() and (found[~possible] == -math.inf).all()


@every_case
def test_nothing_is_possible_with_a_parameter_out_of_bounds(family, parameters, truth):
    for key in parameters.keys() - {"mu", "median"} - ({"mean"} if family == "student_t" else set()):
        for wrong in [-0.5] if family == "poisson" or key == "rate" else [-0.5, 0]:
            leaf = leaf_at(family, parameters, [0, 1, 3], {key: wrong})
            assert (leaf[LOG_DENSITY] == -math.inf).all() and np.isnan(leaf[DRAW])


@pytest.mark.parametrize("now", [None, {}], ids=["numbers", "inputs"])
def test_a_rate_of_zero_allows_only_a_count_of_zero(now):
    leaf = leaf_at("poisson", {"rate": 0}, [0, 0.5, 1], now)
    assert leaf[LOG_DENSITY].tolist() == [0, -math.inf, -math.inf] and leaf[LOG_PEAK:] == [0, 0, 0, 0]


@every_case
def test_draws_follow_the_distribution(family, parameters, truth):
    network = network_of(family, parameters)
    drawn = Sampler(network, assets=100_000, seed=1).draw(1)[:, -1]
    if family == "poisson":
        edges = np.unique([*truth.ppf(np.linspace(0.0002, 0.9998, 40)), math.inf])
        edges = edges[(truth.sf(edges) > 1e-4) | (edges == math.inf)]
        counts = np.bincount(np.searchsorted(edges, drawn), minlength=len(edges))
        assert (drawn == drawn.round()).all()
        assert stats.chisquare(counts, np.diff(truth.cdf(edges), prepend=0) * len(drawn)).pvalue > 0.001
    else:
        assert stats.kstest(drawn, truth.cdf).pvalue > 0.001


def test_a_parameter_may_be_another_variable():
    source = (
        "variables: {x: {gamma: {shape: 0.7, scale: 80}}, y: {poisson: {rate: x}}, z: {gamma: {shape: x, rate: 1}}}"
    )
    x, y, z = Sampler(lower(model_of(source)), assets=100_000, seed=2).draw(1).T
    edges, truth = np.array([0, 1, 3, 10, 30, 60, 64, 70, 100, 300, math.inf]), stats.nbinom(0.7, 1 / 81)
    expected = np.diff(truth.cdf(edges), prepend=0) * len(y)
    assert stats.chisquare(np.bincount(np.searchsorted(edges, y)), expected).pvalue > 0.001
    assert stats.kstest(stats.gamma.cdf(z, x)[x > 0.05], "uniform").pvalue > 0.001
