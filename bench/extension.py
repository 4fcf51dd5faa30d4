"""Compile a downstream Cython module against the trimfit that is being imported."""

import os
import shutil
import subprocess
import sys
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from pathlib import Path
from types import ModuleType

import trimfit

ROOT = Path(__file__).parent.parent
EXAMPLE = ROOT / "docs/examples/downstream/downstream.pyx"
PROBE = ROOT / "tests/capi/probe.pyx"


def build(source: Path, folder: Path) -> ModuleType:
    """Build `source` in `folder`, and import it."""
    shutil.copy(source, folder)
    subprocess.run(
        [sys.executable, "-m", "Cython.Build.Cythonize", "--inplace", "--quiet", source.name],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": trimfit.get_include()},
        stdout=subprocess.DEVNULL,
        check=True,
    )
    spec = PathFinder.find_spec(source.stem, [str(folder)])
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
