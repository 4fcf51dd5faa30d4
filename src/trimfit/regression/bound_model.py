"""A user's function at one x, as the engine takes it: by a checked tape, or else by callback."""

import re
import threading
import warnings
from contextlib import ExitStack
from typing import Any

import numpy as np

from trimfit._arrays import Floats, as_numbers
from trimfit._core import regression as core
from trimfit.regression.observations import split_complex
from trimfit.regression.parameters import Model, Parameters
from trimfit.regression.predictors import Predictors
from trimfit.regression.tracing import Untraceable, trace

_FLOAT64 = np.dtype(float)
_EPSILON = float(np.finfo(float).eps)
_DOMAIN_MESSAGES = re.compile(
    "math (domain|range) error|(float|complex) division by zero|result out of range"
    "|result too large|expected a (positive|nonnegative) input|infs or NaNs"
    "|must have different signs|the function value at x",
    re.IGNORECASE,
)


def _is_domain_error(error: Exception) -> bool:
    """Whether this is how Python or SciPy says what NumPy would say with a NaN."""
    return isinstance(error, np.linalg.LinAlgError) or (
        type(error) in (ValueError, OverflowError, ZeroDivisionError)
        and bool(_DOMAIN_MESSAGES.search(str(error)))
    )


class _Quiet:
    """Silences warnings while any thread calls a model back: solvers complain of wild parameters.

    Overlapping uses of `catch_warnings` would each restore another's filters.
    """

    def __init__(self) -> None:
        self.lock, self.users, self.stack = threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self.lock:
            if self.users == 0:
                self.stack.enter_context(warnings.catch_warnings(action="ignore"))
            self.users += 1

    def __exit__(self, *exception: object) -> None:
        with self.lock:
            self.users -= 1
            if self.users == 0:
                self.stack.close()


quietly = _Quiet()


class BoundModel:
    """Call it under ``np.errstate(all="ignore")``: a search visits wild parameters.

    Attributes
    ----------
    source
        What the engine fits.
    untraced : str
        Why it goes through the callback; empty if it is traced.
    domain_error
        The first domain error, for as long as no call has worked.
    """

    def __init__(
        self,
        function: Model,
        jac: Model | None,
        parameters: Parameters,
        x: Predictors,
        rows: int,
        width: int,
    ) -> None:
        self.function, self.jac, self.parameters, self.x = function, jac, parameters, x
        self.rows, self.width = rows, width
        self.count = len(parameters.names) - len(parameters.fixed)
        self.epsilon = _EPSILON
        self.domain_error: Exception | None = None
        self.has_worked = False
        self.untraced = ""
        self.source: core.Source
        try:
            self.source = trace(self._call, self.count, rows, width)
        except (Untraceable, TypeError) as reason:
            self.untraced = str(reason)

    def use_callback(self, start: Floats | None) -> None:
        """A first call shows the model's precision, and any mistake in it."""
        probe = (
            np.ones(self.count) if start is None else np.nan_to_num(np.atleast_2d(start)[0], nan=1)
        )
        if self.parameters.lower is not None:
            probe = probe.clip(self.parameters.lower, self.parameters.upper)
        with quietly:
            self.values(probe)
        self.source = self.callback()

    def callback(self) -> core.CallbackSource:
        slopes = self._slopes if self.jac else None
        values = self.rows * self.width
        return core.CallbackSource(self.values, slopes, self.count, values, self.epsilon)

    def confirm_tape(self, params: Floats | None) -> bool:
        """Check the tape against the function, and give it up if they differ."""
        if params is not None and not self.untraced and not np.isnan(params).any():
            assert isinstance(self.source, core.TapeSource)
            params = np.ascontiguousarray(params)
            expected = self.values(params)
            if not self.source.agrees(params, expected, max(1e-9, 100 * self.epsilon)):
                self.untraced = "its tape did not give the function's own values"
        return not self.untraced

    def _call(self, free: Any) -> Any:
        return self.parameters.call(self.function, self.x.fresh(), free)

    def values(self, free: Floats) -> Floats:
        """The model's values in the engine's layout; NaN outside its domain."""
        try:
            result = self._call(free)
        except Exception as error:
            if not _is_domain_error(error):
                raise
            self.domain_error = None if self.has_worked else self.domain_error or error
            return np.full(self.rows * self.width, np.nan)
        if self.has_worked and np.size(result) not in (1, self.rows):  # a solver stopped early
            return np.full(self.rows * self.width, np.nan)
        self.has_worked, self.domain_error = True, None
        if (
            type(result) is np.ndarray
            and result.dtype is _FLOAT64
            and result.size == self.rows
            and self.width == 1
        ):
            return result.ravel()
        return self._convert(result)

    def _convert(self, result: Any) -> Floats:
        if result is None:
            raise TypeError("the model returned None; it must return its values")
        if (dtype := np.asarray(result).dtype).kind in "fc":
            self.epsilon = max(self.epsilon, float(np.finfo(dtype).eps))
        array = as_numbers(result, "the model's result")
        if array.size not in (1, self.rows):
            raise ValueError(
                f"the model returned shape {array.shape}, but y has {self.rows} rows; "
                "x and y must have the same length"
            )
        if array.dtype.kind == "c" and self.width == 1:
            raise TypeError("the model returned complex values, but y is real")
        array = np.broadcast_to(array.ravel(), self.rows)
        return np.ascontiguousarray(array) if self.width == 1 else split_complex(array)

    def _slopes(self, free: Floats) -> Floats:
        assert self.jac is not None
        slopes = as_numbers(self.parameters.call(self.jac, self.x.fresh(), free), "jac's result")
        shape = self.rows, len(self.parameters.names)
        if slopes.shape != shape:
            raise ValueError(f"jac must return shape {shape}, not {slopes.shape}")
        slopes = slopes.T[self.parameters.free]
        return np.ascontiguousarray(slopes.real if self.width == 1 else split_complex(slopes))
