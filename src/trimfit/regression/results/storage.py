"""The pickled form of results: plain data with a format version, which names no private class.

A change here needs a new FORMAT, a migration from the old one, and a new fixture in the tests.
"""

import pickle
from dataclasses import fields
from typing import TYPE_CHECKING, Any

import numpy as np

from trimfit._core.regression import record_dtype
from trimfit.regression.encoding import Encoding
from trimfit.regression.methods import METHODS, Method
from trimfit.regression.observations import Observations
from trimfit.regression.parameters import Model, Parameters
from trimfit.regression.predictors import BatchX, Predictors
from trimfit.regression.results.curves import Curve, FunctionCurve, LinearCurve

if TYPE_CHECKING:
    from trimfit.regression.results.fit import Fit
    from trimfit.regression.results.fits import Fits

FORMAT = 1
State = dict[str, Any]


def dump_method(method: Method) -> Any:
    if isinstance(method, str):
        return method
    values = {field.name: getattr(method, field.name) for field in fields(method)}
    if "start" in values:
        values["start"] = dump_method(values["start"])
    return type(method).__name__.lower(), values


def load_method(stored: Any) -> Any:
    if isinstance(stored, str):
        return stored
    name, values = stored
    return METHODS[name](**{k: load_method(v) if k == "start" else v for k, v in values.items()})


def dump_object(value: Any) -> bytes | None:
    """A model is pickled apart, so that the numbers survive if it cannot be stored or found."""
    try:
        return pickle.dumps(value)
    except Exception:
        return None


def load_object(stored: bytes | None) -> Any:
    try:
        return None if stored is None else pickle.loads(stored)
    except Exception:
        return None


def dump_predictors(x: Predictors) -> State:
    return vars(x) | ({"parts": {0: dump_object(x.parts[0])}} if x.kind == "other" else {})


def load_predictors(state: State) -> Predictors:
    x = Predictors(**state)
    return Predictors("other", {0: load_object(x.parts[0])}) if x.kind == "other" else x


def dump_results(records: Any, parameters: Parameters, data: Observations, method: Method) -> State:
    return {
        "format": FORMAT,
        "records": {name: np.array(records[name]) for name in records.dtype.names},
        "parameters": vars(parameters),
        "data": vars(data),
        "method": dump_method(method),
    }


def load_results(state: State) -> tuple[Any, Parameters, Observations, Method]:
    if state["format"] != FORMAT:
        raise ValueError(
            f"this result has format {state['format']}, and this trimfit reads up to {FORMAT}; "
            "upgrade trimfit"
        )
    parameters, data = Parameters(**state["parameters"]), Observations(**state["data"])
    dtype = record_dtype(len(parameters.free), data.rows, data.width)
    records = np.zeros(state["records"]["status"].shape, dtype)
    for name, values in state["records"].items():
        records[name] = values
    return records[()], parameters, data, load_method(state["method"])


def dump_fit(fit: "Fit") -> State:
    state = dump_results(fit._records, fit._parameters, fit._data, fit._method)
    curve = fit._curve
    if isinstance(curve, LinearCurve):
        return state | {"linear": vars(curve) | {"encoding": vars(curve.encoding)}}
    assert isinstance(curve, FunctionCurve)
    return state | {
        "model": dump_object(curve.function),
        "name": curve.name,
        "x": dump_predictors(curve.x),
        "untraced": curve.untraced,
    }


def load_fit(state: State) -> tuple[np.void, Parameters, Observations, Method, Curve]:
    record, parameters, data, method = load_results(state)
    curve: Curve
    if linear := state.get("linear"):
        curve = LinearCurve(**linear | {"encoding": Encoding(**linear["encoding"])})
    else:
        model: Model | None = load_object(state["model"])
        x = load_predictors(state["x"])
        curve = FunctionCurve(model, parameters, x, state["untraced"], state["name"])
    return record, parameters, data, method, curve


def dump_fits(fits: "Fits") -> State:
    return dump_results(fits._records, fits._parameters, fits._data, fits._method) | {
        "model": dump_object(fits._function),
        "x": dump_predictors(fits._x.shared),
        "x_by_curve": fits._x.by_curve,
        "untraced": fits._untraced,
        "errors": fits._errors,
    }


def load_fits(state: State) -> tuple[Any, ...]:
    x = BatchX(load_predictors(state["x"]), state["x_by_curve"])
    return *load_results(state), load_object(state["model"]), x, state["untraced"], state["errors"]
