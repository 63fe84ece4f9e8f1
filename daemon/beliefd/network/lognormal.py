"""A positive number whose logarithm is normal."""

import math

from beliefd.model.terms import Value, apply, where
from beliefd.network import normal
from beliefd.network.density import TINY, Density, bounded_exp, expm1, positive
from beliefd.network.noise import Noise


def density(x: Value, noise: Noise, mu: Value, sigma: Value) -> Density:
    log_x, spread = apply("log", apply("max", x, TINY)), sigma * sigma
    of_log = normal.density(log_x, noise, mu, spread)
    return Density(
        log_density=where(apply("at_most", x, 0.0), -math.inf, of_log.log_density - log_x),
        log_peak=of_log.log_peak + 0.5 * spread - mu,  # at exp(mu - sigma²)
        mean=bounded_exp(mu + 0.5 * spread),
        variance=bounded_exp(2.0 * mu + spread) * expm1(spread),
        draw=apply("exp", of_log.draw),
    ).provided(positive(sigma))
