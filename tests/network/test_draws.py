import re

import numpy as np
import pytest
from scipy import stats

from beliefd.inference.sampling import Sampler
from beliefd.model.terms import evaluate
from beliefd.network.draws import draw
from beliefd.network.lower import lower
from beliefd.network.noise import Noise, Stream
from tests.models import ROOT, model_of


def test_noises_are_independent():
    keys = {Stream(): np.arange(40_000.0)}
    uniforms = [evaluate(Noise(label).uniform(k), keys) for label in (0, 1) for k in range(2)]
    uniforms += [stats.norm.cdf(evaluate(Noise(label).normal(k), keys)) for label in (0, 1) for k in range(3)]
    assert min(stats.kstest(drawn, "uniform").pvalue for drawn in uniforms) > 0.001
    both = [*uniforms, *(abs(drawn - 0.5) for drawn in uniforms)]
    assert abs(np.corrcoef(both) - np.eye(len(both))).max() < 0.025


def test_a_part_of_a_network_draws_what_the_whole_does():
    network = lower(model_of("variables: {x: {normal: {mean: 0, sd: 1}}, y: {normal: {mean: 0, sd: 1}}}"))
    part = network.only(["y"])
    x, y = (draw(node) for node in network.later.nodes)
    assert draw(part.later.nodes[0]) == y and [*x.values()] != [*y.values()]


@pytest.mark.parametrize(
    "source",
    re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/distributions.md").read_text(), re.DOTALL),
    ids=lambda text: str(len(text)),
)
def test_the_examples_of_the_manual_can_be_drawn_from(source):
    model = model_of(source)
    assert Sampler(lower(model), assets=10, seed=0).draw(3).shape == (30, len(model.variables))
