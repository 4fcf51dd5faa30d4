"""Fit the curves of a batch, in pieces on threads.

The user's function is only ever called from the caller's thread. Workers run tapes, in C.
"""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trimfit._arrays import Flags, Floats
from trimfit._core import regression as core
from trimfit.regression import engine
from trimfit.regression.batch.progress import Progress
from trimfit.regression.batch.recipe import Recipe
from trimfit.regression.bound_model import BoundModel, quietly
from trimfit.regression.nonlinear import complete_start
from trimfit.regression.observations import Observations, find_missing
from trimfit.regression.predictors import BatchX
from trimfit.regression.results.fits import Fits

PIECE_VALUES = 4096  # a piece has about this many values at most, and so takes some 50 ms
PIECES_PER_WORKER = 16
SIGNAL_POLL = 0.1  # seconds; an endless wait can sleep through Ctrl-C
CHECK_EVERY = 64  # of the curves that share an x, these have the tape checked at their answer
WITNESSES = 7  # other curves that are checked when one fails
MISTAKE = 5  # if the model fails on this many different x before it has worked, the call is wrong

Indices = NDArray[np.intp]


@dataclass(frozen=True)
class Piece:
    """Some curves with equal x."""

    bound: BoundModel
    table: Floats
    start: Floats | None
    curves: Indices
    rank: int  # of the first one, among all that share the x


@dataclass
class Runner:
    """`masked` marks the missing values that `nan_policy` has no say over."""

    recipe: Recipe
    x: BatchX
    data: Observations
    start: Floats | None
    masked: Flags | bool
    progress: Progress
    has_worked: bool = False
    errors: dict[int, str] = field(default_factory=dict)
    untraced: str = ""

    def run(self, workers: int) -> Fits:
        data, count = self.data, len(self.recipe.parameters.free)
        self.records = np.zeros(len(data.y), core.record_dtype(count, data.rows, data.width))
        self.cancel = core.Cancel() if workers > 1 else None
        running: deque[tuple[Piece, Future[None]]] = deque()
        with np.errstate(all="ignore"), ThreadPoolExecutor(workers) as pool:
            try:
                for piece in self._pieces(workers):
                    if piece.bound.untraced:
                        self._call_back(piece)
                    elif workers == 1:
                        self._fit(piece, piece.bound.source)
                        self._check(piece)
                    else:
                        running.append((piece, pool.submit(self._fit, piece, piece.bound.source)))
                        self._collect(running, 4 * workers)
                self._collect(running, 0)
            finally:
                if self.cancel is not None:
                    self.cancel.is_set = True
        recipe = self.recipe
        parts = recipe.parameters, data, recipe.settings.method, recipe.model, self.x
        return Fits(self.records, *parts, self.untraced, self.errors)

    def _collect(self, running: deque[tuple[Piece, Future[None]]], leave: int) -> None:
        while len(running) > leave:
            piece, future = running.popleft()
            while not wait([future], SIGNAL_POLL).done:
                pass
            future.result()
            self._check(piece)

    def _pieces(self, workers: int) -> Iterator[Piece]:
        recipe, data = self.recipe, self.data
        size = len(data.y) // (PIECES_PER_WORKER * workers) if workers > 1 else len(data.y)
        size = max(min(size, PIECE_VALUES // data.rows), 1)
        classes = self.x.classes(len(data.y)) if len(data.y) else []
        for tried, curves in enumerate(classes, 1):
            x = self.x.of_curve(curves[0])
            start = _rows_of(self.start, curves)
            start = complete_start(recipe.model, start, x, recipe.parameters)
            bound = BoundModel(
                recipe.model, recipe.jac, recipe.parameters, x, data.rows, data.width
            )
            table = x.table(data.rows)
            try:
                if not bound.confirm_tape(_rows_of(start, 0)):
                    bound.use_callback(start)
            except Exception as error:
                if not self.has_worked and tried == min(MISTAKE, len(classes)):
                    raise
                self._fail(Piece(bound, table, start, curves, 0), error)
                continue
            self.has_worked = True
            for rank in range(0, len(curves), size):
                part = slice(rank, rank + size)
                yield Piece(bound, table, _rows_of(start, part), curves[part], rank)

    def _fit(self, piece: Piece, source: core.Source) -> None:
        recipe, data = self.recipe, self.data.of_curves(piece.curves)
        missing_x = core.missing_rows(piece.table, or_infinite=False)
        absent = find_missing(data.y, data.sigma, missing_x)
        refused: Any = np.zeros(len(absent), bool)
        if absent.any():
            masked = self.masked if isinstance(self.masked, bool) else self.masked[piece.curves]
            unexcused = absent & ~(missing_x & self.x.shared.masked | masked)
            refused = unexcused.any(axis=1) & (recipe.nan_policy == "raise")
            data.y[absent | refused[:, None]] = np.nan
        cancel = None if piece.bound.untraced else self.cancel
        records = engine.run(
            source, piece.table, data, piece.start, recipe.parameters, recipe.settings, cancel
        )
        records["status"][refused] = engine.MISSING
        _whole(self.records)[piece.curves] = _whole(records)

    def _check(self, piece: Piece) -> None:
        """A wrong tape fails nearly everywhere. One that fails at a single wild answer, where
        rounding is magnified, sends only that curve to the callback, as `fit` would.
        """
        bound, params, redone = piece.bound, self.records["params"], 0
        for i in range(-piece.rank % CHECK_EVERY, len(piece.curves), CHECK_EVERY):
            if bound.untraced or bound.confirm_tape(params[piece.curves[i]]):
                continue
            reason, others = bound.untraced, np.delete(piece.curves, i)[:WITNESSES]
            agreed = 0
            for curve in others:
                bound.untraced = ""
                agreed += bound.confirm_tape(params[curve])
            bound.untraced = reason
            if 2 * agreed > len(others):
                one = slice(i, i + 1)
                start = _rows_of(piece.start, one)
                self._call_back(Piece(bound, piece.table, start, piece.curves[one], 0))
                bound.untraced = self.untraced = ""
                redone += 1
        if bound.untraced:
            self._call_back(piece)
        else:
            self.progress.advance(len(piece.curves) - redone)

    def _call_back(self, piece: Piece) -> None:
        self.untraced = piece.bound.untraced
        for i in range(len(piece.curves)):
            one = Piece(
                piece.bound, piece.table, _rows_of(piece.start, i), piece.curves[i : i + 1], 0
            )
            source = piece.bound.callback()
            with quietly:
                self._fit(one, source)
            if source.error is not None:
                self._explain(one.curves, source.error)
            self.progress.advance(1)

    def _fail(self, piece: Piece, error: Exception) -> None:
        def broken(params: Floats) -> Floats:
            raise error

        values = self.data.rows * self.data.width
        self._fit(piece, core.CallbackSource(broken, None, piece.bound.count, values, 0))
        self._explain(piece.curves, error)
        self.progress.advance(len(piece.curves))

    def _explain(self, curves: Indices, error: BaseException) -> None:
        if not isinstance(error, Exception):  # Ctrl-C, say
            raise error
        self.errors.update(dict.fromkeys(curves.tolist(), f"the model raised {error!r}"))


def _rows_of(start: Floats | None, curves: Indices | slice | int) -> Floats | None:
    return start if start is None or start.ndim == 1 else start[curves]


def _whole(records: engine.Records) -> NDArray[np.void]:
    """Without their fields, records copy as plain bytes."""
    return records.view((np.void, records.itemsize))
