#include "regression/inference/outliers.h"

#define FALSE_DISCOVERY_RATE 0.01
#define UNDETERMINED 20     /* a standard error, in units of its parameter */
#define NEVER_SIGNIFICANT 6 /* a squared t below this has a chance of over 1% */

bool tf_tester_init(tf_tester *tester, tf_problem *problem) {
    tf_job *const job = problem->job;
    *tester = (tf_tester){.problem = problem,
                          .given = problem->precision,
                          .resolution = tf_find_resolution(problem),
                          .masked = TF_NEW(job, double, problem->stride),
                          .leverage = problem->slopes,
                          .root = TF_NEW(job, double, problem->params * problem->params)};
    return tf_running(job);
}

void tf_set_noise(const tf_tester *tester, tf_trimmed *fit, tf_noise noise) {
    const tf_problem *const problem = tester->problem;
    fit->noise = noise;
    if (!fit->precision && (noise.law != TF_CONSTANT || tester->given))
        fit->precision = TF_NEW(problem->job, double, problem->stride);
    if (fit->precision)
        tf_noise_precision(problem, noise, fit->point.residuals, tester->given, fit->precision);
}

static void mask_rows(tf_tester *tester, const tf_trimmed *fit) {
    tf_problem *const problem = tester->problem;
    if (fit->precision)
        tf_dense()->multiply(fit->kept, fit->precision, TF_PADDED(problem->rows), tester->masked);
    problem->precision = fit->precision ? tester->masked : fit->kept;
}

/* Sets `idle` and `hollow`. Where nothing else is kept, the idle rows have to serve after all. */
static void count_idle(const tf_tester *tester, tf_trimmed *fit) {
    const tf_problem *const problem = tester->problem;
    const size_t rejected = problem->rows - fit->count;
    size_t idle = 0;
    const bool any = !isnan(tester->resolution.piles[0]) || !isnan(tester->resolution.piles[1]);
    for (size_t i = 0; any && i < problem->rows; i++)
        idle += fit->kept[i] != 0 &&
                tf_is_idle(&tester->resolution, problem->y[i], fit->point.residuals[i]);
    const bool enough = fit->count >= idle + problem->params + 2;
    fit->idle = enough ? idle : 0;
    fit->hollow = idle > 0 && !enough && rejected > 3 && 5 * rejected > problem->rows;
}

const tf_verdict *tf_judge_noise(tf_tester *tester, const tf_trimmed *fit) {
    const tf_problem *const problem = tester->problem;
    for (size_t i = 0; fit->idle > 0 && i < problem->rows; i++)
        tester->masked[i] =
            fit->kept[i] * !tf_is_idle(&tester->resolution, problem->y[i], fit->point.residuals[i]);
    return tf_judge_laws(&tester->laws, &fit->point, fit->idle > 0 ? tester->masked : fit->kept);
}

void tf_refit(tf_tester *tester, tf_trimmed *fit, tf_limits limits) {
    tf_problem *const problem = tester->problem;
    const tf_criterion squares = tf_least_squares();
    if (fit->noise_is_free) {
        count_idle(tester, fit);
        const tf_verdict *const verdict = tf_judge_noise(tester, fit);
        fit->noise = verdict->noise;
        fit->surcharge = verdict->surcharge;
    }
    if (fit->noise.law != TF_CONSTANT)
        tf_set_noise(tester, fit, fit->noise);
    mask_rows(tester, fit);
    tf_score(problem, &squares, &fit->point);
    fit->converged = tf_descend(problem, &squares, &fit->point, limits);
    count_idle(tester, fit);
}

tf_matrix tf_factor_kept(tf_tester *tester, tf_trimmed *fit, double smallest_pivot) {
    tf_problem *const problem = tester->problem;
    const tf_matrix jacobian = tf_jacobian(problem, fit->point.params, false);
    mask_rows(tester, fit);
    const double *const weights = tf_even_weights(problem);
    tf_lsq_form(&problem->lsq, jacobian, weights, weights, fit->point.residuals);
    tf_lsq_factor(&problem->lsq, NULL, smallest_pivot);
    /* A row that reaches into a direction which the kept rows leave open gets a huge leverage. */
    fit->rank = tf_lsq_root_inverse(&problem->lsq, 1e-3 / problem->lsq.dependence, tester->root);
    fit->degenerate = false;
    for (size_t c = 0; c < problem->nonlinear_count; c++) {
        const size_t j = problem->nonlinear[c], p = problem->params;
        double variance = 0;
        for (size_t l = j; l < p; l++)
            variance += tf_square(tester->root[j * p + l]);
        fit->degenerate |=
            variance * fit->point.objective >
            tf_square(UNDETERMINED * fit->point.params[j]) * tf_freedom(problem, fit);
    }
    return jacobian;
}

tf_matrix tf_find_leverages(tf_tester *tester, tf_trimmed *fit) {
    const tf_problem *const problem = tester->problem;
    const size_t n = problem->rows, p = problem->params, block = 1024;
    const tf_matrix jacobian = tf_factor_kept(tester, fit, TF_PIVOT_FOR_STEPS);
    double *const leverage = tester->leverage;
    for (size_t i = 0; i < problem->stride && tf_spend(problem->job, block * p * p / 64);
         i += block)
        tf_dense()->row_norms(tf_row_block(jacobian, i, block), tester->root, leverage + i);
    for (size_t i = n; i < problem->values; i++)
        leverage[i - n] = (leverage[i - n] + leverage[i]) / 2;
    for (size_t i = 0; fit->precision && i < n; i++)
        leverage[i] *= tf_square(fit->precision[i]);
    tf_fill(leverage + n, 0, problem->stride - n);
    return jacobian;
}

bool tf_is_noisy(const tf_tester *tester, const tf_trimmed *fit) {
    const tf_problem *const problem = tester->problem;
    bool noisy = false;
    for (size_t i = 0; i < problem->rows && !noisy; i++)
        noisy = fit->kept[i] * tf_modulus(problem, fit->point.residuals, i) >
                tester->resolution.rounding;
    return noisy && fit->point.objective > 1e-290;
}

/* The z that a standard normal exceeds with the given chance, in either direction. */
static double normal_quantile(double chance) {
    double z = sqrt(-2 * log(chance)) * 0.85;
    for (int i = 0; i < 2; i++) { /* Newton's method on the logarithm, which is nearly a parabola */
        const double tail = erfc(z / sqrt(2));
        z += log(tail / chance) * tail / (sqrt(2 / TF_PI) * exp(-z * z / 2));
    }
    return z;
}

/* Wallace (1959): sqrt(dof log(1 + t^2 / dof)), shrunk a little, is nearly standard normal. */
double tf_student_ratio(double chance, double dof) {
    return expm1(tf_square(normal_quantile(chance) * (8 * dof + 3) / (8 * dof + 1)) / dof);
}

/* For a complex row the squared modulus follows F(2, dof), whose tail has a closed form. */
static double critical_ratio(const tf_problem *problem, double chance, double dof) {
    return dof < 1                           ? INFINITY
           : problem->values > problem->rows ? expm1(-2 * log(chance) / dof)
                                             : tf_student_ratio(chance, dof);
}

/* Turns the leverages into each row's t^2 / dof, which is 0 if the row cannot be an outlier. */
static void studentise(tf_tester *tester, const tf_trimmed *fit, double most_leverage) {
    const tf_problem *const problem = tester->problem;
    const double squares = fit->point.objective;
    const double least =
        NEVER_SIGNIFICANT * squares / (tf_freedom(problem, fit) + NEVER_SIGNIFICANT);
    const double known = problem->data->absolute_sigma ? NEVER_SIGNIFICANT : 0;
    double *const values = tester->leverage;
    for (size_t i = 0; i < problem->rows; i++) {
        const double weight = fit->precision ? tf_square(fit->precision[i]) : 1;
        const double leverage = tf_min(values[i], most_leverage);
        const double variance = 1 + (1 - 2 * fit->kept[i]) * leverage;
        const double rounding = tf_max(tf_square(tester->resolution.rounding) * variance,
                                       tf_square(1e-14 * tf_min(fabs(problem->y[i]), 1e100)));
        const double square =
            tf_min(tf_square(tf_modulus(problem, fit->point.residuals, i)), 1e250);
        values[i] = 0;
        if (square * weight > tf_max(least, known) * variance && variance > 1e-8 &&
            square > rounding) {
            const double own = square * weight / variance;
            values[i] = own / tf_max(squares - fit->kept[i] * own, 0);
        }
    }
}

size_t tf_test_rows(tf_tester *tester, tf_trimmed *fit, double most_leverage, double *passed) {
    const tf_problem *const problem = tester->problem;
    const size_t n = problem->rows;
    tf_find_leverages(tester, fit);
    studentise(tester, fit, most_leverage);

    /* Benjamini and Hochberg: the largest k such that k rows have a chance below rate k / n. */
    const double dof = tf_freedom(problem, fit), *const ratios = tester->leverage;
    size_t flagged = 0;
    for (size_t i = 0; i < n; i++)
        flagged += ratios[i] > 0;
    tf_fill(passed, 1, n);
    for (size_t allowed = 0; flagged > 0 && flagged != allowed;) {
        allowed = flagged;
        const double chance = FALSE_DISCOVERY_RATE * (double)allowed / (double)n;
        const double outside = critical_ratio(problem, chance, dof);
        const double inside = critical_ratio(problem, chance, dof - (double)problem->data->width);
        flagged = 0;
        for (size_t i = 0; i < n; i++) {
            const bool fails = ratios[i] > (fit->kept[i] != 0 ? inside : outside);
            passed[i] = !fails;
            flagged += fails;
        }
        /* Among many rows, a few more or fewer hardly move the threshold. */
        allowed = flagged > allowed - allowed / 50 ? flagged : allowed;
    }
    return n - flagged;
}
