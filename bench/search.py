"""How often the search finds the global minimum: python -m bench.search

The yardstick for curves is a long run of SciPy's differential evolution. For the classic tables
it is the best known objective.
"""

import argparse
import json
import warnings

import numpy as np
from scipy.optimize import differential_evolution

import trimfit
from bench import datasets, workloads
from bench.workloads import CURVES, Curve

MODELS = ("sigmoid", "two exponentials", "peak", "sine")
METHODS = ("s", "tau", "lts", "lmeds")


def bisquare(u: np.ndarray, c: float) -> np.ndarray:
    """ρ / ρ(∞)"""
    rest = 1 - np.minimum((u / c) ** 2, 1)
    return 1 - rest * rest * rest


def _m_scales(residuals: np.ndarray, c: float, ddof: int) -> np.ndarray:
    """Of each row, by Newton's method in log s."""
    squares = (residuals / c) ** 2
    variance = np.median(squares, axis=1, keepdims=True) * (c / 0.6745) ** 2 + 1e-300
    for _ in range(50):
        z = np.minimum(squares / variance, 1)
        weight = (1 - z) ** 2
        excess = (residuals.shape[1] + ddof) / 2 - (weight * (1 - z)).sum(axis=1, keepdims=True)
        step = (excess / (3 * (weight * z).sum(axis=1, keepdims=True) + 1e-300)).clip(-1, 1)
        variance *= np.exp(step)
        if np.abs(step).max() < 1e-3:
            break
    return np.sqrt(variance)


def objective(method: str, model, x: np.ndarray, y: np.ndarray, params: np.ndarray) -> np.ndarray:
    """A criterion in NumPy, for parameters of shape (p, population)."""
    n, p = len(y), len(params)
    residuals = y - model(x, *params.reshape(p, -1, 1))
    if method in ("lts", "lmeds"):
        h = (n + p + 1) // 2 if method == "lts" else (n + 1) // 2
        squares = np.partition(residuals**2, h - 1, axis=1)
        return squares[:, :h].sum(axis=1) if method == "lts" else squares[:, h - 1]
    scale = _m_scales(residuals, 1.54764 if method == "s" else 1.56, p)
    if method == "s":
        return scale[:, 0]
    return scale[:, 0] * np.sqrt(bisquare(residuals / scale, 6.08).mean(axis=1) * 6.08**2 / 6)


def evolve(method: str, model, x, y, bounds, **options) -> float:
    """The minimum that SciPy's vectorised differential evolution finds."""
    return differential_evolution(
        lambda params: objective(method, model, x, y, params),
        np.transpose(bounds),
        **{"tol": 1e-6, "polish": False, "seed": 0, **options},
        vectorized=True,
        updating="deferred",
    ).fun


def long_evolution(method: str, curve: Curve, x, y) -> float:
    options = {"popsize": 40, "strategy": "rand1bin", "recombination": 0.9, "tol": 1e-4}
    return evolve(method, curve.model, x, y, curve.bounds, maxiter=2000, **options)


def curves(data_sets: int) -> None:
    print(f"Share within 1% of the best, n = 66, 30% outliers, {data_sets} data sets")
    print(f"{'':26}{'trimfit':>9}{'search=de':>11}{'SciPy, default effort':>23}")
    for name in MODELS:
        curve, rng = CURVES[name], np.random.default_rng(21)
        data = [workloads.sample(rng, curve, 66, 0.3)[:2] for _ in range(data_sets)]
        for method in METHODS:
            hits = []
            for x, y in data:
                found = [
                    trimfit.fit(
                        curve.model, x, y, bounds=curve.bounds, method=method, search=s
                    ).objective
                    for s in ("auto", "de")
                ] + [evolve(method, curve.model, x, y, curve.bounds)]
                hits.append(np.array(found) <= 1.01 * long_evolution(method, curve, x, y))
            ours, de, scipy = np.mean(hits, axis=0)
            print(f"{name + ', ' + method:26}{ours:9.1%}{de:11.1%}{scipy:23.1%}", flush=True)


def table_hits(name: str, method: str, seeds: int) -> int:
    """How many seeds reach the best known objective of a classic table."""
    known = json.loads((datasets.DATA / "tables" / "reference.json").read_text())[name][method]
    table = datasets.table(name)
    fits = [
        trimfit.fit_linear(table[:, :-1], table[:, -1], method=method, rng=s) for s in range(seeds)
    ]
    return sum(
        fit.objective <= known.get("objective", known.get("scale")) * (1 + 1e-6) for fit in fits
    )


def tables(seeds: int = 1000) -> None:
    print(f"\nSeeds of {seeds} that reach the best known objective")
    for name in ("starsCYG", "hbk", "wood", "telef", "stackloss"):
        print(
            f"{name:12}", *(f"{m} {table_hits(name, m, seeds):5}  " for m in ("lts", "lmeds", "s"))
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-sets", type=int, default=50)
    with warnings.catch_warnings(action="ignore"):
        curves(parser.parse_args().data_sets)
    tables()
