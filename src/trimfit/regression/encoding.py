"""From the X of a linear model to numeric columns with names."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from trimfit._arrays import Floats, as_floats
from trimfit._core.regression import MAX_PARAMS


@dataclass(frozen=True)
class Encoding:
    """A categorical column becomes a dummy for each level, but for a baseline."""

    keys: tuple[Any, ...] | None  # a table's columns; None for an array
    levels: Mapping[Any, tuple[tuple[Any, ...], int]]  # by key: the levels, and how many to skip
    names: tuple[str, ...]

    @classmethod
    def learn(cls, x: Any, intercept: bool) -> "Encoding":
        x = _as_table(x)
        if not hasattr(x, "columns"):
            return cls(None, {}, tuple(f"x{j + 1}" for j in range(_as_matrix(x, None).shape[1])))
        if not x.columns.is_unique:
            raise ValueError(f"X has two columns named {x.columns[x.columns.duplicated()][0]!r}")
        levels: dict[Any, tuple[tuple[Any, ...], int]] = {}
        names: list[str] = []
        for key, column in x.items():
            if not _is_categorical(column):
                names.append(str(key))
                continue
            found = tuple(
                column.astype("category").cat.remove_unused_categories().cat.categories.tolist()
            )
            if len(found) > MAX_PARAMS:
                raise ValueError(
                    f"X[{key!r}] has {len(found):,} categories, and at most {MAX_PARAMS} fit; "
                    "is it a label, or numbers stored as text?"
                )
            # Without an intercept, the first categorical column takes its place.
            baseline = int(intercept or bool(levels))
            levels[key] = found, baseline
            names += [f"{key}[{level}]" for level in found[baseline:]]
        return cls(tuple(x.columns), levels, tuple(names))

    def apply(self, x: Any) -> Floats:
        """Rows by columns, with positive strides; NaN where a value is missing."""
        if np.ndim(x) == 1 and hasattr(x, "iloc") and set(self.keys or [None]) <= set(x.index):
            x = x.to_dict()  # one row of a table
        x = _as_table(x)
        if self.keys is None or not hasattr(x, "columns"):
            if self.levels:
                raise TypeError(f"X must be a DataFrame with the columns {list(self.keys or ())}")
            return _as_matrix(x, len(self.names))
        if absent := [key for key in self.keys if key not in x.columns]:
            raise ValueError(f"X lacks the columns {absent}")
        if tuple(x.columns) == self.keys and all(dtype == np.float64 for dtype in x.dtypes):
            return _as_matrix(x.to_numpy(), len(self.names))
        blocks = [
            self._dummies(x[key], key) if key in self.levels else as_floats(x[key], f"X[{key!r}]")
            for key in self.keys
        ]
        return np.column_stack(blocks)

    def _dummies(self, column: Any, key: Any) -> Floats:
        import pandas

        levels, baseline = self.levels[key]
        codes, missing = pandas.Index(levels).get_indexer(column), column.isna().to_numpy()
        if (unknown := (codes < 0) & ~missing).any():
            raise ValueError(f"X[{key!r}] holds {column[unknown].iloc[0]!r}, which was not fitted")
        return np.where(
            missing[:, None], np.nan, codes[:, None] == np.arange(baseline, len(levels))
        )


def _as_table(x: Any) -> Any:
    if isinstance(x, Mapping):
        import pandas

        return pandas.DataFrame(x if any(map(np.ndim, x.values())) else [x])
    return x.to_frame() if hasattr(x, "to_frame") and x.name is not None else x


def _is_categorical(column: Any) -> bool:
    if column.dtype.name == "object":
        return any(isinstance(item, str) for item in column)
    return bool(column.dtype.kind in "OU")


def _as_matrix(x: Any, columns: int | None) -> Floats:
    fortran = type(x) is np.ndarray and x.flags.f_contiguous
    matrix = as_floats(x.T, "X").T if fortran else as_floats(x, "X")  # either order needs no copy
    if matrix.ndim < 2:  # one predictor, or one row of several
        matrix = matrix.reshape((-1, 1) if columns in (None, 1) else (1, -1))
    if matrix.ndim != 2 or columns not in (None, matrix.shape[1]):
        raise ValueError(f"X must be rows by {columns or 'some'} columns, not {matrix.shape}")
    return matrix
