/* Each step fits the linearised model under the criterion's weights: a reweighting step for S, tau
 * and M, a concentration step for LTS, and a Chebyshev fit to the h best rows for LMedS. Near a
 * smooth minimum it becomes a Newton step. Linear parameters are not damped, which makes the step
 * that of variable projection (Kaufman 1975). */
#include "regression/descent.h"

enum {
    MAX_FAILURES = 14,
    BLIND_STEPS = 6, /* steps so small that rounding hides what they gain */
    NEWTON_REST = 3, /* steps to wait after a Newton step has failed */
};
#define FIRST_DAMPING 1e-3
#define LEAST_DAMPING 1e-30
#define NEWTON_ZONE 0.02 /* a step that promises less than this share is near the minimum */

typedef struct {
    tf_problem *problem;
    const tf_criterion *criterion;
    tf_point *point;
    tf_matrix jacobian;
    double damping, squares, promised;
    bool newton, cautious;
    int failures, rest, blind_steps;
} descent;

typedef enum { MOVED, CONVERGED, STUCK } outcome;

bool tf_solve_linear(tf_problem *problem, const double *weights, tf_point *point) {
    const tf_model *const model = problem->model;
    tf_lsq *const lsq = &problem->linear_lsq;
    tf_lsq_form(lsq, tf_jacobian(problem, point->params, true), weights, weights, point->residuals);
    tf_lsq_factor(lsq, NULL, TF_PIVOT_FOR_STEPS);
    tf_lsq_solve(lsq, problem->step);
    for (size_t c = 0; c < model->linear_count; c++)
        point->params[model->linear[c]] += problem->step[c];
    return tf_evaluate(problem, point);
}

bool tf_load_start(tf_problem *problem, tf_point *point) {
    const tf_model *const model = problem->model;
    bool complete = true;
    tf_copy(point->params, problem->opening.start, problem->params);
    for (size_t c = 0; c < model->linear_count; c++)
        if (isnan(point->params[model->linear[c]])) {
            point->params[model->linear[c]] = 0;
            complete = false;
        }
    if (!tf_evaluate(problem, point))
        return false;
    return complete || tf_solve_linear(problem, tf_even_weights(problem), point);
}

/* A Chebyshev fit takes precisions, not their squares, and one real equation for each row: the
 * modulus of a complex residual changes by the Jacobian's part along that residual. */
static void prepare_minimax(descent *d) {
    tf_problem *const problem = d->problem;
    const size_t n = problem->rows, stride = problem->stride;
    const double *const r = d->point->residuals;
    d->squares = d->point->objective;
    for (size_t i = 0; problem->precision && i < n; i++)
        problem->weights[i] = problem->weights[i] > 0 ? problem->precision[i] : 0;
    for (size_t i = 0; n + i < problem->values; i++) {
        const double size = problem->slopes[i] = tf_modulus(problem, r, i);
        for (size_t j = 0; size > 0 && j < problem->params; j++) {
            double *const entry = problem->jacobian + j * stride + i;
            *entry = (*entry * r[i] + entry[n] * r[n + i]) / size;
        }
        problem->weights[n + i] = 0;
        problem->jacobian_params[0] = NAN;
    }
}

static void linearise(descent *d) {
    tf_problem *const problem = d->problem;
    d->jacobian = tf_jacobian(problem, d->point->params, false);
    d->newton = tf_weigh(problem, d->criterion, d->point) && d->newton;
    tf_spread(problem, problem->weights);
    if (d->newton)
        tf_spread(problem, problem->slopes);
    tf_lsq_form(&problem->lsq, d->jacobian, d->newton ? problem->slopes : problem->weights,
                problem->weights, d->point->residuals);
    d->squares = tf_lsq_product(&problem->lsq, problem->params, problem->params);

    /* A fading memory keeps a parameter whose column is dying from running away. */
    for (size_t j = 0; j < problem->params; j++)
        problem->metric[j] =
            tf_max(tf_min(tf_lsq_product(&problem->lsq, j, j), 1e300), problem->metric[j] / 4);
    if (d->criterion->kind == TF_LMEDS)
        prepare_minimax(d);
}

static double minimax_step(descent *d, double damping) {
    tf_problem *const problem = d->problem;
    tf_minimax *const minimax = &problem->minimax;
    if (!minimax->job && !tf_minimax_init(minimax, problem->job, problem->stride, problem->params))
        return 0;
    /* The box is the trust region: a side moves the kept rows by `reach` times their range. */
    const double reach = 0.1 / (damping + 1e-4);
    const double total = d->squares * (double)d->criterion->h;
    for (size_t j = 0; j < problem->params; j++) {
        const double side =
            problem->metric[j] > 1e-290 ? reach * sqrt(total / problem->metric[j]) : 0;
        minimax->low[j] = tf_max(problem->opening.lower[j] - d->point->params[j], -side);
        minimax->high[j] = tf_min(problem->opening.upper[j] - d->point->params[j], side);
    }
    const bool complex_rows = problem->values > problem->rows;
    const double largest =
        tf_minimax_fit(minimax, d->jacobian, problem->weights,
                       complex_rows ? problem->slopes : d->point->residuals, problem->step);
    return d->squares - largest * largest;
}

static bool pushes_outward(const descent *d, size_t j, double direction) {
    const tf_opening *const bounds = &d->problem->opening;
    return direction < 0 ? d->point->params[j] <= bounds->lower[j]
                         : direction > 0 && d->point->params[j] >= bounds->upper[j];
}

/* Writes problem->step, and returns the fall in the squares that it promises, or NaN if the Newton
 * system is not positive definite. A parameter that presses on its bound is held there. */
static double propose(descent *d, double damping) {
    tf_problem *const problem = d->problem;
    const tf_model *const model = problem->model;
    const size_t p = problem->params;
    if (d->criterion->kind == TF_LMEDS)
        return minimax_step(d, damping);

    for (size_t j = 0; j < p; j++)
        problem->damping[j] = damping * problem->metric[j];
    for (size_t c = 0; c < model->linear_count && d->failures < 3 && !d->cautious; c++)
        problem->damping[model->linear[c]] = 0;
    for (size_t j = 0; j < p; j++)
        if (pushes_outward(d, j, tf_lsq_product(&problem->lsq, j, p)))
            problem->damping[j] = INFINITY;

    for (;;) {
        if (!tf_lsq_factor(&problem->lsq, problem->damping, TF_PIVOT_FOR_STEPS))
            return NAN;
        const double promised = tf_lsq_solve(&problem->lsq, problem->step);
        size_t j = 0;
        while (j < p && !pushes_outward(d, j, problem->step[j]))
            j++;
        if (j == p)
            return promised;
        problem->damping[j] = INFINITY;
    }
}

/* Tries problem->step. If it overshoots, solving the linear parameters anew often saves it. */
static bool take_step(descent *d, bool blind) {
    tf_problem *const problem = d->problem;
    const size_t linear = problem->model->linear_count;
    const double allowed = d->point->objective * (blind ? 1 + 1e-9 : 1);
    tf_point *const trial = &problem->trial;
    for (size_t j = 0; j < problem->params; j++)
        trial->params[j] = d->point->params[j] + problem->step[j];
    trial->scale = d->point->scale;

    if (tf_assess(problem, d->criterion, trial) && trial->objective >= allowed && linear > 0 &&
        linear < problem->params && !d->newton && !d->cautious && d->criterion->kind != TF_LMEDS &&
        tf_solve_linear(problem, problem->weights, trial)) {
        trial->scale = d->point->scale;
        tf_score(problem, d->criterion, trial);
    }
    if (trial->objective >= allowed)
        return false;
    TF_SWAP(tf_point, *d->point, *trial);
    return true;
}

static void give_up_newton(descent *d) {
    d->newton = false;
    d->rest = NEWTON_REST;
    tf_lsq_form(&d->problem->lsq, d->jacobian, d->problem->weights, d->problem->weights,
                d->point->residuals);
}

/* The weighted squares that the rounding of y alone would give. */
static double rounding_squares(const tf_problem *problem) {
    const double precision = problem->precision ? problem->precision[problem->rows / 2] : 1;
    return (double)problem->rows * tf_square(problem->rounding * precision);
}

/* Under LS, LTS and LMedS, a step that gains just what it promised has kept the same rows and met
 * no curvature, so the next would gain nothing. Rounding limits how finely that can be told. */
static bool is_settled(const descent *d, double before, double tolerance) {
    tf_problem *const problem = d->problem;
    const tf_estimator kind = d->criterion->kind;
    const double objective = d->point->objective,
                 slack = (tf_is_affine(problem) ? 1e-9 : 10 * tolerance) * objective;
    if ((kind != TF_LS && !tf_is_jagged(d->criterion)) || d->failures > 0 || tolerance < 1e-8 ||
        d->promised > objective || fabs(before - objective - d->promised) > slack)
        return false;
    /* Several rows tie at the edge of a Chebyshev fit, and would hide one that has come inside. */
    return kind != TF_LMEDS ||
           tf_dense()->mark_within(tf_sizes(problem, d->point->residuals), problem->rows,
                                   objective + 2 * slack, problem->work) <= (double)d->criterion->h;
}

static outcome step(descent *d, double tolerance) {
    tf_problem *const problem = d->problem;
    linearise(d);
    const double noise = rounding_squares(problem), enough = tolerance * d->squares + noise;
    const double unseen = 1e-14 * d->squares + sqrt(noise * d->squares) / 4;
    const double rate = tf_exchange_rate(d->criterion, d->point, d->squares);
    const double before = d->point->objective;

    for (d->failures = 0; d->failures < MAX_FAILURES && tf_running(problem->job);) {
        d->promised = propose(d, d->damping);
        if (isnan(d->promised) && d->newton) {
            give_up_newton(d);
            continue;
        }
        if (!(d->promised > enough)) {
            /* In a narrow valley, a little damping hides a long way down. */
            if (d->failures > 0 || d->damping <= LEAST_DAMPING || tf_is_affine(problem) ||
                !(propose(d, 0) > 4 * enough))
                return CONVERGED;
            d->damping /= 100;
            continue;
        }

        const bool blind = d->promised < unseen;
        if (blind && d->blind_steps++ == BLIND_STEPS)
            return CONVERGED;
        if (take_step(d, blind)) {
            const double gain = (before - d->point->objective) / (rate * d->promised);
            d->damping *= blind ? 1e-3 : gain > 0.7 && !d->cautious ? 0.1 : gain > 0.25 ? 0.5 : 3;
            d->damping = tf_max(d->damping, LEAST_DAMPING);
            return is_settled(d, before, tolerance) ? CONVERGED : MOVED;
        }
        if (d->newton) {
            give_up_newton(d);
        } else {
            d->failures++;
            d->damping = tf_max(d->damping * (2 << d->failures), d->failures > 3 ? 1e-6 : 0);
        }
    }
    return STUCK;
}

bool tf_descend(tf_problem *problem, const tf_criterion *criterion, tf_point *point,
                tf_limits limits) {
    /* Whoever asks for more digits starts closer. */
    descent d = {
        problem, criterion, point,
        .damping = tf_is_affine(problem) ? 0 : tf_clip(10 * limits.tolerance, 1e-6, FIRST_DAMPING)};
    /* Derivatives that are a little wrong keep promising a little. */
    const double tolerance = tf_max(limits.tolerance, problem->model->costly ? 1e-13 : 0);
    d.cautious = limits.cautious;
    d.damping = d.cautious ? 1 : d.damping;
    tf_fill(problem->metric, 0, problem->params);

    for (int i = 0; i < limits.steps && point->objective < INFINITY; i++) {
        const double before = point->objective;
        const outcome result = before > 0 ? step(&d, tolerance) : CONVERGED;
        if (result != MOVED)
            return result == CONVERGED;
        const double hope = (before - point->objective) * tf_min(limits.steps - i - 1, 6);
        if (i > 0 && point->objective - hope > limits.bar)
            return false;
        d.cautious &= d.damping > FIRST_DAMPING;
        d.newton = d.rest-- <= 0 && d.promised < NEWTON_ZONE * d.squares;
    }
    return false;
}
