# This module has no Python names. Other Cython modules cimport it: see capi.pxd.
