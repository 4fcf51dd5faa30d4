"""What the installed package says of itself, and what importing it loads."""

import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import trimfit

ROOT = Path(__file__).parent.parent
HEAVY = {"scipy", "pandas", "matplotlib", "sklearn", "dask", "tqdm"}


def test_the_version_is_the_same_everywhere():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    assert project["version"] == trimfit.__version__
    assert f"\nversion: {trimfit.__version__}\n" in (ROOT / "CITATION.cff").read_text("utf-8")


@pytest.mark.parametrize("code", ["from trimfit import fit, filters", "import trimfit.capi"])
def test_importing_loads_nothing_heavy(code):
    script = f"{code}; import sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "numpy" in loaded
    assert HEAVY.isdisjoint(loaded)
