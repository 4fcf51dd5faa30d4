"""The x at which a curve reaches a given y, and at which the edges of its band do."""

import warnings
from collections.abc import Callable

import numpy as np

from trimfit._arrays import Floats

GRID = 400
REFINEMENTS = 120

Edges = Callable[[Floats], Floats]  # from x to three rows: the curve, and its band's low and high


def fine_grid(x: Floats) -> Floats:
    """Points across the range of x, close together on both a linear and a log scale."""
    x = x[np.isfinite(x)]
    low, high = x.min(), x.max()
    pieces = [np.linspace(low, high, GRID), np.quantile(x, np.linspace(0, 1, GRID))]
    if low >= 0 and high > 0:
        pieces.append(np.geomspace(low or x[x > 0].min() / 1000, high, GRID))
    return np.unique(np.concatenate(pieces).clip(low, high))


def invert(edges: Edges, grid: Floats, y: Floats) -> Floats:
    """Three rows like `y`: x, and the ends of the stretch around it where the band holds y."""
    on_grid = edges(grid)
    brackets = np.zeros((3, len(y)), int)  # the grid cell that holds each answer
    rows = np.zeros((3, len(y)), int)  # and the row of `edges` that crosses y there
    answers = np.full((3, len(y)), np.nan)
    found = np.zeros((3, len(y)), bool)

    for i, level in enumerate(y):
        gap = on_grid[0] - level
        cells = np.flatnonzero((gap[:-1] * gap[1:] < 0) | (gap[:-1] == 0))
        cells = np.append(cells, len(grid) - 2) if gap[-1] == 0 else cells
        if len(cells) and np.ptp(cells) > len(cells):
            raise ValueError(
                f"the curve reaches {level:g} more than once, near x = {grid[cells[0]]:g} and "
                f"{grid[cells[-1]]:g}; choose a stretch with within=(low, high)"
            )
        if len(cells) == 0:
            continue
        cell = cells[0]
        brackets[0, i], found[0, i], answers[1:, i] = cell, True, (-np.inf, np.inf)
        outside = np.flatnonzero((on_grid[1] > level) | (on_grid[2] < level))
        for side, nearest in ((1, outside[outside <= cell][-1:]), (2, outside[outside > cell][:1])):
            for point in nearest:
                brackets[side, i], found[side, i] = point - (side == 2), True
                rows[side, i] = 1 if on_grid[1, point] > level else 2

    if (lost := ~found[0] & ~np.isnan(y)).any():
        warnings.warn(
            f"the curve does not reach y = {y[lost][0]:g} between x = {grid[0]:g} and "
            f"{grid[-1]:g}, so its x is NaN; to extrapolate, pass within=(low, high)",
            stacklevel=3,
        )
    levels = np.broadcast_to(y, found.shape)[found]
    answers[found] = _refine(edges, grid, on_grid, brackets[found], rows[found], levels)
    return answers


def _refine(
    edges: Edges, grid: Floats, on_grid: Floats, cells: np.ndarray, rows: np.ndarray, y: Floats
) -> Floats:
    """Regula falsi in all the cells at once, with every other step a bisection."""
    a, b = grid[cells], grid[cells + 1]
    gap_a, gap_b = on_grid[rows, cells] - y, on_grid[rows, cells + 1] - y
    enough = 1e-10 * np.nan_to_num(np.abs(y) + np.abs(gap_a - gap_b), posinf=0)
    x: Floats = a
    for step in range(REFINEMENTS if len(y) else 0):
        with np.errstate(all="ignore"):
            x = a + (b - a) * (0.5 if step % 2 else np.nan_to_num(gap_a / (gap_a - gap_b)))
        gap = edges(x)[rows, np.arange(len(x))] - y
        if ((np.abs(gap) <= enough) | (b - a <= 1e-12 * np.abs(x))).all():
            break
        left = gap * gap_a > 0
        a, gap_a = np.where(left, x, a), np.where(left, gap, gap_a)
        b, gap_b = np.where(left, b, x), np.where(left, gap_b, gap)
    return x
