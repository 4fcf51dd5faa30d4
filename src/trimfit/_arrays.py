"""Turn what users pass into the numbers and arrays that the core takes."""

import math
import numbers
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]

_FLOAT64 = np.dtype(np.float64)


def as_numbers(value: Any, name: str) -> NDArray[Any]:
    """Return `value` as aligned, C-contiguous float64 or complex128, copying only if needed.

    Masked entries, None and pandas' NA become NaN.
    """
    if type(value) is np.ndarray and value.dtype is _FLOAT64:
        flags = value.flags
        if flags.c_contiguous and flags.aligned:
            return value
    try:
        array = np.asarray(value)
        if array.dtype.kind == "O":
            if hasattr(value, "to_numpy"):
                array = value.astype(object).to_numpy(na_value=np.nan)
            if any(isinstance(item, str | bytes) for item in array.flat):
                raise TypeError("it holds text")
            array = array.astype(complex if any(map(np.iscomplexobj, array.flat)) else float)
    except (TypeError, ValueError) as error:
        raise TypeError(f"{name} must be an array of numbers, but {error}") from None
    if array.dtype.kind in "mM":
        raise TypeError(
            f"{name} holds times ({array.dtype}), whose unit is ambiguous; "
            "convert them, as in (t - t[0]) / np.timedelta64(1, 's')"
        )
    if array.dtype.kind not in "biufc":
        raise TypeError(f"{name} must be an array of numbers, not of {array.dtype}")
    array = array.astype(
        complex if array.dtype.kind == "c" else float, order="C", copy=not array.flags.aligned
    )
    if isinstance(value, np.ma.MaskedArray):
        array = np.ascontiguousarray(np.where(np.ma.getmaskarray(value), np.nan, array))
    return array


def as_floats(value: Any, name: str) -> Floats:
    """As `as_numbers`, where complex numbers have no meaning."""
    array = as_numbers(value, name)
    if array.dtype.kind == "c":
        raise TypeError(f"{name} must be real, but it is complex")
    return array


def as_count(value: Any, name: str, low: int = 1, high: float = math.inf) -> int:
    """Return `value` as a whole number from `low` to `high`."""
    if type(value) is not int and (
        isinstance(value, bool) or not isinstance(value, numbers.Integral)
    ):
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    count = int(value)
    if not low <= count <= high:
        allowed = f"at least {low}" if high == math.inf else f"from {low} to {high:,}"
        raise ValueError(f"{name} must be {allowed}, not {count}")
    return count


def as_positive(value: Any, name: str) -> float:
    """Return `value` as a finite float above zero."""
    if not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a number, not {value!r}")
    if not 0 < float(value) < math.inf:
        raise ValueError(f"{name} must be positive and finite, not {value}")
    return float(value)


def is_lazy(value: Any) -> bool:
    """Whether it is a Dask collection."""
    return hasattr(type(value), "__dask_graph__")
