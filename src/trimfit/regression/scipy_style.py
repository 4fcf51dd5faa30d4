"""`curve_fit`, with SciPy's signature and return values."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from trimfit._arrays import as_floats
from trimfit.regression.methods import Method, Subsets
from trimfit.regression.nonlinear import fit
from trimfit.regression.parameters import Model

_UNBOUNDED = (-np.inf, np.inf)
#: These steer SciPy's solvers towards a minimum, and do not say which. We always converge fully.
_SOLVER_OPTIONS = frozenset(
    [
        "ftol",
        "xtol",
        "gtol",
        "epsfcn",
        "factor",
        "diag",
        "x_scale",
        "diff_step",
        "tr_solver",
        "tr_options",
        "jac_sparsity",
        "verbose",
        "workers",
    ]
)


def curve_fit(
    f: Model,
    xdata: Any,
    ydata: ArrayLike,
    p0: Any = None,
    sigma: ArrayLike | None = None,
    absolute_sigma: bool = False,
    check_finite: bool | None = None,
    bounds: Any = _UNBOUNDED,
    method: str | None = None,
    jac: Model | str | None = None,
    *,
    full_output: bool = False,
    nan_policy: str | None = None,
    estimator: Method | str = "auto",
    **kwargs: Any,
) -> tuple[Any, ...]:
    """A robust :func:`scipy.optimize.curve_fit`, with the same arguments and results.

    Parameters
    ----------
    f, xdata, ydata, p0, sigma, absolute_sigma, bounds, jac, nan_policy
        As in SciPy, and as for :func:`fit`. A 2-D `sigma` must be diagonal.
    check_finite : bool, optional
        The data are always checked, since that costs nothing.
    method : {"lm", "trf", "dogbox"}, optional
        SciPy's solvers. All three mean the same minimum, which one solver here finds.
    full_output : bool
        Also return ``infodict`` (with ``nfev``, ``fvec``, ``outliers`` and ``fit``), ``mesg``
        and ``ier``.
    estimator
        The `method` of :func:`fit`. "ls" gives SciPy's answer.
    **kwargs
        ``maxfev`` or ``max_nfev`` limits the search. Tolerances and step controls are accepted,
        and the fit converges fully whatever they say. Use `estimator` in place of ``loss``.

    Returns
    -------
    popt, pcov : arrays

    Warns
    -----
    scipy.optimize.OptimizeWarning
        For each note that puts the answer in doubt.

    Examples
    --------
    >>> x = np.arange(10.0)
    >>> popt, pcov = curve_fit(lambda x, a, b: a + b * x, x, np.where(x == 4, 99, 1 + 2 * x))
    >>> popt.round(6)
    array([1., 2.])
    """
    if method not in (None, "lm", "trf", "dogbox"):
        raise ValueError(
            f"method must be 'lm', 'trf' or 'dogbox', as in SciPy, not {method!r}; "
            "a robust method goes in `estimator`"
        )
    if isinstance(jac, str) and jac not in ("2-point", "3-point", "cs"):
        raise ValueError(f"jac must be a function, '2-point', '3-point' or 'cs', not {jac!r}")
    slopes = _jacobian(None if isinstance(jac, str) else jac, kwargs)
    limits = kwargs.pop("maxfev", None), kwargs.pop("max_nfev", None)
    _refuse_unknown(kwargs)
    sigma = _diagonal(sigma, np.size(ydata))

    result = fit(
        f,
        xdata,
        ydata,
        p0,
        bounds=None if bounds is _UNBOUNDED else bounds,
        sigma=sigma,
        absolute_sigma=absolute_sigma,
        method=estimator,
        search=Subsets(max_calls=int(limits[0] or limits[1] or 0) or None),
        jac=slopes,
        nan_policy=nan_policy or "raise",
    )
    for note in result.notes:
        if note.casts_doubt:
            from scipy.optimize import OptimizeWarning

            warnings.warn(note.message, OptimizeWarning, stacklevel=2)
    popt, pcov = result.params.copy(), result.cov.copy()
    if not full_output:
        return popt, pcov
    fvec = -result.residuals.ravel() / (1 if result._data.sigma is None else result._data.sigma)
    infodict = {
        "nfev": result._field("calls"),
        "fvec": fvec[~np.isnan(fvec)],
        "outliers": result.outliers,
        "fit": result,
    }
    message = " ".join(map(str, result.notes)) or "The fit converged."
    return popt, pcov, infodict, message, 1 if result.converged else 5


def _jacobian(jac: Model | None, kwargs: dict[str, Any]) -> Model | None:
    given = kwargs.pop("Dfun", None) or jac
    if kwargs.pop("col_deriv", False) and given is not None:
        return lambda *arguments: np.transpose(given(*arguments))
    return given


def _refuse_unknown(kwargs: dict[str, Any]) -> None:
    if kwargs.pop("loss", "linear") != "linear":
        raise ValueError("loss does not apply: the fit is robust already; see `estimator`")
    kwargs.pop("f_scale", None)  # as in SciPy, it has no effect on a linear loss
    if unknown := sorted(kwargs.keys() - _SOLVER_OPTIONS):
        raise TypeError(f"curve_fit got an unexpected keyword argument {unknown[0]!r}")


def _diagonal(sigma: Any, rows: int) -> Any:
    """A diagonal covariance matrix is one sigma for each row. `fit` refuses any other."""
    if np.shape(sigma) != (rows, rows):
        return sigma
    matrix = as_floats(sigma, "sigma")
    variances = np.diag(matrix)
    return np.sqrt(variances.clip(0)) if np.array_equal(matrix, np.diag(variances)) else sigma
