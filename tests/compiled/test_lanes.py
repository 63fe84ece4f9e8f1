import copy
import inspect
import math

import numpy as np
import pytest

from beliefd.compiled.kernel import entry
from beliefd.compiled.lanes import TILE
from beliefd.compiled.record import Floats, Record
from beliefd.compiled.sheet import one_lane, tile
from beliefd.inference.layout import Layout, Program
from beliefd.inference.program import run
from beliefd.model.terms import OPERATIONS, Name, apply


@entry
def run_wide_and_narrow(program, shared, wide, narrow):
    run(tile(wide, shared), program)
    for lane in range(TILE):
        run(one_lane(narrow[lane], shared), program)


def compute(operation, *columns):
    """The operation on `TILE` numbers at once, and on each alone."""
    layout, names = Layout(), [Name(f"x{index}") for index in range(len(columns))]
    first = layout.cells(len(names))
    program = Program(layout, {name: first + index for index, name in enumerate(names)})
    result = program.cell(apply(operation, *names))
    wide = np.zeros((layout.size, TILE))
    wide[first : first + len(names)] = [np.resize(column, TILE) for column in columns]
    narrow = wide.T.copy()
    run_wide_and_narrow(program.instructions(), np.zeros(1), wide.ravel(), narrow)
    return wide[result], narrow[:, result]


@pytest.mark.parametrize("operation", OPERATIONS)
def test_every_operation_agrees_with_numpy_and_gives_the_same_bits_in_a_tile(operation):
    function = OPERATIONS[operation]
    count = (
        {"where": 3, "erfc": 1}.get(operation)
        or getattr(function, "nin", 0)
        or len(inspect.signature(function).parameters)
    )
    random = np.random.default_rng(0)
    for _ in range(20):
        columns = random.choice([*random.normal(0, 2, 8), 0, 1, -1, math.nan], (count, TILE))
        wide, narrow = compute(operation, *columns)
        with np.errstate(all="ignore"):
            np.testing.assert_allclose(wide, function(*columns), rtol=1e-14)
        np.testing.assert_array_equal(wide, narrow)


def test_exp_and_log_are_as_exact_as_the_c_library():
    random = np.random.default_rng(1)
    for _ in range(300):
        x = random.uniform(-1, 1, TILE) * 10 ** random.uniform(-6, 2.84, TILE)
        np.testing.assert_allclose(compute("exp", x)[0], list(map(math.exp, x)), rtol=1e-15)
        np.testing.assert_allclose(compute("log", np.exp(x))[0], list(map(math.log, np.exp(x))), rtol=1e-15)


def test_exp_and_log_are_exact_at_their_ends():
    assert compute("exp", [-math.inf, -1e9, 0, 1e9, math.inf])[0][:5].tolist() == [0, 0, 1, math.inf, math.inf]
    assert compute("log", [0, 1, math.inf])[0][:3].tolist() == [-math.inf, 0, math.inf]


class Counter(Record):
    total: int
    amounts: Floats


@entry
def count(counter):
    for amount in counter.amounts:
        counter.total += int(amount)


def test_a_record_is_shared_with_kernels_and_its_copy_is_not():
    counter = Counter(total=1, amounts=np.array([2.0]))
    twin = copy.deepcopy(counter)
    counter.grow(2, "amounts")
    counter.amounts[:] += 10
    count(counter)
    count(twin)
    assert (counter.total, twin.total) == (23, 3)


def test_a_record_refuses_an_array_that_a_kernel_would_misread():
    for wrong in (np.zeros(4, np.float32), np.zeros(4)[::2], np.zeros((2, 2))):
        with pytest.raises(TypeError, match="amounts"):
            Counter(total=0, amounts=wrong)
