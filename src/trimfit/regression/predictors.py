"""The x that a model is called with: an array, a tuple, a dict or a DataFrame."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from trimfit._arrays import Floats, as_numbers, is_lazy

Kind = Literal["array", "tuple", "dict", "frame", "other"]


@dataclass(frozen=True)
class Predictors:
    """A private copy of x, as named parts. An array is one part."""

    kind: Kind
    parts: Mapping[Any, Any]
    masked: bool = False  # then its NaNs are rows to leave out

    @classmethod
    def parse(cls, x: Any) -> "Predictors":
        if type(x) is not np.ndarray:
            if isinstance(x, Mapping) or hasattr(x, "columns"):
                keys = x if isinstance(x, Mapping) else x.columns
                parts = {key: _column(x[key], f"x[{key!r}]") for key in keys}
                masked = any(np.ma.isMaskedArray(x[key]) for key in keys)
                return cls("dict" if isinstance(x, Mapping) else "frame", parts, masked)
            if isinstance(x, tuple | list) and x and np.ndim(x[0]) > 0:
                parts = {i: as_numbers(part, f"x[{i}]").copy() for i, part in enumerate(x)}
                masked = any(map(np.ma.isMaskedArray, x))
                if len({part.shape for part in parts.values()}) > 1:
                    return cls("tuple", parts, masked)
                return cls("array", {0: np.stack(list(parts.values()))}, masked)
            if not (isinstance(x, tuple | list | range | int | float) or hasattr(x, "__array__")):
                return cls("other", {0: x})
        return cls("array", {0: as_numbers(x, "x").copy()}, isinstance(x, np.ma.MaskedArray))

    def convert(self, part: Any) -> Any:
        """A private copy of what is to be a part of such an x."""
        return (
            _column(part, "x") if self.kind in ("dict", "frame") else as_numbers(part, "x").copy()
        )

    def fresh(self) -> Any:
        """A new x in the caller's form, which the model is free to change."""
        if self.kind == "array":
            return self.parts[0].copy()
        if self.kind == "other":
            return self.parts[0]
        if self.kind == "frame":
            import pandas

            return pandas.DataFrame(self.parts, copy=True)
        parts = {key: v.copy() if isinstance(v, np.ndarray) else v for key, v in self.parts.items()}
        return parts if self.kind == "dict" else tuple(parts.values())

    @property
    def line(self) -> Floats | None:
        """x as a 1-D array, if it is a single real predictor."""
        (first, *others) = self.parts.values()
        if others or self.kind == "other" or np.asarray(first).dtype.kind not in "fi":
            return None
        return np.ravel(first).astype(float) if np.squeeze(first).ndim <= 1 else None

    def row_axis(self, key: Any, rows: int) -> int | None:
        """The axis along which a part runs over the rows. As in SciPy, the last one comes first."""
        shape: Any = np.shape(self.parts[key]) if self.kind != "other" else ()
        return None if rows not in shape[:1] + shape[-1:] else -1 if shape[-1] == rows else 0

    def table(self, rows: int) -> Floats:
        """The real predictors that line up with the rows, one in each column."""
        columns: list[Floats] = []
        for part in self.parts.values():
            if isinstance(part, np.ndarray) and part.dtype.kind in "fi" and part.size:
                if part.ndim == 2 and part.shape[0] == rows != part.shape[1]:
                    columns.append(part)
                elif part.size == rows or (
                    part.ndim > 1 and rows in (part.shape[-1], part[0].size)
                ):
                    columns.append(part.reshape(-1, rows).T)
        if len(columns) == 1 and columns[0].dtype.kind == "f":
            return columns[0]
        return np.concatenate([np.empty((rows, 0)), *columns], axis=1)

    def mapped(self, function: Callable[[Any, Any], Any]) -> "Predictors":
        return Predictors(self.kind, {key: function(key, v) for key, v in self.parts.items()})

    def equals(self, other: "Predictors") -> bool:
        if self.kind == "other":
            return other.parts.get(0) is self.parts[0]
        return self.parts.keys() == other.parts.keys() and all(
            np.array_equal(part, other.parts[key], np.asarray(part).dtype.kind in "fc")
            for key, part in self.parts.items()
        )


@dataclass(frozen=True)
class BatchX:
    """The x of a batch: parts that all curves share, and parts with a leading axis over them."""

    shared: Predictors
    by_curve: Mapping[Any, Any]

    @classmethod
    def parse(cls, x: Any, shape: tuple[int, int]) -> "BatchX":
        """`shape` is that of Y. A part that has this shape belongs to the curves."""
        if isinstance(x, tuple | Mapping) and len(x):
            parts = dict(x) if isinstance(x, Mapping) else dict(enumerate(x))
            kind: Kind = "dict" if isinstance(x, Mapping) else "tuple"
            own = {key: part for key, part in parts.items() if np.shape(part) == shape}
        else:
            kind, parts = "array", {0: x}
            own = parts if np.shape(x)[:1] + np.shape(x)[1:][-1:] == shape else {}
        if not own:
            return cls(Predictors.parse(x), {})
        blank = Predictors(kind, {}, any(map(np.ma.isMaskedArray, parts.values())))
        shared = {key: None if key in own else blank.convert(part) for key, part in parts.items()}
        own = {key: part if is_lazy(part) else blank.convert(part) for key, part in own.items()}
        return cls(replace(blank, parts=shared), own)

    def of_curve(self, index: int) -> Predictors:
        if not self.by_curve:
            return self.shared
        own = {key: np.asarray(part[index]) for key, part in self.by_curve.items()}
        parts = {**self.shared.parts, **own}
        if self.shared.kind == "tuple":
            return replace(Predictors.parse(tuple(parts.values())), masked=self.shared.masked)
        return replace(self.shared, parts=parts)

    def of_curves(self, index: Any) -> "BatchX":
        return BatchX(self.shared, {key: part[index] for key, part in self.by_curve.items()})

    def classes(self, curves: int) -> list[NDArray[np.intp]]:
        """The indices of the curves, grouped by equal x."""
        if not self.by_curve:
            return [np.arange(curves)]
        found: dict[bytes, list[int]] = {}
        for index, parts in enumerate(zip(*self.by_curve.values(), strict=True)):
            found.setdefault(b"".join(part.tobytes() for part in parts), []).append(index)
        return [np.array(indices) for indices in found.values()]


def _column(value: Any, name: str) -> Any:
    """Whole numbers stay usable as indices, and labels and flags stay as they are."""
    array: NDArray[Any] = np.asarray(value)
    if array.ndim == 0:
        return value
    if array.dtype.kind in "iu" and not np.ma.is_masked(value):
        return array.astype(np.int64)
    if array.dtype.kind in "bUSmM" or (
        array.dtype.kind == "O" and any(isinstance(item, str) for item in array.flat)
    ):
        return array.copy()
    return as_numbers(value, name).copy()
