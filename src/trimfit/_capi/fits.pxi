# Linear fits, and fits of a model given as a callback.

cdef extern from "regression/fit.h":
    enum:
        TF_NOT_IDENTIFIABLE
        TF_NOT_CONVERGED


cdef struct Answer:
    regression.tf_result arrays  # one allocation, which starts at `params`
    regression.tf_summary summary


cdef struct FitState:  # what a Fit points to
    regression.tf_options options
    tf_stop stop
    size_t rows, params
    bint absolute_sigma
    double *inputs[SIGMA + 1]  # owned; each may be NULL
    Answer answer  # owned; its arrays are NULL before the first good fit


# The constants of each method are read once from the Python classes, which define them.
cdef regression.tf_method METHODS[MM + 1]
cdef regression.tf_method MM_METHODS[HAMPEL + 1]


cdef regression.tf_method members_of(method) except *:
    from trimfit.regression.methods import Settings

    cdef regression.Options options = Settings.parse(method, "auto", "auto", 0).options
    return options.options.method


cdef int read_methods() except -1:
    from trimfit.regression import methods

    for index, name in enumerate(["auto", "ls", "lmeds", "lts", "s", "tau", "mm"]):
        METHODS[index] = members_of(name)
    for index, name in enumerate(["bisquare", "hampel"]):
        MM_METHODS[index] = members_of(methods.MM(loss=name))
    return 0


read_methods()


cdef regression.tf_method take_method(int kind, Given *given) noexcept nogil:
    cdef regression.tf_method method = METHODS[kind], second
    if kind == MM:
        method = take_method(<int>take(given, MM_START, S), given)
        second = MM_METHODS[<int>take(given, MM_LOSS, BISQUARE)]
        method.mm, method.mm_from_ls = True, take(given, MM_FROM_LS, second.mm_from_ls) != 0
        method.mm_scale_loss, method.mm_loss = second.mm_scale_loss, second.mm_loss
        method.mm_ddof = take(given, MM_DDOF, second.mm_ddof)
    if kind in (LMEDS, LTS):
        method.h = <size_t>take(given, H, method.h)
    if kind == LTS:
        method.trim = take(given, TRIM, method.trim)
    if kind in (S, TAU):
        method.ddof = take(given, DDOF, method.ddof)
    if kind == TAU:
        method.scale_loss.tuning = take(given, C0, method.scale_loss.tuning)
        method.tau_loss.tuning = take(given, C1, method.tau_loss.tuning)
    return method


cdef regression.tf_effort take_effort(Given *given) noexcept nogil:
    cdef regression.tf_effort effort = regression.tf_effort(0, 0, take(given, EVOLVE, 0) != 0, 0, 0)
    if effort.evolve:
        effort.population = <size_t>take(given, POPULATION, 0)
        effort.generations = <size_t>take(given, GENERATIONS, 0)
    else:
        effort.starts = <size_t>take(given, STARTS, 0)
        effort.max_calls = <size_t>take(given, MAX_CALLS, 0)
    return effort


cdef int fit_create(
    int method, size_t rows, size_t params, const int *keys, const double *values, size_t count,
    Fit **handle,
) noexcept nogil:
    cdef Given given
    cdef regression.tf_options options
    if handle == NULL or not AUTO <= method <= MM or not gather(keys, values, count, &given):
        return INVALID
    options.method, options.effort = take_method(method, &given), take_effort(&given)
    options.noise = <regression.tf_noise_law><int>take(&given, NOISE, ANY_NOISE)
    options.seed = <uint64_t>take(&given, SEED, 0)
    cdef bint absolute_sigma = take(&given, ABSOLUTE_SIGMA, 0) != 0
    # The limit on rows keeps every size in bytes from overflowing.
    if given.keys or not 1 <= rows <= SIZE_MAX >> 16 or not 1 <= params <= regression.TF_MAX_PARAMS:
        return INVALID

    cdef FitState *fit = <FitState *>calloc(1, sizeof(FitState))
    if fit == NULL:
        return NO_MEMORY
    fit.options, fit.rows, fit.params, fit.absolute_sigma = options, rows, params, absolute_sigma
    handle[0] = <Fit *>fit
    return OK


cdef void fit_destroy(Fit *handle) noexcept nogil:
    cdef FitState *fit = <FitState *>handle
    cdef int what
    if fit != NULL:
        for what in range(SIGMA + 1):
            free(fit.inputs[what])
        free(fit.answer.arrays.params)
        free(fit)


cdef int fit_set(Fit *handle, int what, const double *values) noexcept nogil:
    cdef FitState *fit = <FitState *>handle
    if fit == NULL or not START <= what <= SIGMA:
        return INVALID
    cdef size_t size = (fit.rows if what == SIGMA else fit.params) * sizeof(double)
    cdef double *copy = NULL
    if values != NULL:
        copy = <double *>malloc(size)
        if copy == NULL:
            return NO_MEMORY
        memcpy(copy, values, size)
    free(fit.inputs[what])
    fit.inputs[what] = copy
    return OK


cdef int fit_set_stop(Fit *handle, ShouldStop should_stop, void *context) noexcept nogil:
    if handle == NULL:
        return INVALID
    (<FitState *>handle).stop = tf_stop(should_stop, context)
    return OK


cdef bint starts_within_bounds(const FitState *fit) noexcept nogil:
    cdef const double *start = fit.inputs[START]
    cdef size_t j
    for j in range(fit.params if start else 0):
        if (
            not (isfinite(start[j]) or isnan(start[j]))
            or (fit.inputs[LOWER] != NULL and start[j] < fit.inputs[LOWER][j])
            or (fit.inputs[UPPER] != NULL and start[j] > fit.inputs[UPPER][j])
        ):
            return False
    return True


cdef double *allocate_answer(Answer *answer, size_t n, size_t p) noexcept nogil:
    """Lay the arrays out, and return n more doubles of workspace among them, or NULL."""
    cdef regression.tf_result *arrays = &answer.arrays
    arrays.params = <double *>calloc((2 * p * (p + 1) + 3 * n) * sizeof(double) + n + p, 1)
    if arrays.params == NULL:
        return NULL
    arrays.root = arrays.params + p
    arrays.null = arrays.root + p * (p + 1)
    arrays.residuals = arrays.null + p * p
    arrays.weights = arrays.residuals + n
    arrays.outliers = <unsigned char *>(arrays.weights + 2 * n)
    arrays.param_notes = arrays.outliers + n
    arrays.summary = &answer.summary
    return arrays.weights + n


cdef int solve(
    FitState *fit, const regression.tf_source *source, regression.tf_table x, const double *y,
    bint allows_infinite_x,
) noexcept nogil:
    """Fit into a new answer, which replaces the old one only on success."""
    cdef Answer answer
    cdef size_t i, j
    cdef double cell
    if y == NULL or (x.data == NULL and x.columns > 0) or not starts_within_bounds(fit):
        return INVALID
    cdef double *present = allocate_answer(&answer, fit.rows, fit.params)
    if present == NULL:
        return NO_MEMORY
    for i in range(fit.rows):
        present[i] = y[i]
        for j in range(x.columns):
            cell = x.data[i * x.columns + j]
            if isnan(cell) or not (allows_infinite_x or isfinite(cell)):
                present[i] = NAN

    cdef regression.tf_data data = regression.tf_data(
        fit.rows, 1, present, fit.inputs[SIGMA], fit.absolute_sigma, x, fit.inputs[START],
        fit.inputs[LOWER], fit.inputs[UPPER],
    )
    cdef int status = regression.tf_fit(source, &data, &fit.options, &fit.stop, &answer.arrays)
    if status == OK:
        fit.answer, answer = answer, fit.answer
        fit.answer.arrays.summary = &fit.answer.summary
    free(answer.arrays.params)
    return status


cdef int fit_linear(Fit *handle, const double *x, const double *y, bint intercept) noexcept nogil:
    cdef FitState *fit = <FitState *>handle
    # The design is centred inside, so a start or a bound would not mean what it says.
    if fit == NULL or fit.inputs[START] or fit.inputs[LOWER] or fit.inputs[UPPER]:
        return INVALID
    cdef size_t columns = fit.params - (intercept != 0)
    cdef regression.tf_design design = regression.tf_design_source(
        regression.tf_table(x, columns, columns, 1), intercept != 0
    )
    return solve(fit, &design.source, design.table, y, False)


cdef int fit_curve(
    Fit *handle, Model model, Model jacobian, void *context, const double *x, size_t columns,
    const double *y,
) noexcept nogil:
    cdef FitState *fit = <FitState *>handle
    if fit == NULL or model == NULL:
        return INVALID
    cdef regression.tf_callback callback = regression.tf_callback_source(
        fit.params, fit.rows, model, jacobian, context, DBL_EPSILON
    )
    return solve(fit, &callback.source, regression.tf_table(x, columns, columns, 1), y, True)


cdef double covariance(const FitState *fit, size_t i, size_t j) noexcept nogil:
    cdef const regression.tf_result *arrays = &fit.answer.arrays
    cdef size_t k, width = fit.params + 1
    cdef double total = 0
    if (arrays.param_notes[i] | arrays.param_notes[j]) & TF_NOT_IDENTIFIABLE:
        return INFINITY
    for k in range(width):
        total += arrays.root[i * width + k] * arrays.root[j * width + k]
    return total


cdef double entry(const FitState *fit, int what, size_t i) noexcept nogil:
    cdef const Answer *answer = &fit.answer
    if what == PARAMS:
        return answer.arrays.params[i]
    if what == COVARIANCE:
        return covariance(fit, i // fit.params, i % fit.params)
    if what == RESIDUALS:
        return answer.arrays.residuals[i]
    if what == WEIGHTS:
        return answer.arrays.weights[i]
    if what == OUTLIERS:
        return answer.arrays.outliers[i]
    if what == SCALE:
        return answer.summary.scale
    if what == OBJECTIVE:
        return answer.summary.objective
    if what == NOISE_LAW:
        return answer.summary.noise_law
    if what == CONVERGED:
        return not answer.summary.notes & TF_NOT_CONVERGED
    return answer.summary.notes


cdef int fit_read(const Fit *handle, int what, double *out, size_t room) noexcept nogil:
    cdef const FitState *fit = <const FitState *>handle
    if fit == NULL or out == NULL or fit.answer.arrays.params == NULL:
        return INVALID
    cdef size_t i, length = (
        fit.params if what == PARAMS
        else fit.params * fit.params if what == COVARIANCE
        else fit.rows if what <= OUTLIERS
        else 1
    )
    if not PARAMS <= what <= NOTES or room < length:
        return INVALID
    for i in range(length):
        out[i] = entry(fit, what, i)
    return OK
