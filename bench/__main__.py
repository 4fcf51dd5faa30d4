"""Time trimfit beside its peers, on one thread, and print the ratios: python -m bench

It runs once on the machine's best instruction set, and again on AVX2 if that is not the best.
With --write, it also renews the table and the chart of docs/speed.md.
"""

import argparse
import json
import os
import platform
import re
import subprocess
import sys
from dataclasses import asdict
from importlib import import_module
from pathlib import Path

from bench.markdown import table
from bench.timing import Comparison
from trimfit._core import robust

AREAS = ("regression", "filters", "capi")
DOCS = Path(__file__).parent.parent / "docs"


def _duration(seconds: float) -> str:
    size, unit = next(
        pair
        for pair in ((1, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns"), (0, ""))
        if seconds >= pair[0]
    )
    return f"{float(f'{seconds / size:.3g}'):g} {unit}" if size else "0"


def _times(ratio: float) -> str:
    return f"{float(f'{ratio:.3g}' if ratio >= 1 else f'{ratio:.2f}'):,g}×"


def _measure(isa: str, areas: list[str]) -> list[Comparison]:
    """In a process of its own, since the instruction set is chosen at import."""
    threads = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1")
    command = [sys.executable, "-m", "bench", "--json", *areas]
    rows = []
    print(f"\nInstruction set {isa}: the peer's time over ours")
    with subprocess.Popen(
        command, env=os.environ | threads | {"TRIMFIT_ISA": isa}, stdout=subprocess.PIPE
    ) as child:
        for line in child.stdout:
            rows.append(row := Comparison(**json.loads(line)))
            verdict = (
                "" if row.ratio >= row.target else f"  under the target of {_times(row.target)}"
            )
            figures = f"{_duration(row.our_seconds):>9}{_times(row.ratio):>8}"
            print(f"{row.work:50}{row.peer:32}{figures}{verdict}")
    if child.returncode:
        sys.exit(child.returncode)
    return rows


def _chart(rows: list[Comparison], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 0.19 * len(rows) + 1), layout="constrained")
    ax, places = figure.subplots(), range(len(rows))
    colors = ["#1f6fb2" if row.ratio >= row.target else "#d1342f" for row in rows]
    ax.barh(places, [row.ratio - 1 for row in rows], left=1, color=colors, height=0.7)
    ax.plot([row.target for row in rows], places, "k|", label="target")
    ax.axvline(1, color="black", linewidth=0.8)
    ax.set_yticks(places, [f"{row.work} / {row.peer}" for row in rows], fontsize=7)
    ax.set(xscale="log", xlabel="the peer's time over trimfit's", ylim=(len(rows), -1))
    ax.xaxis.set_major_formatter("{x:g}×")
    ax.legend(frameon=False)
    figure.savefig(path, dpi=100)


def _write(runs: dict[str, list[Comparison]]) -> None:
    best = next(iter(runs.values()))
    lines = [
        (
            row.work,
            row.peer,
            _duration(row.our_seconds),
            _duration(row.peer_seconds),
            _times(row.target),
            *(_times(same.ratio) for same in every),
        )
        for row, *every in zip(best, *runs.values(), strict=True)
    ]
    info = Path("/proc/cpuinfo")
    processor = re.findall("model name.*: (.*)", info.read_text() if info.exists() else "")[:1] or [
        platform.machine()
    ]
    header = ["Work", "Peer", "trimfit", "The peer", "Target", *(f"Ratio, {isa}" for isa in runs)]
    machine = f"{processor[0]}, {os.cpu_count()} cores, Python {platform.python_version()}."
    text = f"{machine}\n\n{table(header, lines)}"
    page, mark = DOCS / "speed.md", "<!-- measured -->"
    before, _, after = page.read_text().split(mark)
    page.write_text(f"{before}{mark}\n\n{text}\n\n{mark}{after}")
    _chart(best, DOCS / "images" / "speed.png")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("areas", nargs="*", default=list(AREAS), help=", ".join(AREAS))
    parser.add_argument("--write", action="store_true")
    parser.add_argument("--json", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.json:
        for area in arguments.areas:
            for row in import_module(f"bench.{area}_speed").comparisons():
                print(json.dumps(asdict(row)), flush=True)
        return
    sets = [robust.active_isa(), *["avx2"] * (robust.active_isa() == "avx512")]
    runs = {isa: _measure(isa, arguments.areas) for isa in sets}
    if arguments.write:
        _write(runs)


if __name__ == "__main__":
    main()
