"""From a family's parameters to the leaf of a density node."""

import numpy as np

from beliefd.model.parameters import Family
from beliefd.model.terms import Values
from beliefd.network import gamma, lognormal, normal, poisson, student_t
from beliefd.network.density import Density, MakeDensity
from beliefd.network.network import Reading
from beliefd.network.noise import Noise

_DENSITIES: dict[str, MakeDensity] = {
    "normal": normal.density,
    "student_t": student_t.density,
    "lognormal": lognormal.density,
    "gamma": gamma.density,
    "poisson": poisson.density,
}


def density_of(family: Family, child: str, parameters: Values) -> Density:
    return _DENSITIES[family](Reading(child), Noise(child), *parameters.flat)


def densities(family: Family, child: str, leaves: Values) -> Values:
    """From (..., parameters) to (..., 5)."""
    rows = [density_of(family, child, row) for row in leaves.reshape(-1, leaves.shape[-1])]
    return np.array(rows, dtype=object).reshape(*leaves.shape[:-1], -1)
