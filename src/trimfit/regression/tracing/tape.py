"""The list of operations that a traced model has done."""

import math
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from trimfit._core.regression import OPERATIONS, TapeSource

MAX_NODES = 10_000  # a longer model goes through the callback

Node = tuple[int, int, int, int, int]  # operation, three operands, function
_CONSTANT, _PARAM, _COLUMN = (OPERATIONS[name] for name in ("constant", "param", "column"))


class Untraceable(Exception):
    """The model did something that a tape cannot hold. The message says what."""


class Tape:
    """Equal nodes are stored once, which shares common subexpressions."""

    def __init__(self, params: int) -> None:
        self.params = params
        self.nodes: dict[Node, int] = {(_PARAM, j, -1, -1, 0): j for j in range(params)}
        self.constants: dict[str, int] = {}  # by float.hex, which tells 0.0 from -0.0
        self.columns: dict[tuple[tuple[int, ...], bytes], int] = {}
        self.functions: dict[tuple[np.ufunc, int, int], int] = {}
        self.refusal = ""

    def refuse(self, reason: str) -> NoReturn:
        self.refusal = self.refusal or reason
        raise Untraceable(reason)

    def add(self, node: Node) -> int:
        count = len(self.nodes)
        if count > MAX_NODES:
            self.refuse(f"it has over {MAX_NODES:,} operations")
        return self.nodes.setdefault(node, count)

    def constant(self, value: float) -> int:
        index = self.constants.setdefault(value.hex(), len(self.constants))
        return self.add((_CONSTANT, index, -1, -1, 0))

    def column(self, array: NDArray[Any]) -> int:
        key = array.shape, array.astype(float, copy=False).tobytes()
        return self.add((_COLUMN, self.columns.setdefault(key, len(self.columns)), -1, -1, 0))

    def function(self, ufunc: np.ufunc, signature: str, part: int = -1) -> int:
        if signature not in ufunc.types:
            self.refuse(f"it calls {ufunc.__name__} on a parameter")
        key = ufunc, ufunc.types.index(signature), part
        return self.functions.setdefault(key, len(self.functions))

    def compile(self, outputs: list[int], shape: tuple[int, ...], rows: int) -> TapeSource:
        """Two outputs are a real and an imaginary part, which follow each other in the values."""
        data = list(self.columns)
        result = outputs[0]
        if len(outputs) == 2:
            selector = self.add((_COLUMN, len(data), -1, -1, 0))
            result = self.add((OPERATIONS["where"], selector, outputs[1], outputs[0], 0))
        elif result < self.params:  # the result has to come after all the parameters
            result = self.add((OPERATIONS["multiply"], result, self.constant(1.0), -1, 0))

        nodes, used_columns = self._needed(result)
        columns = np.empty((len(used_columns), len(outputs), rows))
        for column, index in zip(columns, used_columns, strict=True):
            if index == len(data):
                column[:] = [[0], [1]]
                continue
            values = np.frombuffer(data[index][1])
            if len(values) != math.prod(shape):
                values = np.broadcast_to(values.reshape(data[index][0]), shape).ravel()
            column[:] = values
        return TapeSource(
            self.params,
            np.array(nodes, np.int32),
            np.array([float.fromhex(text) for text in self.constants]),
            columns.reshape(len(columns), len(outputs) * rows),
            list(self.functions),
        )

    def _needed(self, result: int) -> tuple[list[Node], list[int]]:
        """The parameters and the nodes that `result` depends on, renumbered, and their columns."""
        nodes = list(self.nodes)[: result + 1]
        needed = {result, *range(self.params)}
        for index in range(result, self.params - 1, -1):
            if index in needed and nodes[index][0] > _COLUMN:
                needed.update(nodes[index][1:4])
        needed.discard(-1)

        place = {old: new for new, old in enumerate(sorted(needed))}
        order, place[-1] = list(place), -1
        kept: list[Node] = []
        columns: list[int] = []
        for old in order:
            operation, a, b, c, function = nodes[old]
            if operation == _COLUMN:
                columns.append(a)
                a = len(columns) - 1
            elif operation > _COLUMN:
                a, b, c = place[a], place[b], place[c]
            kept.append((operation, a, b, c, function))
        return kept, columns
