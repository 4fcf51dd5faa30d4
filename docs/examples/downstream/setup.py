from Cython.Build import cythonize
from setuptools import setup

import trimfit

setup(
    ext_modules=cythonize("downstream.pyx", include_path=[trimfit.get_include()], build_dir="build")
)
