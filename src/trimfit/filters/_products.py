"""The filters' two inner loops, on their own. `trimfit.stats` exports them."""

from numpy.typing import ArrayLike

from trimfit._arrays import Floats, as_floats
from trimfit._core import filters as core
from trimfit.filters._kernels import Kernel, as_kernel


def window_errors(rows: ArrayLike, d: ArrayLike, weights: ArrayLike) -> Floats:
    """Compute ``d - rows @ weights``, the errors of a linear filter over a window.

    Examples
    --------
    >>> window_errors([[1, 2], [3, 4]], [5, 5], [1, 1])
    array([ 2., -2.])
    """
    rows, d, weights = as_floats(rows, "rows"), as_floats(d, "d"), as_floats(weights, "weights")
    if rows.ndim != 2 or d.shape != rows.shape[:1] or weights.shape != rows.shape[1:]:
        raise ValueError(
            "rows, d and weights must have shapes (n, p), (n,) and (p,), "
            f"not {rows.shape}, {d.shape} and {weights.shape}"
        )
    return core.window_errors(rows, d, weights)


def kernel_expansion(
    kernel: Kernel, centers: ArrayLike, coefficients: ArrayLike, x: ArrayLike
) -> Floats:
    """Compute Σⱼ coefficients[j] · kernel(centers[j], row) for each row of `x`.

    Examples
    --------
    >>> from trimfit.filters import Polynomial
    >>> kernel_expansion(Polynomial(2), [[1, 0], [0, 1]], [1, 10], [[2, 3]])
    array([169.])
    """
    centers, x = as_floats(centers, "centers"), as_floats(x, "x")
    coefficients = as_floats(coefficients, "coefficients")
    if x.ndim != 2 or coefficients.ndim != 1 or centers.shape != (len(coefficients), x.shape[1]):
        raise ValueError(
            "centers, coefficients and x must have shapes (m, p), (m,) and (n, p), "
            f"not {centers.shape}, {coefficients.shape} and {x.shape}"
        )
    if x.shape[1] > core.MAX_SIZE:
        raise ValueError(f"x must have at most {core.MAX_SIZE:,} columns, not {x.shape[1]:,}")
    return core.kernel_expansion(as_kernel(kernel), centers, coefficients, x)
