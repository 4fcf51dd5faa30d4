"""NumPy's and SciPy's functions in terms of the tape's few operations."""

import math
from functools import partial
from typing import Any

import numpy as np

from trimfit.regression.tracing.symbols import (
    COMPLEX_RULES,
    FUNCTION_RULES,
    REAL_RULES,
    ComplexSymbol,
    Symbol,
    Traced,
    is_complex,
    parts,
    record,
    unwrap,
)

_LARGEST_PRODUCT = 16  # whole powers up to this are multiplied out


def _is_small_whole(exponent: Any) -> bool:
    return (
        isinstance(exponent, int | float | np.integer)
        and 0 < abs(float(exponent)) <= _LARGEST_PRODUCT
        and exponent == int(exponent)
    )


def _whole_power(base: Any, exponent: int) -> Any:
    if exponent < 0:
        return 1 / _whole_power(base, -exponent)
    if exponent == 1:
        return base
    square = np.square(_whole_power(base, exponent // 2))
    return square * base if exponent % 2 else square


def _power(base: Any, exponent: Any) -> Any:
    if _is_small_whole(exponent):
        return _whole_power(base, int(exponent))
    if isinstance(exponent, float) and exponent == 0.5:
        return np.sqrt(base)
    if isinstance(base, Symbol):
        return record("power", base, exponent, np.log(base))
    base = np.asarray(base, float)
    if base.ndim == 0 and 0 < base < math.inf:
        return np.exp(exponent * math.log(base))
    return record("power", base, exponent, np.log(base))


def _tanh(a: Symbol) -> Any:
    grown = np.expm1(2 * _clip(a, -20, 20))  # it is ±1 to the last digit from there on
    return grown / (grown + 2)


def _where(condition: Any, a: Any, b: Any) -> Any:
    condition, a, b = map(unwrap, (condition, a, b))
    if is_complex(a) or is_complex(b):
        return _complex(*map(partial(np.where, condition), parts(a), parts(b)))
    return record("where", condition, a, b)


def _clip(a: Any, a_min: Any = None, a_max: Any = None) -> Any:
    a = a if a_min is None else np.maximum(a, a_min)
    return a if a_max is None else np.minimum(a, a_max)


def _polyval(coefficients: Any, x: Any) -> Any:
    total, *rest = coefficients
    for coefficient in rest:
        total = total * x + coefficient
    return total


def _select(conditions: Any, choices: Any, default: Any = 0) -> Any:
    for condition, choice in reversed(list(zip(conditions, choices, strict=True))):
        default = np.where(condition, choice, default)
    return default


def _as_float(a: Any) -> Any:
    return a if isinstance(a, Traced) else np.asarray(a, float)


def _truth(a: Any) -> Any:
    return _as_float(a != 0)


_SAME_NAME = "add subtract multiply divide square sqrt exp expm1 log sin cos maximum"
REAL_RULES.update(
    {name: partial(record, name) for name in _SAME_NAME.split()},
    negative=partial(record, "negate"),
    absolute=partial(record, "abs"),
    fabs=partial(record, "abs"),
    less=partial(record, "less"),
    less_equal=partial(record, "less_equal"),
    equal=partial(record, "equal"),
    greater=lambda a, b: record("less", b, a),
    greater_equal=lambda a, b: record("less_equal", b, a),
    not_equal=lambda a, b: 1 - record("equal", a, b),
    logical_and=lambda a, b: _truth(a) * _truth(b),
    logical_or=lambda a, b: np.maximum(_truth(a), _truth(b)),
    logical_not=lambda a: a == 0,
    minimum=lambda a, b: -np.maximum(-_as_float(a), -_as_float(b)),
    sign=lambda a: (a > 0) - (a < 0),
    heaviside=lambda a, at_zero: np.where(a == 0, at_zero, a > 0),
    power=_power,
    float_power=_power,
    positive=lambda a: a,
    conjugate=lambda a: a,
    reciprocal=lambda a: 1 / a,
    exp2=lambda a: np.exp(a * math.log(2)),
    exp10=lambda a: np.exp(a * math.log(10)),
    log2=lambda a: np.log(a) / math.log(2),
    log10=lambda a: np.log(a) / math.log(10),
    tan=lambda a: np.sin(a) / np.cos(a),
    sinh=lambda a: (np.expm1(a) - np.expm1(-a)) / 2,
    cosh=lambda a: (np.exp(a) + np.exp(-a)) / 2,
    tanh=_tanh,
    expit=lambda a: 1 / (1 + np.exp(-a)),
    radians=lambda a: a * (math.pi / 180),
    deg2rad=lambda a: a * (math.pi / 180),
)
REAL_RULES.update(bitwise_and=REAL_RULES["logical_and"], bitwise_or=REAL_RULES["logical_or"])

FUNCTION_RULES.update(
    where=_where,
    clip=_clip,
    polyval=_polyval,
    select=_select,
    sinc=lambda a: np.where(a == 0, 1, np.sin(math.pi * a) / (math.pi * a)),
    zeros_like=lambda a, dtype=float: np.zeros(a.shape, dtype),
    ones_like=lambda a, dtype=float: np.ones(a.shape, dtype),
    shape=lambda a: a.shape,
    ndim=lambda a: a.ndim,
    real=lambda a: a.real,
    imag=lambda a: a.imag,
    angle=lambda a: np.arctan2(a.imag, a.real),
)


def _complex(real: Any, imag: Any) -> Any:
    if isinstance(real, Symbol) or isinstance(imag, Symbol):
        return ComplexSymbol(real, imag)
    return real + 1j * imag


def _is_zero(a: Any) -> bool:
    return not isinstance(a, Symbol) and not np.any(a)


def _times(a: Any, b: Any) -> Any:
    """Half of the products in a typical complex model have a factor 0."""
    return 0.0 if _is_zero(a) or _is_zero(b) else a * b


def _plus(a: Any, b: Any) -> Any:
    return b if isinstance(a, float) and a == 0 else a if isinstance(b, float) and b == 0 else a + b


def _complex_product(z: Any, w: Any) -> Any:
    (a, b), (c, d) = parts(z), parts(w)
    return _complex(_plus(_times(a, c), -_times(b, d)), _plus(_times(a, d), _times(b, c)))


def _complex_quotient(z: Any, w: Any) -> Any:
    if is_complex(w):
        return z * np.conjugate(w) / (w.real**2 + w.imag**2)
    return _complex(z.real / w, z.imag / w)


def _complex_power(base: Any, exponent: Any) -> Any:
    if _is_small_whole(exponent):
        return _whole_power(base, int(exponent))
    return np.exp(exponent * np.log(base if is_complex(base) else base + 0j))


COMPLEX_RULES.update(
    add=lambda z, w: _complex(*map(_plus, parts(z), parts(w))),
    subtract=lambda z, w: z + -1 * w,
    multiply=_complex_product,
    divide=_complex_quotient,
    power=_complex_power,
    negative=lambda z: _complex(-z.real, -z.imag),
    positive=lambda z: z,
    conjugate=lambda z: _complex(z.real, -z.imag),
    square=lambda z: z * z,
    reciprocal=lambda z: 1 / z,
    absolute=lambda z: np.sqrt(z.real**2 + z.imag**2),
    exp=lambda z: np.exp(z.real) * _complex(np.cos(z.imag), np.sin(z.imag)),
    log=lambda z: _complex(np.log(z.real**2 + z.imag**2) / 2, np.angle(z)),
)
