"""Record a model as a tape, by calling it once with stand-ins for its parameters.

Whatever depends on x alone stays ordinary NumPy, and enters the tape as a column of data.
"""

import math
from collections.abc import Callable
from typing import Any

from trimfit._core.regression import TapeSource
from trimfit.regression.tracing import rules  # noqa: F401 (it fills in the tables of symbols)
from trimfit.regression.tracing.symbols import ComplexSymbol, Symbol, parts, unwrap
from trimfit.regression.tracing.tape import Tape, Untraceable

__all__ = ["Untraceable", "trace"]


def trace(
    function: Callable[[list[Symbol]], Any], params: int, rows: int, width: int
) -> TapeSource:
    """Trace `function` of the parameters, which gives `rows` values. `width` is 2 if complex."""
    tape = Tape(params)
    try:
        result = unwrap(function([Symbol(tape, j, ()) for j in range(params)]))
    except Exception as error:
        raise Untraceable(tape.refusal or f"tracing it raised {type(error).__name__}") from error
    if tape.refusal:  # the model caught it, and went on some other way
        raise Untraceable(tape.refusal)
    if not isinstance(result, Symbol | ComplexSymbol):
        raise Untraceable("it builds its result element by element, or ignores its parameters")
    if math.prod(result.shape) not in (1, rows) or (
        isinstance(result, ComplexSymbol) and width == 1
    ):
        raise Untraceable("its result does not match y")
    outputs = [Symbol.lift(tape, part).node for part in parts(result)[:width]]
    return tape.compile(outputs, result.shape, rows)
