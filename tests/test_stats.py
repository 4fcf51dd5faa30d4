import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.stats import norm

from trimfit import stats
from trimfit.reference import stats as reference

pytestmark = pytest.mark.isa

LOSSES = [(stats.Bisquare, reference.Bisquare), (stats.Hampel, reference.Hampel)]
sizes = st.floats(1e-100, 1e100)
samples = st.lists(
    st.one_of(sizes, sizes.map(np.negative), st.integers(-3, 3)), min_size=1, max_size=70
)


def gaussian_mean(function):
    u = np.linspace(-10, 10, 400_001)
    return (function(u) * norm.pdf(u)).sum() * (u[1] - u[0])


@pytest.mark.parametrize("kind", [stats.Bisquare, stats.Hampel])
def test_constants_give_half_breakdown_and_95_percent_efficiency(kind):
    narrow, wide = kind(kind.HALF_BREAKDOWN), kind()
    assert gaussian_mean(narrow.rho) / narrow.rho(np.inf) == pytest.approx(0.5, abs=1e-5)
    efficiency = gaussian_mean(lambda u: u * wide.psi(u)) ** 2 / gaussian_mean(
        lambda u: wide.psi(u) ** 2
    )
    assert efficiency == pytest.approx(0.95, abs=1e-4)


def test_constants_of_tau():
    narrow, wide = stats.Bisquare(1.56), stats.Bisquare(6.08)
    assert gaussian_mean(narrow.rho) / narrow.rho(np.inf) == pytest.approx(0.5, abs=0.005)
    share = gaussian_mean(lambda u: 2 * wide.rho(u) - u * wide.psi(u)) / gaussian_mean(
        lambda u: u * narrow.psi(u)
    )

    def psi(u):
        return share * narrow.psi(u) + wide.psi(u)

    efficiency = gaussian_mean(lambda u: u * psi(u)) ** 2 / gaussian_mean(lambda u: psi(u) ** 2)
    assert efficiency == pytest.approx(0.95, abs=0.002)


@pytest.mark.parametrize(("ours", "plain"), LOSSES)
@pytest.mark.parametrize("c", [0.3, 1, 4.7])
def test_losses_equal_the_reference_and_their_own_differences(ours, plain, c):
    loss, u, step = ours(c), np.linspace(-40.0123, 40, 1001), 1e-6
    for name in ("rho", "psi", "weight"):
        assert_allclose(getattr(loss, name)(u), getattr(plain(c), name)(u), atol=1e-12)
    assert_allclose((loss.rho(u + step) - loss.rho(u - step)) / (2 * step), loss.psi(u), atol=1e-6)
    assert_allclose(
        (loss.psi(u + step) - loss.psi(u - step)) / (2 * step), loss.psi_prime(u), atol=1e-6
    )
    assert np.isnan(loss.rho(np.nan)) and loss.psi(np.inf) == 0 and loss.weight(0) == 1


@given(samples, st.data())
def test_trimmed_sum_equals_the_reference(values, data):
    keep = data.draw(st.integers(1, len(values)))
    slack = 1e-13 * np.abs(np.sort(values)[:keep]).sum()
    assert stats.trimmed_sum(values, keep) == pytest.approx(
        reference.trimmed_sum(values, keep), abs=slack
    )


@pytest.mark.parametrize("n", [600, 4096, 100_003])
def test_trimmed_sum_on_orders_that_defeat_simple_pivots(n):
    rising = np.arange(n, dtype=float)
    orders = (
        rising,
        rising[::-1],
        np.minimum(rising, n - rising),
        rising % 2,
        rising % 32,
        rising % (n // 16),
    )
    for values in orders:
        for keep in (1, n // 7, n // 2, n):
            assert stats.trimmed_sum(values, keep) == reference.trimmed_sum(values, keep)


@pytest.mark.parametrize(("ours", "plain"), LOSSES)
@given(residuals=samples)
def test_m_scale_solves_its_equation(ours, plain, residuals):
    c = ours.HALF_BREAKDOWN
    scale = stats.m_scale(residuals, ours(c))
    if np.count_nonzero(residuals) <= len(residuals) / 2:
        assert scale == 0
    else:
        mean = plain(c).rho(np.divide(residuals, scale)).mean()
        assert mean / plain(c).rho(np.inf) == pytest.approx(0.5, abs=1e-9)


@pytest.mark.parametrize("n", [7, 66, 1001])
def test_scales_equal_the_reference(n):
    residuals = np.random.default_rng(n).standard_cauchy(n)
    assert stats.m_scale(residuals, ddof=2) == pytest.approx(
        reference.m_scale(residuals, ddof=2), rel=1e-12
    )
    assert stats.tau_scale(residuals) == pytest.approx(reference.tau_scale(residuals), rel=1e-12)


def test_input_as_users_have_it():
    values = np.array([3, -1, 4, 1, -5, 9, 2], np.int16)
    hidden = np.ma.masked_equal([*values, -999], -999)
    for form in (values.tolist(), values.astype(">f4"), np.repeat(values, 2)[::2], hidden):
        assert stats.m_scale(form) == stats.m_scale(values.astype(float))
        assert stats.trimmed_sum(form, 3) == -5


@pytest.mark.parametrize("n", [3, 40, 700, 9000])
def test_nan_is_named_wherever_it_is(n):
    for place in (0, n // 2, n // 6, n - 1):
        values = np.random.default_rng(0).random(n)
        values[place] = np.nan
        for keep in (1, n // 2, n):
            with pytest.raises(ValueError, match=rf"values\[{place}\] is NaN"):
                stats.trimmed_sum(values, keep)
        with pytest.raises(ValueError, match=rf"residuals\[{place}\] is NaN"):
            stats.m_scale(values)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: stats.trimmed_sum([1, 2], 3), "keep must be from 1 to 2"),
        (lambda: stats.trimmed_sum([], 1), "not empty"),
        (lambda: stats.m_scale([[1, 2]]), "1-D"),
        (lambda: stats.m_scale([1, np.nan]), "NaN"),
        (lambda: stats.m_scale(["a"]), "numbers"),
        (lambda: stats.Bisquare(0), "positive"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()
