"""Report how the library was built and what it runs on."""

import os
import platform
from importlib.metadata import version
from pathlib import Path

import trimfit
from trimfit._core import robust


def get_include() -> str:
    """Return the folder in which Cython finds ``trimfit/capi.pxd``.

    Pass it to ``cythonize(..., include_path=[trimfit.get_include()])``. There are no C headers to
    find, and nothing to link.

    Examples
    --------
    >>> Path(get_include(), "trimfit", "capi.pxd").is_file()
    True
    """
    return str(Path(__file__).parent.parent)


def show_config() -> None:
    """Print the versions in use, and the instruction set that the vector kernels run on.

    The widest set that the machine has is chosen at import. To cap it, set the environment
    variable ``TRIMFIT_ISA`` to ``baseline``, ``avx2`` or ``avx512``.

    Examples
    --------
    >>> show_config()  # doctest: +ELLIPSIS
    trimfit ...
    """
    print(f"trimfit          {trimfit.__version__}")
    print(f"instruction set  {robust.active_isa()} (of {', '.join(robust.available_isas())})")
    print(f"TRIMFIT_ISA      {os.environ.get('TRIMFIT_ISA', 'not set')}")
    print(f"Python           {platform.python_version()}, {platform.platform()}")
    print(f"NumPy, SciPy     {version('numpy')}, {version('scipy')}")
