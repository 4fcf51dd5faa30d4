"""Kernels, with the formulas and parameter names of scikit-learn."""

import math
import numbers
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from trimfit._arrays import as_count, as_floats, as_positive
from trimfit._core import filters as core

_MEDIAN_PAIRS = 4096  # enough for a median within about 2%


@dataclass(frozen=True)
class Gaussian:
    """The kernel exp(−gamma ‖a − b‖²).

    Examples
    --------
    >>> Gaussian(0.5)
    Gaussian(gamma=0.5)
    """

    gamma: float

    def __post_init__(self) -> None:
        object.__setattr__(self, "gamma", as_positive(self.gamma, "gamma"))

    def _formula(self) -> tuple[int, float, float, int]:
        return core.GAUSSIAN, self.gamma, 0.0, 0


@dataclass(frozen=True)
class Laplacian:
    """The kernel exp(−gamma ‖a − b‖₁), for functions with corners.

    Examples
    --------
    >>> Laplacian(2)
    Laplacian(gamma=2.0)
    """

    gamma: float

    def __post_init__(self) -> None:
        object.__setattr__(self, "gamma", as_positive(self.gamma, "gamma"))

    def _formula(self) -> tuple[int, float, float, int]:
        return core.LAPLACIAN, self.gamma, 0.0, 0


@dataclass(frozen=True)
class Polynomial:
    """The kernel (gamma a·b + coef0)^degree.

    Examples
    --------
    >>> Polynomial(2)
    Polynomial(degree=2, gamma=1.0, coef0=1.0)
    """

    degree: int = 3
    gamma: float = 1.0
    coef0: float = 1.0

    def __post_init__(self) -> None:
        if not (isinstance(self.coef0, numbers.Real) and 0 <= self.coef0 < math.inf):
            raise ValueError(f"coef0 must be a finite number, 0 or more, not {self.coef0!r}")
        object.__setattr__(self, "degree", as_count(self.degree, "degree", 1, core.MAX_DEGREE))
        object.__setattr__(self, "gamma", as_positive(self.gamma, "gamma"))
        object.__setattr__(self, "coef0", float(self.coef0))

    def _formula(self) -> tuple[int, float, float, int]:
        return core.POLYNOMIAL, self.gamma, self.coef0, self.degree


Kernel = Gaussian | Laplacian | Polynomial
KERNELS = {kind.__name__: kind for kind in (Gaussian, Laplacian, Polynomial)}


def as_kernel(value: Any) -> Kernel:
    if not isinstance(value, Kernel):
        raise TypeError(
            f"kernel must be a Gaussian, a Laplacian or a Polynomial, not {value!r}; "
            "try filters.Gaussian(filters.median_gamma(x, taps))"
        )
    return value


def median_gamma(x: ArrayLike, taps: int = 1) -> float:
    """Choose a Gaussian kernel's gamma: 1 / the median squared distance between regressor rows.

    Parameters
    ----------
    x : array of shape (n,) or (n, inputs)
        Typical input. Rows with missing values, and pairs of equal rows, are left out.
    taps : int
        As for the filter.

    Examples
    --------
    >>> median_gamma([0.0, 2.0, 0.0, 2.0])
    0.25
    """
    signal, taps = as_floats(x, "x"), as_count(taps, "taps")
    if signal.ndim not in (1, 2) or len(signal) <= taps:
        raise ValueError(
            f"x must have shape (n,) or (n, inputs) with n above taps={taps}, not {signal.shape}"
        )
    signal = signal.reshape(len(signal), -1)
    first, second = np.random.default_rng(0).integers(taps - 1, len(signal), (2, _MEDIAN_PAIRS))
    with np.errstate(over="ignore", invalid="ignore"):
        distances = np.zeros(_MEDIAN_PAIRS)
        for lag in range(taps):
            distances += ((signal[first - lag] - signal[second - lag]) ** 2).sum(axis=1)
    distances = distances[np.isfinite(distances) & (distances > 0)]
    if distances.size == 0:
        raise ValueError("x has too few complete rows that differ, so it suggests no kernel width")
    return 1 / float(np.median(distances))
