"""Time trimfit beside a peer. A `*_speed` module yields its rows from `comparisons()`."""

import time
from collections.abc import Callable
from dataclasses import dataclass

Call = Callable[[], object]


@dataclass(frozen=True)
class Comparison:
    """One workload. `target` is the wanted ratio of the peer's time to ours."""

    work: str
    peer: str
    our_seconds: float
    peer_seconds: float
    target: float

    @property
    def ratio(self) -> float:
        return self.peer_seconds / self.our_seconds


def seconds(call: Call, batch: float = 0.02) -> float:
    """The mean time of a call, over as many calls as take `batch` seconds."""
    calls = 1
    while True:
        start = time.perf_counter()
        for _ in range(calls):
            call()
        elapsed = time.perf_counter() - start
        if elapsed >= batch:
            return elapsed / calls
        calls = max(2 * calls, int(calls * batch / max(elapsed, 1e-7)))


def compare(
    work: str, peer: str, ours: Call, theirs: Call, target: float, *, per: int = 1, rounds: int = 5
) -> Comparison:
    """Warm both up, time them in turns, and keep each one's best. `per` divides the times."""
    ours(), theirs()
    times = [(seconds(ours), seconds(theirs)) for _ in range(rounds)]
    our_best, peer_best = (min(column) / per for column in zip(*times, strict=True))
    return Comparison(work, peer, our_best, peer_best, target)
