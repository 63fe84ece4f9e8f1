"""A covariance as independent noises and how they mix."""

import numpy as np

from beliefd.model.terms import Values, apply, where

# A variance this small, next to what it was computed from, is rounding error.
_NEGLIGIBLE = 1e-13


def factorise(cov: Values) -> tuple[Values, Values]:
    """L and d with cov = L diag(d) Lᵀ, L unit lower triangular and d ≥ 0. `cov` may be singular."""
    size = len(cov)
    lower, variances = np.eye(size).astype(object), np.full(size, 0.0, dtype=object)
    for j in range(size):
        column = cov[j:, j] - lower[j:, :j] @ (lower[j, :j] * variances[:j]) if j else cov[:, 0]
        positive = apply("less", _NEGLIGIBLE * apply("abs", cov[j, j]), column[0])
        variances[j] = where(positive, column[0], 0.0)
        lower[j + 1 :, j] = [where(positive, apply("divide", entry, column[0]), 0.0) for entry in column[1:]]
    return lower, variances
