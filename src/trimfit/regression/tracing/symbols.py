"""Stand-ins for values that depend on the parameters. NumPy hands their operations to us."""

from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from trimfit._core.regression import OPERATIONS
from trimfit.regression.tracing.tape import Tape

Rule = Callable[..., Any]

#: What stands in for a ufunc or a NumPy function, by its name. `rules` fills these in.
REAL_RULES: dict[str, Rule] = {}
COMPLEX_RULES: dict[str, Rule] = {}
FUNCTION_RULES: dict[str, Rule] = {}


def _operator(ufunc: np.ufunc, reflected: bool = False) -> Rule:
    def method(self: "Traced", *other: Any) -> Any:
        return apply(self.tape, ufunc, (*other, self) if reflected else (self, *other))

    return method


def _refusal(reason: str) -> Callable[..., NoReturn]:
    def method(self: "Traced", *args: Any) -> NoReturn:
        self.tape.refuse(reason)

    return method


class Traced:
    """The part of an array's interface that elementwise models use."""

    __slots__ = ()
    __pandas_priority__ = 5000  # a Series then leaves its operators to us

    tape: Tape
    shape: tuple[int, ...]

    __add__, __radd__ = _operator(np.add), _operator(np.add, True)
    __sub__, __rsub__ = _operator(np.subtract), _operator(np.subtract, True)
    __mul__, __rmul__ = _operator(np.multiply), _operator(np.multiply, True)
    __truediv__, __rtruediv__ = _operator(np.divide), _operator(np.divide, True)
    __pow__, __rpow__ = _operator(np.power), _operator(np.power, True)
    __mod__, __rmod__ = _operator(np.remainder), _operator(np.remainder, True)
    __and__ = __rand__ = _operator(np.logical_and)
    __or__ = __ror__ = _operator(np.logical_or)
    __lt__, __gt__ = _operator(np.less), _operator(np.greater)
    __le__, __ge__ = _operator(np.less_equal), _operator(np.greater_equal)
    __eq__, __ne__ = _operator(np.equal), _operator(np.not_equal)
    __neg__, __pos__ = _operator(np.negative), _operator(np.positive)
    __abs__, __invert__ = _operator(np.absolute), _operator(np.logical_not)
    conj = _operator(np.conjugate)

    __bool__ = _refusal("it branches on a parameter")
    # No __index__: older NumPy tries it on every exponent, and a refusal cannot be taken back.
    __float__ = __int__ = __complex__ = _refusal(
        "it needs a parameter as a plain number, as math functions and solvers do"
    )

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        # `total += term` arrives with total as both input and output. Python rebinds the name.
        out = options.pop("out", inputs)[0]
        if method != "__call__" or options or out is not inputs[0]:
            self.tape.refuse(f"it uses {ufunc.__name__} other than element by element")
        return apply(self.tape, ufunc, inputs)

    def __array_function__(self, function: Rule, types: Any, args: Any, kwargs: Any) -> Any:
        if function.__name__ not in FUNCTION_RULES:
            self.tape.refuse(f"it calls {function.__name__} on a parameter")
        return FUNCTION_RULES[function.__name__](*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        """A ufunc on an array of objects calls each one's method of the same name."""
        ufunc = None if name.startswith("_") else np.__dict__.get(name)
        if not isinstance(ufunc, np.ufunc):
            raise AttributeError(name)
        return lambda *others: ufunc(self, *others)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def astype(self, dtype: Any) -> "Traced":
        if np.dtype(dtype).kind != ("f" if isinstance(self, Symbol) else "c"):
            self.tape.refuse(f"it converts a parameter to {np.dtype(dtype)}")
        return self

    def copy(self) -> "Traced":
        return self


class Symbol(Traced):
    """A real value: one node of the tape."""

    __slots__ = ("node", "shape", "tape")

    def __init__(self, tape: Tape, node: int, shape: tuple[int, ...]) -> None:
        self.tape, self.node, self.shape = tape, node, shape

    @staticmethod
    def lift(tape: Tape, value: Any) -> "Symbol":
        """Put a number or an array of data on the tape."""
        if type(value) is Symbol:
            if value.tape is not tape:
                tape.refuse("it keeps values from one call to the next")
            return value
        if isinstance(value, float | int):
            return Symbol(tape, tape.constant(float(value)), ())
        array = np.asarray(value)
        if array.dtype.kind not in "biuf":
            tape.refuse("it puts parameters into an array")
        node = tape.column(array) if array.size > 1 else tape.constant(float(array.item()))
        return Symbol(tape, node, array.shape)

    @property
    def real(self) -> "Symbol":
        return self

    @property
    def imag(self) -> float:
        return 0.0


class ComplexSymbol(Traced):
    """A complex value, as two real ones. One of them may be plain data."""

    __slots__ = ("imag", "real", "shape", "tape")

    def __init__(self, real: Any, imag: Any) -> None:
        self.real, self.imag = real, imag
        self.tape = (real if type(real) is Symbol else imag).tape
        self.shape = np.broadcast_shapes(getattr(real, "shape", ()), getattr(imag, "shape", ()))


_REAL_TYPES = frozenset([Symbol, float, int, np.float64])


def unwrap(value: Any) -> Any:
    """np.asarray wraps a symbol in an array of objects."""
    if type(value) is np.ndarray and value.dtype.kind == "O" and value.size == 1:
        return value.item()
    return value


def parts(value: Any) -> tuple[Any, Any]:
    if is_complex(value):
        return value.real, value.imag
    return value, 0.0


def is_complex(value: Any) -> bool:
    if type(value) in _REAL_TYPES:
        return False
    return type(value) is ComplexSymbol or np.asarray(value).dtype.kind == "c"


def record(operation: str, *operands: Any, function: int = 0) -> Symbol:
    """Add one operation on real operands, of which at least one is a symbol."""
    for operand in operands:
        if type(operand) is Symbol:
            tape = operand.tape
    nodes = [-1, -1, -1]
    shape: tuple[int, ...] = ()
    for k, operand in enumerate(operands):
        symbol = Symbol.lift(tape, operand)
        nodes[k] = symbol.node
        if symbol.shape and symbol.shape != shape:
            shape = np.broadcast_shapes(shape, symbol.shape) if shape else symbol.shape
    node = OPERATIONS[operation], nodes[0], nodes[1], nodes[2], function
    return Symbol(tape, tape.add(node), shape)


def apply(tape: Tape, ufunc: np.ufunc, inputs: tuple[Any, ...]) -> Any:
    """Apply a ufunc by its rule. One that has none is called from C, through its own loop."""
    name = ufunc.__name__
    plain = _REAL_TYPES.issuperset(map(type, inputs))
    inputs = inputs if plain else tuple(map(unwrap, inputs))
    if not plain and any(map(is_complex, inputs)):
        if name in COMPLEX_RULES:
            return COMPLEX_RULES[name](*inputs)
        if ufunc.nin > 1:
            tape.refuse(f"it calls {name} on a complex parameter")
        loops = [tape.function(ufunc, "D->D", part) for part in (0, 1)]
        return ComplexSymbol(*(record("call", *parts(inputs[0]), function=i) for i in loops))
    if name in REAL_RULES:
        return REAL_RULES[name](*inputs)
    if ufunc.nin > 3 or ufunc.signature:
        tape.refuse(f"it calls {name} on a parameter")
    return record("call", *inputs, function=tape.function(ufunc, "d" * ufunc.nin + "->d"))
