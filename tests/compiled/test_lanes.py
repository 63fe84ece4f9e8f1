import copy
import inspect
import itertools
import math

import numpy as np
import pytest
from scipy import stats

from beliefd.compiled.kernel import entry
from beliefd.compiled.lanes import TILE
from beliefd.compiled.record import Counter, Floats, Record
from beliefd.compiled.sheet import one_lane, tile
from beliefd.inference.layout import Layout, Program
from beliefd.inference.program import run
from beliefd.model.terms import OPERATIONS, Name, apply, evaluate, walk
from beliefd.monitor import pages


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
        {"where": 3, "erfc": 1, "lgamma": 1}.get(operation)
        or getattr(function, "nin", 0)
        or len(inspect.signature(function).parameters)
    )
    random = np.random.default_rng(0)
    for _ in range(20):
        columns = random.choice([*random.normal(0, 2, 8), 0, 1, -1, math.nan], (count, TILE))
        if operation == "poisson_quantile":  # at a share of 1, rounding decides
            columns[1] = np.minimum(columns[1], 0.999)
        wide, narrow = compute(operation, *columns)
        with np.errstate(all="ignore"):
            np.testing.assert_allclose(wide, function(*columns), rtol=1e-14, atol=1e-14 * (operation == "lgamma"))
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


@pytest.mark.parametrize(
    ("operation", "lowest", "highest"), [("sin", -9, 12), ("cos", -9, 12), ("tanh", -20, 3), ("log1p", -20, 0)]
)
def test_a_function_is_as_exact_as_the_c_library_whatever_the_other_lanes_hold(operation, lowest, highest):
    random = np.random.default_rng(2)
    for _ in range(300):
        x = random.uniform(-1, 1, TILE) * 10 ** random.uniform(lowest, highest, TILE)
        wide, narrow = compute(operation, x)
        np.testing.assert_allclose(wide, list(map(getattr(math, operation), x)), rtol=1e-15)
        np.testing.assert_array_equal(wide, narrow)


@pytest.mark.parametrize("operation", ["sin", "cos"])
def test_a_wave_keeps_its_digits_near_its_zeros(operation):
    x = np.random.default_rng(3).integers(0, 600_000, TILE) * (math.pi / 2)
    np.testing.assert_allclose(compute(operation, x)[0], list(map(getattr(math, operation), x)), rtol=1e-15)


def test_a_power_keeps_its_digits_however_large_it_is():
    random = np.random.default_rng(4)
    for _ in range(300):
        x = np.exp(random.uniform(-1, 1, TILE) * 10 ** random.uniform(-4, 2.8, TILE))
        y = random.uniform(-705, 705, TILE) / np.log(x)
        np.testing.assert_allclose(compute("power", x, y)[0], list(map(math.pow, x, y)), rtol=1e-14)


ENDS = [sign * x for x in (0.0, 5e-324, 0.5, 1.0, 2.0, 3.0, 1e300, math.inf) for sign in (1, -1)] + [math.nan]


@pytest.mark.parametrize("operation", ["power", "sin", "cos", "tanh", "log1p", "floor"])
def test_the_ends_are_those_of_the_c_library(operation):
    function = OPERATIONS[operation]
    for others in itertools.product(ENDS, repeat=function.nin - 1):
        with np.errstate(all="ignore"):
            expected = function(ENDS, *(np.full(len(ENDS), other) for other in others))
        for found in compute(operation, ENDS, *others):
            np.testing.assert_allclose(found[: len(ENDS)], expected, rtol=1e-15)


@pytest.mark.parametrize("exponent", [-8, -1, 0.5, 2, 3, 7, 8])
def test_a_simple_power_needs_no_logarithm(exponent):
    term = apply("power", Name("x"), exponent)
    assert "power" not in [getattr(part, "operation", None) for part in walk([term])]
    assert evaluate(term, {Name("x"): 1.7}) == pytest.approx(1.7**exponent, rel=1e-15)


def test_uniform_is_splitmix64_in_kernels_and_in_numpy():
    assert apply("uniform", 0.0, 0.0) == ((0xE220A8397B1DCDAF >> 12) + 0.5) * 2.0**-52
    random = np.random.default_rng(5)
    keys, counters = random.normal(size=TILE), [2.0**53, *random.integers(0, 2**53, TILE - 1)]
    for found in compute("uniform", keys, counters):
        np.testing.assert_array_equal(found, OPERATIONS["uniform"](keys, counters))


def test_chained_keys_give_independent_numbers():
    uniform = OPERATIONS["uniform"]
    grid = uniform(uniform(1.0, np.arange(300))[:, None], np.arange(300))
    for a, b in ((grid[::2], grid[1::2]), (grid[:, ::2], grid[:, 1::2])):
        assert stats.chisquare(np.histogram2d(a.ravel(), b.ravel(), 10)[0].ravel()).pvalue > 0.001


@pytest.mark.parametrize("rate", [0.001, 1, 30, 600])
def test_the_poisson_quantile_is_exact(rate):
    shares = np.random.default_rng(6).random(TILE)
    np.testing.assert_array_equal(compute("poisson_quantile", rate, shares)[0], stats.poisson.ppf(shares, rate))
    assert compute("poisson_quantile", rate, 1.0)[0][0] < rate + 10 * math.sqrt(rate) + 20


class Counter(Record):
    total: Counter
    amounts: Floats


@entry
def count(counter):
    for amount in counter.amounts:
        counter.total += int(amount)


def test_a_record_is_shared_with_kernels_and_its_copy_is_not():
    counter = Counter(total=1, amounts=np.array([2.0]))
    twin = copy.deepcopy(counter)
    pages.grow(counter, 2, "amounts")
    counter.amounts[:] += 10
    count(counter)
    count(twin)
    assert (counter.total, twin.total) == (23, 3)


def test_a_record_refuses_an_array_that_a_kernel_would_misread():
    for wrong in (np.zeros(4, np.float32), np.zeros(4)[::2], np.zeros((2, 2))):
        with pytest.raises(TypeError, match="amounts"):
            Counter(total=0, amounts=wrong)
