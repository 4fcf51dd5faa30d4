"""What the package says of itself."""

import tomllib
from pathlib import Path

import trimfit

ROOT = Path(__file__).parent.parent


def test_the_version_is_the_same_everywhere():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    assert project["version"] == trimfit.__version__
    assert f"\nversion: {trimfit.__version__}\n" in (ROOT / "CITATION.cff").read_text("utf-8")
