"""Adaptive filters that learn sample by sample, and only from errors that can be trusted.

`TAPA` (linear) and `KTAPA` (kernel) need no tuning. All filters have the methods of `Filter`.
"""

from trimfit._core.filters import DivergenceError
from trimfit.filters._filter import Filter, from_state
from trimfit.filters._kernel_filters import KAPA, KLMS, KTAPA, QKTAPA, KernelFilter
from trimfit.filters._kernels import Gaussian, Kernel, Laplacian, Polynomial, median_gamma
from trimfit.filters._linear_filters import APA, LMS, MCC, NLMS, RLS, TAPA, LinearFilter
from trimfit.filters._run import Run

__all__ = [
    "APA",
    "KAPA",
    "KLMS",
    "KTAPA",
    "LMS",
    "MCC",
    "NLMS",
    "QKTAPA",
    "RLS",
    "TAPA",
    "DivergenceError",
    "Filter",
    "Gaussian",
    "Kernel",
    "KernelFilter",
    "Laplacian",
    "LinearFilter",
    "Polynomial",
    "Run",
    "from_state",
    "median_gamma",
]
