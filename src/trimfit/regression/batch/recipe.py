"""The options of a batch."""

import os
from dataclasses import dataclass
from typing import Any

from trimfit._arrays import as_count
from trimfit.regression.methods import Settings
from trimfit.regression.nonlinear import parse_model
from trimfit.regression.observations import check_nan_policy
from trimfit.regression.parameters import Model, Parameters

MAX_WORKERS = 1024


@dataclass(frozen=True)
class Recipe:
    """What all curves share."""

    model: Model
    jac: Model | None
    parameters: Parameters
    settings: Settings
    nan_policy: str


def parse_recipe(
    model: Model,
    p0: Any,
    *,
    bounds: Any = None,
    fixed: Any = None,
    method: Any = "auto",
    noise: str = "auto",
    search: Any = "auto",
    jac: Model | None = None,
    nan_policy: str = "raise",
    rng: Any = 0,
    **unknown: Any,
) -> Recipe:
    if unknown:
        raise TypeError(f"{next(iter(unknown))!r} is not an option of fit")
    check_nan_policy(nan_policy)
    settings = Settings.parse(method, search, noise, rng)
    return Recipe(
        model, jac, parse_model(model, p0, bounds, fixed, jac, settings), settings, nan_policy
    )


def parse_workers(workers: int | None) -> int:
    if workers is not None:
        return as_count(workers, "workers", 1, MAX_WORKERS)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
