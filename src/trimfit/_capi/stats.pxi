# Selection, losses, scales, and the filters' two products.

cdef bint is_sample(const double *values, size_t n) noexcept nogil:
    """Whether the array is there, and free of NaN."""
    cdef size_t i
    cdef double found = values == NULL
    for i in range(n if values else 0):
        found = 1 if values[i] != values[i] else found
    return found == 0


cdef inline bint is_loss(int loss, double c) noexcept nogil:
    return BISQUARE <= loss <= HAMPEL and 0 < c < INFINITY


cdef inline robust.tf_loss as_loss(int loss, double c) noexcept nogil:
    return robust.tf_loss(<robust.tf_loss_kind>loss, c)


cdef int order(const double *values, size_t n, size_t k, bint summed, double *out) noexcept nogil:
    if out == NULL or not 1 <= k <= n or not is_sample(values, n):
        return INVALID
    cdef double *work = <double *>malloc(robust.TF_SELECT_WORK(n) * sizeof(double))
    if work == NULL:
        return NO_MEMORY
    cdef robust.tf_order found = robust.tf_select(values, n, k, work)
    free(work)
    out[0] = found.sum if summed else found.value
    return OK


cdef int select(const double *values, size_t n, size_t k, double *value) noexcept nogil:
    return order(values, n, k, False, value)


cdef int trimmed_sum(const double *values, size_t n, size_t k, double *total) noexcept nogil:
    return order(values, n, k, True, total)


cdef int loss_rho(int loss, double c, const double *u, size_t n, double *rho) noexcept nogil:
    if rho == NULL or not is_loss(loss, c) or not is_sample(u, n):
        return INVALID
    robust.tf_loss_kernels().rho(as_loss(loss, c), u, n, 1, rho)
    return OK


cdef int loss_weights(
    int loss, double c, const double *u, size_t n, double *weights, double *slopes
) noexcept nogil:
    if weights == NULL or slopes == NULL or not is_loss(loss, c) or not is_sample(u, n):
        return INVALID
    robust.tf_loss_kernels().weights(as_loss(loss, c), u, n, 1, weights, slopes)
    return OK


cdef int m_scale(
    int loss, double c, const double *residuals, size_t n, size_t ddof, double *scale
) noexcept nogil:
    if scale == NULL or ddof >= n or not is_loss(loss, c) or not is_sample(residuals, n):
        return INVALID
    cdef robust.tf_scale_equation equation = robust.tf_half_breakdown(as_loss(loss, c), n, ddof)
    scale[0] = robust.tf_m_scale(&equation, residuals, n, 0, robust.TF_SCALE_EXACT)
    return OK


cdef int tau_scale(
    double c0, double c1, const double *residuals, size_t n, size_t ddof, double *scale
) noexcept nogil:
    if not is_loss(BISQUARE, c1) or m_scale(BISQUARE, c0, residuals, n, ddof, scale) != OK:
        return INVALID
    scale[0] = robust.tf_tau_scale(as_loss(BISQUARE, c1), residuals, n, scale[0])
    return OK


cdef int window_errors(
    const double *rows, size_t n, size_t size, const double *d, const double *weights,
    double *errors,
) noexcept nogil:
    if rows == NULL or d == NULL or weights == NULL or errors == NULL:
        return INVALID
    filters.tf_window_errors(rows, n, size, d, weights, errors)
    return OK


cdef int kernel_expansion(
    int kernel, const double *shape, const double *centers, const double *coefficients,
    size_t size, size_t dimension, const double *x, size_t n, double *output,
) noexcept nogil:
    if shape == NULL or centers == NULL or coefficients == NULL or x == NULL or output == NULL:
        return INVALID
    if not is_in_range(KERNEL, kernel) or dimension == 0:
        return INVALID
    cdef filters.tf_kernel formula = filters.tf_kernel(
        <filters.tf_kernel_kind>kernel, shape[0], 0, 0
    )
    if kernel == POLYNOMIAL:
        if not is_in_range(DEGREE, shape[2]):
            return INVALID
        formula.coef0, formula.degree = shape[1], <int>shape[2]
    return filters.tf_kernel_expansion(
        formula, centers, coefficients, size, dimension, x, n, output, NULL
    )
