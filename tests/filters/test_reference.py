"""The C engines against independent answers: the plain reference, padasip and scikit-learn."""

from dataclasses import astuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from trimfit import filters, stats
from trimfit.reference import filters as reference

pytestmark = pytest.mark.isa

KERNELS = [filters.Gaussian(0.7), filters.Laplacian(0.5), filters.Polynomial(3, 0.1, 0.5)]
PAPER = {"normalized": False}
TEXTBOOK = {"normalized": True, "step": 0.3, "regularization": 0.1}


def plain(kernel):
    return getattr(reference, type(kernel).__name__)(*astuple(kernel))


def stream(n, inputs=1, dtype=float, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((n, inputs))
    if dtype is complex:
        x = (x + 1j * rng.standard_normal((n, inputs))) / 2
    return x, np.tanh(x.sum(axis=1)) + 0.5 * np.roll(x[:, 0], 1) + 0.1 * rng.standard_t(1.5, n)


def assert_same(name, x, d, *shape, **options):
    ours = getattr(filters, name)(*shape, **options)
    if "kernel" in options:
        options["kernel"] = plain(options["kernel"])
    theirs = getattr(reference, name)(*shape, **options)
    found, expected = ours.run(x, d), theirs.run(x, d)
    assert_allclose(found.output, expected.output, rtol=0, atol=1e-9)
    assert_allclose(found.error, expected.error, rtol=0, atol=1e-9)
    assert_array_equal(found.outliers, expected.outliers)
    for member in ["centers", "coefficients"] if "kernel" in options else ["weights"]:
        assert_allclose(getattr(ours, member), getattr(theirs, member), rtol=0, atol=1e-9)
    for fresh in (False, True):
        assert_allclose(
            ours.predict(x[:20], fresh=fresh), theirs.predict(x[:20], fresh=fresh), atol=1e-9
        )


@pytest.mark.parametrize(
    ("name", "taps", "options"),
    [
        ("TAPA", 8, {"window": 10, "keep": 8, "step": 0.01, **PAPER}),
        ("TAPA", 77, {"window": 10, "keep": 3, "step": 0.002, "leakage": 0.1, **PAPER}),
        ("TAPA", 40, {"window": 4, "keep": 3, **TEXTBOOK}),
        ("APA", 33, {"window": 17, "step": 0.001, **PAPER}),
        ("NLMS", 64, {"step": 0.5, "regularization": 1e-3}),
        ("LMS", 5, {"step": 0.02, "leakage": 0.01}),
        ("MCC", 8, {"step": 0.05, "width": 1.5}),
    ],
)
def test_linear_filters_over_5000_samples(name, taps, options):
    assert_same(name, *stream(5000), taps, **options)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("KTAPA", {"window": 3, "keep": 2, "leakage": 0.01, **PAPER}),
        ("QKTAPA", {"window": 10, "keep": 8, "quantize": 0.3, "leakage": 0.01, **PAPER}),
        ("KLMS", {"quantize": 0.1}),
    ],
)
def test_kernel_filters_over_5000_samples(name, options):
    assert_same(name, *stream(5000), 2, kernel=KERNELS[0], step=0.05, **options)


@st.composite
def windows(draw):
    window = draw(st.integers(1, 19))
    form = draw(st.sampled_from([TEXTBOOK, {"step": 0.1 / window, **PAPER}]))
    leakage = draw(st.sampled_from([0.0, 0.2]))
    return {"window": window, "keep": draw(st.integers(1, window)), "leakage": leakage, **form}


@given(st.integers(1, 40), st.integers(1, 3), st.sampled_from([float, complex]), windows())
def test_any_linear_shape(taps, inputs, dtype, options):
    options = options | {"step": options["step"] / (1 if options["normalized"] else taps)}
    weights = np.random.default_rng(1).standard_normal((taps, inputs))
    x, d = stream(100, inputs, dtype)
    assert_same("TAPA", x, d, taps, inputs, dtype=dtype, weights=weights, **options)


@given(st.integers(1, 4), st.integers(1, 2), st.sampled_from(KERNELS), st.booleans(), windows())
def test_any_kernel_shape(taps, inputs, kernel, quantized, options):
    x, d = stream(70, inputs)
    assert_same("KTAPA", x, d, taps, inputs, kernel=kernel, quantize=0.6 * quantized, **options)


def test_the_older_of_equal_errors_is_trimmed_first():
    # Each row has a weight of its own, so errors stay tied until their row is used.
    assert_same("TAPA", np.eye(12), np.ones(12), 1, 12, window=5, keep=3, step=0.5, **PAPER)
    assert_same("TAPA", np.eye(12), np.ones(12), 1, 12, window=9, keep=1, step=0.5, **PAPER)


def test_tapa_that_keeps_its_whole_window_is_apa():
    x, d = stream(1000)
    options = {"window": 10, "step": 0.01, **PAPER}
    trimmed = filters.TAPA(8, keep=10, **options).run(x, d)
    assert_array_equal(trimmed.error, filters.APA(8, **options).run(x, d).error)


def test_sliding_sums_recover_from_a_huge_sample():
    x, d = stream(600)
    x[200] = 1e12
    ours, mask = filters.APA(16, window=10, **TEXTBOOK), np.abs(np.arange(600) - 215) > 15
    ours.run(x[:300], d[:300], adapt=mask[:300])
    # Rows that are not learnt from drop out of the window, which can then be filled afresh.
    ours.run(x[300:320], d[300:320], adapt=False)
    theirs = reference.APA(16, window=10, weights=ours.weights, **TEXTBOOK)
    theirs.rows[0] = x[319:303:-1, 0]
    assert_allclose(ours.run(x[320:], d[320:]).error, theirs.run(x[320:], d[320:]).error, atol=1e-9)


@pytest.mark.parametrize(
    ("ours", "name", "options"),
    [
        (filters.NLMS(1, 9, step=0.4, regularization=0.01), "NLMS", {"mu": 0.4, "eps": 0.01}),
        (
            filters.APA(1, 9, step=0.4, regularization=0.01),
            "AP",
            {"mu": 0.4, "order": 4, "ifc": 0.01},
        ),
        (
            filters.RLS(1, 9, forgetting=0.98, regularization=0.1, keep=1),
            "RLS",
            {"mu": 0.98, "eps": 0.1},
        ),
    ],
)
def test_classical_forms_equal_padasip(ours, name, options):
    padasip = pytest.importorskip("padasip")
    x, d = stream(500, 9)
    theirs = getattr(padasip.filters, f"Filter{name}")(9, w="zeros", **options)
    assert_allclose(ours.run(x, d).error, theirs.run(d, x)[1], rtol=0, atol=1e-9)
    assert_allclose(ours.weights, theirs.w, rtol=0, atol=1e-9)


@pytest.mark.parametrize("dtype", [float, complex])
@pytest.mark.parametrize("inputs", [1, 7, 45])
def test_rls_solves_weighted_least_squares(inputs, dtype):
    x, d = stream(400, inputs, dtype)
    rls = filters.RLS(1, inputs, forgetting=0.99, regularization=2.0, keep=1, dtype=dtype)
    rls.run(x, d)
    weighted = x.conj().T * 0.99 ** np.arange(400)[::-1]
    expected = np.linalg.solve(weighted @ x + 2.0 * 0.99**400 * np.eye(inputs), weighted @ d)
    assert_allclose(rls.weights, expected, rtol=0, atol=1e-9)


@given(st.integers(0, 12), st.integers(0, 70))
def test_window_errors(n, size):
    rng = np.random.default_rng(size)
    arguments = rng.standard_normal((n, size)), rng.standard_normal(n), rng.standard_normal(size)
    assert_allclose(
        stats.window_errors(*arguments), reference.window_errors(*arguments), atol=1e-12
    )


@given(st.sampled_from(KERNELS), st.integers(0, 70), st.integers(1, 9))
def test_kernel_expansion(kernel, size, dimension):
    rng = np.random.default_rng(size)
    centers, x = rng.standard_normal((size, dimension)), rng.standard_normal((5, dimension))
    arguments = centers, rng.standard_normal(size), x
    expected = reference.kernel_expansion(plain(kernel), *arguments)
    assert_allclose(stats.kernel_expansion(kernel, *arguments), expected, atol=1e-12)


@pytest.mark.parametrize(
    ("kernel", "metric"), list(zip(KERNELS, ["rbf", "laplacian", "poly"], strict=True))
)
def test_kernels_are_those_of_scikit_learn(kernel, metric):
    pairwise = pytest.importorskip("sklearn.metrics.pairwise")
    centers, coefficients = stream(50, 3)
    x = stream(9, 3, seed=1)[0]
    expected = pairwise.pairwise_kernels(x, centers, metric, **vars(kernel)) @ coefficients
    assert_allclose(stats.kernel_expansion(kernel, centers, coefficients, x), expected, atol=1e-12)
