"""Streams that ruin ordinary filters, under default settings."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from trimfit import filters

TAPS = 16
PATHS = np.random.default_rng(0).standard_normal((2, TAPS)) / 4
NOISE = 0.01

TRIMMING = [filters.TAPA, filters.RLS]
AUTOMATIC = [*TRIMMING, filters.APA, filters.NLMS]


def noise(n, seed=1):
    return np.random.default_rng(seed).standard_normal(n)


def echo(x, path=0, level=NOISE):
    return np.convolve(x, PATHS[path])[: len(x)] + level * noise(len(x), seed=99)


def misalignment(weights, path=0):
    return 10 * np.log10(((weights - PATHS[path]) ** 2).sum(axis=-1))


def trained(kind, n=3000):
    made = kind(TAPS)
    made.run(noise(n), echo(noise(n)))
    return made


def samples_to_track(made, seed=5):
    x = noise(20_000, seed)
    reached = misalignment(made.run(x, echo(x, 1), history=10).history, 1) < -30
    assert reached.any()
    return 10 * reached.argmax()


def kernel_filter(**options):
    return filters.KTAPA(2, kernel=filters.Gaussian(0.5), **options)


def curve(x):
    return np.sin(2 * x) + 0.3 * np.append(0, x[:-1]) ** 2


def curve_error(made, offset=0.0, sign=1):
    x = noise(500, seed=7).clip(-2, 2)
    return np.mean((made.predict(x + offset) - sign * curve(x))[1:] ** 2)


@pytest.mark.parametrize("kind", AUTOMATIC)
@pytest.mark.parametrize("level", [1e-40, 1e-6, 1e6, 1e40])
def test_the_level_of_the_signals_does_not_matter(kind, level):
    x, scaled = noise(3000), kind(TAPS)
    scaled.run(level * x, level * echo(x))
    assert_allclose(scaled.weights, trained(kind).weights, atol=1e-9)


@pytest.mark.parametrize("level", [1e-6, 1e6])
def test_nor_does_it_to_a_kernel_filter_of_matching_width(level):
    x, plain = noise(600), kernel_filter(budget=100)
    scaled = filters.KTAPA(2, kernel=filters.Gaussian(0.5 / level**2), budget=100)
    expected = plain.run(x, curve(x)).output
    assert_allclose(scaled.run(level * x, level * curve(x)).output / level, expected, atol=1e-8)


@pytest.mark.parametrize("kind", AUTOMATIC)
@pytest.mark.parametrize("factor", [1e-4, 1e4])
def test_a_change_of_level_is_followed(kind, factor):
    made, x = trained(kind), noise(30_000, seed=2)
    made.run(factor * x, factor * echo(x, 1))
    assert misalignment(made.weights, 1) < -40


@pytest.mark.parametrize("kind", AUTOMATIC)
def test_it_converges_again_after_silence(kind):
    made = trained(kind)
    made.run(np.zeros(100_000), np.zeros(100_000))
    assert samples_to_track(made) <= 1.5 * samples_to_track(trained(kind))


def test_a_kernel_filter_learns_after_silence():
    made, x = kernel_filter(), noise(2000)
    made.run(np.zeros(100_000), np.zeros(100_000))
    assert len(made.centers) == 1
    made.run(x, curve(x) + NOISE * noise(2000, seed=2))
    assert curve_error(made) < 0.02


@pytest.mark.parametrize("kind", AUTOMATIC)
@pytest.mark.parametrize("length", [2000, 30_000])
def test_near_silence_leaves_the_weights_put(kind, length):
    x = np.concatenate([noise(3000), 1e-4 * noise(length, seed=2), noise(1000, seed=3)])
    history = kind(TAPS).run(x, echo(x), history=50).history
    assert misalignment(history[60:]).max() < -45


@pytest.mark.parametrize("kind", AUTOMATIC)
def test_a_stream_may_begin_with_noise_alone(kind):
    x = np.concatenate([1e-4 * noise(5000), noise(3000, seed=3)])
    made = kind(TAPS)
    made.run(x, echo(x))
    assert misalignment(made.weights) < -40


@pytest.mark.parametrize("kind", AUTOMATIC)
def test_a_muted_microphone_is_followed_both_ways(kind):
    made, x = trained(kind), noise(30_000, seed=2)
    made.run(x, np.zeros_like(x))
    assert np.abs(made.weights).max() < 1e-3
    assert samples_to_track(made) < 6000


@pytest.mark.parametrize("kind", TRIMMING)
@pytest.mark.parametrize("size", [30, 1e3, 1e6, 1e50])
@pytest.mark.parametrize("length", [1, 20])
def test_an_input_spike_does_no_harm(kind, size, length):
    x = noise(4000)
    d = echo(x)
    x[3000 : 3000 + length] = size
    made = kind(TAPS)
    assert misalignment(made.run(x, d, history=10).history[299:]).max() < -45
    assert samples_to_track(made) <= 1.5 * samples_to_track(trained(kind, 4000))


@pytest.mark.parametrize("kind", TRIMMING)
@pytest.mark.parametrize("signal", [0, 1])
@pytest.mark.parametrize("place", [0, 3, 10])
def test_a_spike_among_the_first_samples_is_overcome(kind, signal, place):
    x = noise(6000)
    stream = [x, echo(x)]
    stream[signal][place] = 1e6
    made = kind(TAPS)
    made.run(*stream)
    assert misalignment(made.weights) < -40


@pytest.mark.parametrize("kernel", [filters.Gaussian(0.5), filters.Polynomial(5, 0.1)])
@pytest.mark.parametrize("size", [1e6, 1e50])
def test_an_input_spike_does_no_harm_to_a_kernel_filter(kernel, size):
    x = noise(2000)
    d = curve(x) + NOISE * noise(2000, seed=2)
    clean, hit = (filters.KTAPA(2, kernel=kernel) for _ in range(2))
    clean.run(x, d)
    x[1000] = size
    hit.run(x, d)
    assert curve_error(hit) < 1.5 * curve_error(clean)


@pytest.mark.parametrize(
    ("trimmed", "plain"),
    [(filters.TAPA, filters.APA), (filters.RLS, lambda n: filters.RLS(n, keep=1))],
)
@pytest.mark.parametrize("floor", [0, 1e-3])
def test_pulses_are_learnt_from_as_well_as_with_no_trimming(trimmed, plain, floor):
    x = noise(12_000) * np.where(np.arange(12_000) % 200 >= 170, 1, floor)
    curves = [
        misalignment(kind(TAPS).run(x, echo(x), history=200).history) for kind in (trimmed, plain)
    ]
    assert curves[0].mean() < curves[1].mean() + 2
    assert curves[0][-1] < -45


@pytest.mark.parametrize("kind", AUTOMATIC)
@pytest.mark.parametrize("colour", [1, 10])
def test_a_target_of_pure_noise_is_left_alone(kind, colour):
    x = np.convolve(noise(20_000), np.ones(colour), "same")
    assert kind(TAPS).run(x, noise(20_000, seed=2)).output[10_000:].var() < 0.02


@pytest.mark.parametrize("change", [0.02, 0.2])
def test_a_small_change_is_followed(change):
    tapa, x = trained(filters.TAPA, 50_000), noise(2000, seed=2)
    tapa.run(x, echo(x) + change * echo(x, 1, level=0))
    assert misalignment(tapa.weights - change * PATHS[1]) < -48


def test_rls_tracks_a_tone_without_winding_up():
    x = np.sin(0.3 * np.arange(60_000))
    d = np.where(np.arange(60_000) < 59_000, echo(x), echo(x, 1))
    rls = filters.RLS(TAPS, forgetting=0.99)
    error = rls.run(x, d).error
    assert error[1000:59_000].std() < 1.2 * NOISE
    assert error[-200:].std() < 2 * NOISE
    assert samples_to_track(rls) < 1000


@pytest.mark.parametrize("kind", TRIMMING)
def test_complex_impulses_are_trimmed(kind):
    x = noise(3000) + 1j * noise(3000, seed=2)
    path = PATHS[0] + 1j * PATHS[1]
    d = np.convolve(x, path)[:3000] + NOISE * noise(3000, seed=3)
    d[20::20] += 50j
    made = kind(TAPS, dtype=complex)
    assert made.run(x, d).outliers[20::20].all()
    assert_allclose(made.weights, path, atol=2e-3)


def test_several_inputs_have_a_column_each():
    x = np.column_stack([noise(4000), noise(4000, seed=2)])
    tapa = filters.TAPA(TAPS, 2)
    tapa.run(x, echo(x[:, 0]) + echo(x[:, 1], 1))
    assert_allclose(tapa.weights, PATHS.T, atol=3e-3)


@pytest.mark.parametrize("kind", TRIMMING)
def test_impulses_stand_out_from_an_exact_fit(kind):
    x = np.random.default_rng(0).integers(-9, 10, 1000)
    d = 2.0 * x
    d[50::50] += 100
    made = kind(1, weights=[2])
    assert_array_equal(np.flatnonzero(made.run(x, d).outliers), np.arange(50, 1000, 50))
    assert_allclose(made.weights, [2])


def test_ten_million_samples_bring_no_drift():
    tapa, x = filters.TAPA(TAPS), noise(500_000)
    d = echo(x)
    levels = [misalignment(tapa.run(x, d, history=5000).history).mean() for _ in range(20)]
    assert max(levels[1:]) < levels[0] < -70
    assert_allclose(
        tapa.predict(x[:100]), tapa.run(x[:100], d[:100], adapt=False).output, atol=1e-12
    )
    assert samples_to_track(tapa) <= 2 * samples_to_track(trained(filters.TAPA))


def test_a_kernel_filter_learns_where_inputs_are_rare():
    x = noise(12_000)
    run = kernel_filter().run(x, curve(x) + 0.05 * noise(12_000, seed=2))
    assert run.outliers[8000:].mean() < 0.02


@pytest.mark.parametrize(("offset", "sign"), [(0, 1), (0, -1), (20, 1)])
def test_a_full_kernel_filter_still_learns(offset, sign):
    made, x = kernel_filter(budget=150), noise(10_000)
    d = curve(x) + NOISE * noise(10_000, seed=2)
    made.run(x, d)
    assert len(made.centers) == 150
    made.run(x + offset, sign * d)
    assert len(made.centers) == 150
    assert curve_error(made, offset, sign) < 0.02


@pytest.mark.parametrize(
    "make",
    [
        lambda: filters.TAPA(TAPS),
        lambda: filters.TAPA(TAPS, step=0.5, leakage=0.5),
        lambda: filters.LMS(TAPS, step=0.02, leakage=1),
        lambda: filters.RLS(TAPS, forgetting=0.9),
        lambda: kernel_filter(step=0.5, leakage=0.5, budget=50),
    ],
)
@pytest.mark.parametrize("input_fades", [False, True])
def test_fading_signals_leave_no_subnormal_numbers(make, input_fades):
    made, x = make(), noise(40_000)
    fade = np.exp(-np.arange(40_000).clip(max=7440) / 10)  # down to the least subnormal
    x = x * fade if input_fades else x
    for start in range(0, 40_000, 2000):
        made.run(x[start:][:2000], (fade * noise(40_000, seed=2))[start:][:2000])
        values = np.abs(np.concatenate(list(made.state()["arrays"].values())))
        assert values[values > 0].min() >= np.finfo(float).tiny


@pytest.mark.parametrize(
    "make",
    [
        lambda step: filters.LMS(TAPS, step=step),
        lambda step: filters.TAPA(TAPS, window=10, keep=8, step=step, normalized=False),
        lambda step: filters.KLMS(2, kernel=filters.Polynomial(2), step=step),
    ],
)
@pytest.mark.parametrize("step", [0.3, 1e100])
def test_divergence_names_the_sample_and_a_safe_step(make, step):
    made, x = make(step), noise(3000)
    with pytest.raises(filters.DivergenceError, match=r"at sample \d+ .* step=") as caught:
        made.run(x, echo(x))
    assert made.samples == caught.value.sample + 1
    assert np.isfinite(made.predict(x)).all()
    seen = x[: made.samples]
    assert np.abs(make(caught.value.safe_step).run(seen, echo(seen)).output).max() < 10
