import numpy as np
import pytest

from beliefd import Filter, load_model
from beliefd.inference.sampling import Sampler
from beliefd.network.lower import lower
from tests.inference.oracles import RandomDiscrete, RandomLinear
from tests.models import model_of


def test_a_draw_depends_only_on_seed_asset_and_slice():
    network = lower(load_model("tank"))
    whole = Sampler(network, assets=5, seed=3).draw(6).reshape(6, 5, -1)
    pieces = Sampler(network, assets=2, seed=3)
    np.testing.assert_array_equal(np.vstack([pieces.draw(1), pieces.draw(5)]).reshape(6, 2, -1), whole[:, :2])
    assert not np.isin(Sampler(network, assets=5, seed=4).draw(6)[:, 1:], whole).any()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", [RandomDiscrete, RandomLinear])
def test_the_filter_is_calibrated_on_simulated_runs(kind, seed):
    assets, model = 20_000, model_of(kind(np.random.default_rng(seed)).source)
    sampler, fleet = Sampler(lower(model), assets, seed), Filter(model, assets)
    for _ in range(3):
        truth = dict(zip(sampler.names, sampler.draw(1).T, strict=True))
        fleet.step(np.column_stack([truth[name] for name in model.reading_names]))
    for name in model.publish:
        if model.variables[name].states:
            surprise = (truth[name] == 0) - fleet.marginal(name)[:, 0]
            assert abs(surprise.mean()) < 0.015 and abs((surprise * fleet.marginal(name)[:, 0]).mean()) < 0.015
        else:
            z = (truth[name] - fleet.mean(name)) / fleet.sd(name)
            assert abs(z.mean()) < 0.03 and abs(z.std() - 1) < 0.03
