import inspect

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize

import trimfit
from bench.workloads import CURVES, decay, sample

X, Y, _ = sample(np.random.default_rng(0), CURVES["decay"], 30)
SIGMA = np.linspace(1, 3, 30)
START = (50, 1, 5)


def slopes(x, a, k, c):
    return np.array([np.exp(-k * x), -a * x * np.exp(-k * x), np.ones_like(x)])


def test_the_signature_is_scipys():
    ours, theirs = (
        list(inspect.signature(f).parameters) for f in (trimfit.curve_fit, optimize.curve_fit)
    )
    assert [name for name in ours if name != "estimator"] == theirs


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"sigma": SIGMA},
        {"sigma": SIGMA, "absolute_sigma": True},
        {"sigma": np.diag(SIGMA**2)},
        {"bounds": (0, 200), "method": "trf", "jac": "3-point", "x_scale": "jac", "max_nfev": 5000},
        {"jac": slopes, "col_deriv": True, "maxfev": 5000, "ftol": 1e-12, "check_finite": False},
    ],
)
@pytest.mark.parametrize("model", [decay, lambda x, a, k, c: decay(x, a, float(k), c)])
def test_least_squares_equals_scipy(model, options):
    ours = trimfit.curve_fit(model, X, Y, START, estimator="ls", full_output=True, **options)
    theirs = optimize.curve_fit(model, X, Y, START, full_output=True, **options)
    assert_allclose(ours[0], theirs[0], rtol=1e-5)
    assert_allclose(ours[1], theirs[1], rtol=1e-3)
    assert_allclose(ours[2]["fvec"], theirs[2]["fvec"], atol=1e-3)
    assert ours[2]["nfev"] > 0 and isinstance(ours[3], str) and ours[4] in (1, 2, 3, 4)


def test_the_default_is_robust_and_needs_no_start():
    spoiled = np.where(np.arange(30) % 7 == 3, 200, Y)
    spoiled[5] = np.nan
    popt, pcov = trimfit.curve_fit(decay, X, spoiled, nan_policy="omit")
    good = spoiled < 200
    assert_allclose(popt, optimize.curve_fit(decay, X[good], Y[good], START)[0], rtol=1e-5)
    assert popt.flags.writeable and pcov.flags.writeable


def test_doubt_becomes_a_warning():
    with pytest.warns(optimize.OptimizeWarning, match="cannot determine a, b"):
        trimfit.curve_fit(lambda x, a, b, k, c: decay(x, a * b, k, c), X, Y)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sigma": np.eye(30) + 0.1}, "covariance matrix"),
        ({"loss": "cauchy"}, "estimator"),
        ({"method": "mm"}, "estimator"),
        ({"args": (1,)}, "unexpected keyword argument 'args'"),
    ],
)
def test_what_cannot_apply_is_refused(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        trimfit.curve_fit(decay, X, Y, **options)
