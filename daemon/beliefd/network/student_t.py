"""Student's t: like a normal, but not surprised by an outlier."""

import math

from beliefd.model.terms import Value, apply, where
from beliefd.network.density import HALF_LOG_2PI, HUGE, Density, expm1, positive
from beliefd.network.noise import Noise

_NEARLY_NORMAL = 1e4  # a df past which a series has more digits than a difference of two lgammas


def density(x: Value, noise: Noise, mean: Value, scale: Value, df: Value) -> Density:
    z, per_df = (x - mean) * apply("divide", 1.0, scale), apply("divide", 1.0, df)
    exact = apply("lgamma", 0.5 * (df + 1.0)) - apply("lgamma", 0.5 * df) - 0.5 * apply("log", math.pi * df)
    peak = where(apply("less", df, _NEARLY_NORMAL), exact, -HALF_LOG_2PI - 0.25 * per_df) - apply("log", scale)
    # Bailey's transform, which is Box and Muller's with a heavier radius.
    radius = apply("sqrt", df * expm1(-2.0 * per_df * apply("log", noise.uniform(0))))
    return Density(
        log_density=peak - 0.5 * (df + 1.0) * apply("log1p", apply("min", z * z * per_df, HUGE)),
        log_peak=peak,
        mean=mean,
        variance=scale * scale * where(apply("less", 2.0, df), apply("divide", df, df - 2.0), 1.0),
        draw=mean + scale * radius * apply("cos", 2 * math.pi * noise.uniform(1)),
    ).provided(positive(scale, df))
