#include "regression/inference/report.h"

#include "regression/inference/pattern.h"

#define FLAT_CHANCE 0.01

/* Turns a strided vector of changes in the engine's parameters into the caller's. */
static void uncenter(const tf_model *model, double *vector, size_t stride) {
    for (size_t j = 1; model->centers && j < model->params; j++)
        vector[0] -= model->centers[j] * vector[j * stride];
}

/* Marks the parameters that take part in `null`, a direction in which the fit does not change. */
static void mark_unidentified(const tf_problem *problem, double *null, size_t last,
                              unsigned char *notes) {
    const size_t p = problem->params;
    const double own = fabs(null[last * p]) * sqrt(tf_lsq_product(&problem->lsq, last, last));
    const double level = fabs(null[0]);
    uncenter(problem->model, null, p);
    notes[last] |= TF_NOT_IDENTIFIABLE;
    for (size_t j = 0; j < last; j++)
        if (fabs(null[j * p]) * sqrt(tf_lsq_product(&problem->lsq, j, j)) > 1e-4 * own &&
            (j > 0 || fabs(null[0]) > 1e-9 * level))
            notes[j] |= TF_NOT_IDENTIFIABLE;
}

/* The covariance is that of least squares on the good rows, plus d d', where d leads from there to
 * the estimate. Given the residuals, d is fixed and independent of the error of least squares, so
 * the sum is the estimate's mean squared error, whatever the estimator. */
static void write_root(tf_screen *screen, const tf_estimate *estimate, double sigma,
                       const tf_result *result) {
    const tf_problem *const problem = screen->tester.problem;
    const size_t p = problem->params;
    double *const root = screen->tester.root;
    for (size_t l = 0; l < p; l++) {
        const bool identified = problem->lsq.inverse_pivots[l] > 0;
        if (!identified)
            mark_unidentified(problem, root + l, l, result->param_notes);
        for (size_t j = 0; j < p; j++) {
            const bool involved = !identified && result->param_notes[j] & TF_NOT_IDENTIFIABLE;
            result->root[j * (p + 1) + l] = identified ? sigma * root[j * p + l] : 0;
            result->null[j * p + l] = involved ? root[j * p + l] / root[l * p + l] : 0;
        }
        result->root[l * (p + 1) + p] = estimate->point.params[l] - screen->best.point.params[l];
    }
}

/* A few rows cannot tell noise laws apart, and yet the law decides which parameters are well known.
 * So the root of a fit whose law was chosen becomes that of a sandwich, T T' B T T', whose filling
 * B holds each row's variance averaged over the laws. */
static void allow_for_other_laws(tf_screen *screen, tf_matrix jacobian, double sigma,
                                 double *root) {
    tf_problem *const problem = screen->tester.problem;
    const size_t p = problem->params, side = p + 1;
    tf_lsq *const lsq = &problem->lsq;
    double *const filling = problem->sizes, *const row = problem->step;
    tf_mean_variance(&screen->tester.laws, screen->best.point.residuals, filling);
    for (size_t i = 0; i < problem->rows; i++)
        filling[i] =
            problem->weights[i] > 0 ? filling[i] * problem->weights[i] / tf_square(sigma) : 0;
    tf_spread(problem, filling);
    tf_lsq_form(lsq, jacobian, filling, filling, screen->best.point.residuals);
    tf_lsq_factor(lsq, NULL, TF_PIVOT_FOR_COVARIANCE);

    /* With B = U' U, the new root is T (U T)'. U T is well scaled, and a triangle like both. */
    double *const product = screen->tester.root;
    for (size_t j = 0; j < p; j++)
        for (size_t l = j; l < p; l++) {
            double sum = 0;
            for (size_t k = j; k <= l && lsq->inverse_pivots[j] > 0; k++)
                sum += root[k * side + l] != 0 ? lsq->upper[j * side + k] * root[k * side + l] : 0;
            product[j * p + l] = sum * sqrt(lsq->inverse_pivots[j]) / sigma;
        }
    for (size_t j = 0; j < p && tf_spend(problem->job, p * p); j++) {
        tf_copy(row, root + j * side, p);
        for (size_t l = 0; l < p; l++) {
            root[j * side + l] = 0;
            for (size_t k = l; k < p; k++)
                root[j * side + l] += row[k] * product[l * p + k];
        }
    }
}

/* Whether a nonlinear model explains the good rows no better than their mean does. */
static bool is_flat(const tf_screen *screen) {
    const tf_problem *const problem = screen->tester.problem;
    const tf_trimmed *const best = &screen->best;
    const double dof = tf_freedom(problem, best), extra = (double)problem->params - 1;
    if (problem->model->linear_count == problem->params || problem->model->linear_count == 0 ||
        problem->params < 3 || dof < 1 || problem->values > problem->rows)
        return false;
    const double squares = tf_total_squares(problem, best->kept, best->precision);
    /* The F test, through the tail for two degrees of freedom, scaled to the number there are. */
    const double critical = expm1(-2 * log(FLAT_CHANCE) / dof) * (0.5 + extra / 4);
    return squares <= best->point.objective * (1 + critical);
}

/* Whether some parameter rests on a single row, which no test can then check. */
static bool rests_on_one_row(tf_screen *screen, tf_matrix jacobian) {
    const tf_problem *const problem = screen->tester.problem;
    const tf_trimmed *const best = &screen->best;
    if (tf_is_affine(problem) || problem->rows > 1000 || !tf_can_screen(problem))
        return false;
    tf_dense()->row_norms(jacobian, screen->tester.root, problem->sizes);
    bool found = false;
    for (size_t i = 0; i < problem->rows; i++)
        found |= best->kept[i] != 0 && problem->sizes[i] * problem->weights[i] > 0.9999;
    return found;
}

static int64_t find_notes(tf_screen *screen, const tf_estimate *estimate, const double *good) {
    tf_problem *const problem = screen->tester.problem;
    const tf_trimmed *const best = &screen->best;
    const double *const residuals = best->point.residuals;
    double largest = 0, signal = 0;
    for (size_t i = 0; i < problem->rows; i++) {
        largest = tf_max(best->kept[i] * tf_modulus(problem, residuals, i), largest);
        signal = tf_max(best->kept[i] * tf_modulus(problem, problem->y, i), signal);
    }
    const bool noisy = tf_is_noisy(&screen->tester, best),
               exact = !noisy && largest <= 1e-12 * signal;
    const bool pattern = noisy && tf_lacks_fit(problem, residuals, best->kept);
    return (estimate->converged ? 0 : TF_NOT_CONVERGED) | (exact ? TF_EXACT_FIT : 0) |
           (screen->rival ? TF_RIVAL : 0) | (estimate->heavy_tails ? TF_HEAVY_TAILS : 0) |
           (pattern ? TF_LACK_OF_FIT : 0) | (tf_can_screen(problem) ? 0 : TF_TOO_FEW_TO_TEST) |
           (!estimate->heavy_tails && is_flat(screen) ? TF_FLAT : 0) |
           (problem->ordered && tf_mark_runs(problem, good, residuals, problem->sizes)
                ? TF_RUN_REJECTED
                : 0);
}

static void write_rows(const tf_problem *problem, const tf_estimate *estimate, const double *good,
                       const tf_result *result) {
    const tf_data *const data = problem->data;
    const size_t *const places = problem->opening.values;
    if (problem->rows < data->rows) {
        tf_fill(result->residuals, NAN, data->rows * data->width);
        tf_fill(result->weights, 0, data->rows);
        memset(result->outliers, 0, data->rows);
    }
    for (size_t i = 0; i < problem->values; i++)
        result->residuals[places[i]] = estimate->point.residuals[i];
    for (size_t i = 0; i < problem->rows; i++) {
        result->weights[places[i]] = estimate->weights[i];
        result->outliers[places[i]] = good[i] == 0;
    }
}

void tf_report(tf_screen *screen, const tf_estimate *estimate, const double *good,
               const tf_result *result) {
    tf_problem *const problem = screen->tester.problem;
    const tf_model *const model = problem->model;
    const tf_trimmed *const best = &screen->best;
    const tf_matrix jacobian =
        tf_factor_kept(&screen->tester, &screen->best, TF_PIVOT_FOR_COVARIANCE);
    int64_t notes = rests_on_one_row(screen, jacobian) ? TF_RESTS_ON_ONE_ROW : 0;
    notes |= find_notes(screen, estimate, good);

    const bool absolute = problem->data->absolute_sigma;
    const double sigma = absolute ? 1 : tf_screen_sigma(screen);
    for (size_t j = 0; j < problem->params; j++) {
        const double value = result->params[j] = estimate->point.params[j];
        const bool inside = value > problem->opening.lower[j] && value < problem->opening.upper[j];
        result->param_notes[j] = inside ? 0 : TF_AT_BOUND;
    }
    /* Without a signal, its place and its width mean nothing. */
    for (size_t c = 0; notes & TF_FLAT && c < problem->nonlinear_count; c++)
        result->param_notes[problem->nonlinear[c]] |= TF_NOT_IDENTIFIABLE;
    uncenter(model, result->params, 1);
    write_root(screen, estimate, sigma, result);
    if (screen->tester.laws.problem && problem->rows <= screen->tester.laws.room &&
        tf_is_noisy(&screen->tester, best))
        allow_for_other_laws(screen, jacobian, sigma, result->root);
    for (size_t l = 0; l <= problem->params; l++)
        uncenter(model, result->root + l, problem->params + 1);
    for (size_t j = 0; j < problem->params; j++) {
        for (size_t l = 0; l <= problem->params && !isnan(sigma); l++)
            if (!isfinite(result->root[j * (problem->params + 1) + l])) { /* it overflowed */
                result->root[j * (problem->params + 1) + l] = 0;
                result->param_notes[j] |= TF_NOT_IDENTIFIABLE;
            }
        notes |= result->param_notes[j];
    }
    write_rows(problem, estimate, good, result);

    *result->summary = (tf_summary){
        .objective = estimate->point.objective,
        .scale = isnan(estimate->scale) ? tf_screen_sigma(screen) : estimate->scale,
        .sigma = sigma,
        .dof = absolute ? INFINITY : tf_freedom(problem, best),
        .noise_offset = best->noise.offset,
        .noise_floor = best->noise.floor,
        .noise_law = best->noise.law,
        .notes = notes,
        .calls = (int64_t)*problem->opening.calls,
    };
}
