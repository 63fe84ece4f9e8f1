"""Turns sensors with correlated noise into independent ones, whichever of them are missing."""

from beliefd.compiled.kernel import kernel
from beliefd.compiled.lanes import fma, where
from beliefd.compiled.sheet import Sheet, number


@kernel
def factorise_present(sheet: Sheet, cov: int, readings: int, size: int, factors: int) -> None:
    """cov = L D Lᵀ over the readings that are present; a missing one gets a variance of 1 and no ties.

    `cov` and `factors` are (size, size). L goes below the diagonal, D on it, and L D above, transposed.
    """
    for i in range(size):
        present, row = sheet[readings + i] == sheet[readings + i], factors + i * size
        for j in range(i + 1):
            both = present & (sheet[readings + j] == sheet[readings + j])
            rest = where(both, number(sheet, cov + i * size + j), 1.0 if i == j else 0.0)
            for k in range(j):
                rest = fma(-sheet[factors + k * size + i], sheet[factors + j * size + k], rest)
            sheet[factors + j * size + i] = rest
            if j < i:
                sheet[row + j] = rest / sheet[factors + j * size + j]


@kernel
def whiten(sheet: Sheet, factors: int, size: int, matrix: int, columns: int) -> None:
    """matrix ← L⁻¹ matrix, for a (size, columns) matrix."""
    for i in range(1, size):
        for column in range(columns):
            rest = sheet[matrix + i * columns + column]
            for j in range(i):
                rest = fma(-sheet[factors + i * size + j], sheet[matrix + j * columns + column], rest)
            sheet[matrix + i * columns + column] = rest
