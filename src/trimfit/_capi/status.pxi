# The version, and what a status means.

cdef extern from "Python.h":
    PyObject *PyExc_ArithmeticError
    PyObject *PyExc_MemoryError
    PyObject *PyExc_ValueError
    # Declared without `except`, so that the exception stays set for the caller.
    void set_error "PyErr_SetString"(PyObject *kind, const char *message)


cdef int api_version() noexcept nogil:
    return API_VERSION


cdef const char *status_message(int status) noexcept nogil:
    if status == OK:
        return "no error"
    if status == NO_MEMORY:
        return "out of memory"
    if status == INVALID:
        return "an argument is NULL, out of its range, or does not apply"
    if status == STOPPED:
        return "the call was stopped"
    if status == MODEL_FAILED:
        return "the model reported an error"
    if status == NOT_FINITE:
        return "no parameters were found at which the model is finite in every row"
    if status == TOO_FEW_ROWS:
        return "there are too few rows for this method"
    if status == DIVERGED:
        return "the filter diverged, because its step is too large for the input"
    return "unknown status"


cdef int set_exception(int status) noexcept nogil:
    if status == OK:
        return 0
    with gil:
        set_error(
            PyExc_MemoryError if status == NO_MEMORY
            else PyExc_ArithmeticError if status == DIVERGED
            else PyExc_ValueError,
            status_message(status),
        )
    return -1
