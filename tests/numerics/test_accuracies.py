"""Each accuracy admits what it says, and rejects what lies just past that."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from liteconform.numerics.accuracies import HALF, accumulated, approximated, dynamic_range, exact, replayed, rounded
from liteconform.numerics.quantisation import Quantisation

STEPS = Quantisation.of(0.5, 10)


def legal_steps(estimate, dtype="int8"):
    every = np.arange(np.iinfo(dtype).min, np.iinfo(dtype).max + 1)
    return every[estimate.interval(dtype, STEPS).holds(every)].tolist()


def admits(estimate, value, **options):
    return bool(estimate.interval("float32", **options).holds(np.float32(value)).all())


@pytest.mark.parametrize(
    ("estimate", "steps"),
    [
        (exact(1.5), [13]),
        (exact(1.6), [13, 14]),
        (rounded(np.float64(1.6)), [13, 14]),
        (rounded(np.float64(1.6), steps=1), [12, 13, 14, 15]),
        (rounded(np.float64(1000)), [127]),
        (rounded(np.float64(-1000)), [-128]),
        (rounded(np.float64(-0.2), steps=3).clamped(0, 6), [10, 11, 12, 13]),
        (rounded(np.float64(-9)).clamped(0, 6), [10]),
        (rounded(np.float64(9)).clamped(0, 6.2), [22, 23]),
    ],
)
def test_a_quantised_result_is_a_neighbouring_step_after_the_clamp(estimate, steps):
    assert legal_steps(estimate) == steps


def test_exact_admits_that_value_alone():
    assert [admits(exact(1.0), x) for x in (1, np.nextafter(np.float32(1), 2), np.nan)] == [True, False, False]
    assert [admits(exact(np.nan), x) for x in (np.nan, 0)] == [True, False]
    assert [admits(rounded(np.float64(np.inf)), x) for x in (np.inf, 3e38)] == [True, False]
    assert exact(np.int64(2**60)).interval("int64").holds(np.int64([2**60, 2**60 + 1])).tolist() == [True, False]


@given(st.integers(0, 1000), st.sampled_from([2, 9, 300, 5000]))
def test_accumulated_admits_a_sum_in_any_order_but_not_a_lost_term(seed, count):
    terms = (np.random.RandomState(seed).uniform(1, 2, count) * (-1) ** (np.arange(count) * seed)).astype(np.float32)
    estimate = accumulated(terms.sum(dtype=float), np.abs(terms).sum(dtype=float), count, varied=True)
    assert all(admits(estimate, total) for total in (terms.sum(), terms.cumsum()[-1], np.sort(terms).cumsum()[-1]))
    assert not admits(estimate, terms[1:].sum())


def test_half_precision_gets_its_own_unit():
    estimate = accumulated(np.float64(1), np.float64(1))
    assert [admits(estimate, 1.001), admits(estimate, 1.001, unit=HALF), admits(estimate, 1.01, unit=HALF)] == [
        False,
        True,
        False,
    ]


def test_approximated_has_an_absolute_and_a_relative_error():
    assert [admits(approximated(np.float64(100), 0.1, 0.01), x) for x in (101.09, 101.11, 98.89)] == [
        True,
        False,
        False,
    ]


def test_dynamic_range_allows_what_rounding_the_input_can_do():
    x, weights = np.array([127, 0.49, -0.51]), np.array([1, 2, -4.0])
    estimate = dynamic_range(exact(x @ weights), x, np.abs(weights).sum())
    assert [admits(estimate, np.rint(x) @ weights), admits(estimate, x @ weights + 3.6)] == [True, False]


def test_slots_past_the_count_may_hold_anything():
    interval = replayed(exact(np.array([3.0, 2, 1])), 2).interval("float32")
    assert interval.holds(np.float32([3, 9, np.nan])).tolist() == [True, False, True]
    assert interval.value.tolist() == [3, 2, 0]


@given(st.integers(-128, 127), st.floats(-80, 80))
def test_the_share_that_is_used_is_over_one_just_where_a_value_is_not_legal(stored, real):
    interval, actual = rounded(np.array([real])).interval("int8", STEPS), np.int8([stored])
    assert (interval.used(actual) > 1) == (not interval.holds(actual).all())


@pytest.mark.parametrize(("rounding", "bias"), [(np.rint, None), (np.floor, -0.5), (np.trunc, -0.5), (np.ceil, 0.5)])
def test_rounding_all_to_one_side_is_legal_and_has_a_mean(rounding, bias):
    interval = rounded(np.random.RandomState(0).uniform(-50, 50, 500)).interval("int8", STEPS)
    actual = rounding(interval.unrounded)
    assert interval.holds(actual).all()
    assert interval.bias(actual) == (bias and pytest.approx(bias, abs=0.05))


def test_quantisation_for_each_channel_runs_along_its_axis():
    steps = Quantisation((0.5, 2), (0, 1), axis=1)
    assert steps.real(np.int8([[2, 2], [4, 4]])).tolist() == [[1, 2], [2, 6]]
    assert steps.quantise(np.array([[1, 2], [200, 6]]), "int8").tolist() == [[2, 2], [127, 4]]


@pytest.mark.parametrize("count", [100, 6400, 100_000])
def test_accumulated_admits_equal_terms_added_one_by_one(count):
    for term in np.float32([0.1, 6.9287, 1 / 3]):
        total = np.float64(term) * count
        assert accumulated(total, total, count).interval("float32").holds(np.full(count, term).cumsum()[-1])


def test_in_steps_an_infinity_saturates_and_nan_may_be_anything():
    legal = rounded(np.array([np.inf, -np.inf, np.nan, 1.0])).interval("int8", Quantisation.of(0.5, 3))
    assert (legal.low.tolist(), legal.high.tolist()) == ([127, -128, -128, 4], [127, -128, 127, 6])
    assert legal.holds(legal.value).all()
    assert legal.used(np.int8([127, -128, 77, 5])) <= 1 < legal.used(np.int8([126, -128, 77, 5]))
