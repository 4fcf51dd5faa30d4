"""Findings about a fit, in plain words."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any


class NoteKind(StrEnum):
    """What a :class:`Note` is about. Members compare equal to their lower-case names."""

    # In the order of their bits in csrc/regression/fit.h.
    AT_BOUND = "at_bound"
    NOT_IDENTIFIABLE = "not_identifiable"
    NOT_CONVERGED = "not_converged"
    RUN_REJECTED = "run_rejected"
    EXACT_FIT = "exact_fit"
    RIVAL = "rival"
    FLAT = "flat"
    LACK_OF_FIT = "lack_of_fit"
    TOO_FEW_TO_TEST = "too_few_to_test"
    RESTS_ON_ONE_ROW = "rests_on_one_row"
    HEAVY_TAILS = "heavy_tails"


BITS = {kind: 1 << place for place, kind in enumerate(NoteKind)}

_MESSAGES = {
    NoteKind.AT_BOUND: "At a bound: {}. The bound shapes this fit, and the intervals ignore it.",
    NoteKind.NOT_IDENTIFIABLE: (
        "Not identifiable: the data cannot determine {}, or cannot tell them apart."
    ),
    NoteKind.NOT_CONVERGED: "The fit did not converge; a parameter may be running to infinity.",
    NoteKind.RUN_REJECTED: (
        "A run of neighbouring rows was rejected. They may be a real feature that the model lacks."
    ),
    NoteKind.EXACT_FIT: "Exact fit: the good rows lie on the curve, to within rounding.",
    NoteKind.RIVAL: "A rival solution, with a clearly different curve, fits about as well.",
    NoteKind.FLAT: "The data are flat: the model fits no better than a constant.",
    NoteKind.LACK_OF_FIT: (
        "The residuals follow a pattern, so the model may be wrong and the intervals too narrow."
    ),
    NoteKind.TOO_FEW_TO_TEST: "There are too few rows to tell an outlier, so none was sought.",
    NoteKind.RESTS_ON_ONE_ROW: "Part of the fit rests on a single row, which nothing can check.",
    NoteKind.HEAVY_TAILS: "The noise has heavy tails, so rows are weighted down gradually.",
}


@dataclass(frozen=True)
class Note:
    """One finding about a fit. ``str(note)`` is its message.

    Attributes
    ----------
    kind : NoteKind
    params : tuple of str
        The parameters that it concerns, if any in particular.
    """

    kind: NoteKind
    params: tuple[str, ...] = ()

    @property
    def message(self) -> str:
        return _MESSAGES[self.kind].format(", ".join(self.params))

    @property
    def casts_doubt(self) -> bool:
        """Whether the estimates or their intervals may be wrong."""
        return self.kind not in ("at_bound", "exact_fit", "heavy_tails", "too_few_to_test")

    def __str__(self) -> str:
        return self.message


def read_notes(bits: int, param_bits: Any, names: tuple[str, ...]) -> tuple[Note, ...]:
    """Decode the engine's bits for the fit, and for each of `names`."""
    return tuple(
        Note(kind, tuple(n for n, own in zip(names, param_bits, strict=True) if int(own) & bit))
        for kind, bit in BITS.items()
        if bits & bit
    )
