"""The distribution of a continuous variable or a vector: a mean and a covariance."""

from collections.abc import Sequence

import numpy as np

from beliefd.model.factorise import factorise
from beliefd.model.terms import Value, Values, apply
from beliefd.network.density import HALF_LOG_2PI, HUGE, Density, positive
from beliefd.network.noise import Noise


def is_correlated(leaves: Values) -> bool:
    off_diagonal = ~np.eye(leaves.shape[-2], dtype=bool)
    return any(entry != 0.0 for entry in leaves[..., 1:][..., off_diagonal].flat)


def density(x: Value, noise: Noise, mean: Value, variance: Value) -> Density:
    """For one number that shares a node with other families."""
    miss, peak = x - mean, -HALF_LOG_2PI - 0.5 * apply("log", variance)
    return Density(
        log_density=peak - 0.5 * apply("min", miss * miss * apply("divide", 1.0, variance), HUGE),
        log_peak=peak,
        mean=mean,
        variance=variance,
        draw=mean + apply("sqrt", variance) * noise.normal(0),
    ).provided(positive(variance))


def draw(leaf: Values, standard: Sequence[Value]) -> list[Value]:
    """mean + L √d z, for independent standard normal z."""
    lower, variances = factorise(leaf[:, 1:])
    noise = [apply("sqrt", variance) * z for variance, z in zip(variances, standard, strict=True)]
    return list(leaf[:, 0] + lower @ np.array(noise, dtype=object))
