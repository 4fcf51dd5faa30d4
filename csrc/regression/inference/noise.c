#include "regression/inference/noise.h"

#include <float.h>
#include <stdlib.h>

#include "regression/criterion.h"

enum { SAMPLE = 512 };

/* Constant noise is given up for a growing law in about 2% of data sets at these margins. */
#define LAW_MARGIN 2.5
#define OFFSET_MARGIN 0.5

static double fitted_size(const tf_problem *problem, const double *residuals, size_t i) {
    const double real = problem->y[i] - residuals[i];
    const size_t other = problem->rows + i;
    return other < problem->values ? hypot(real, problem->y[other] - residuals[other]) : fabs(real);
}

static double relative_sd(tf_noise noise, double fitted) {
    const double level = tf_max(fitted + noise.offset, noise.floor);
    return noise.law == TF_PROPORTIONAL ? level : noise.law == TF_POISSON ? sqrt(level) : 1;
}

tf_noise tf_plain_noise(const tf_problem *problem, tf_noise_law law) {
    double floor = INFINITY;
    for (size_t i = 0; law != TF_CONSTANT && i < problem->rows; i++) {
        const double size = tf_modulus(problem, problem->y, i);
        floor = size > 0 ? tf_min(size, floor) : floor;
    }
    return (tf_noise){law, 0, floor < INFINITY ? floor : 1};
}

void tf_noise_precision(const tf_problem *problem, tf_noise noise, const double *residuals,
                        const double *given, double *precision) {
    for (size_t i = 0; i < problem->rows; i++)
        precision[i] =
            (given ? given[i] : 1) / relative_sd(noise, fitted_size(problem, residuals, i));
}

double tf_noise_penalty(tf_noise noise) {
    return noise.law == TF_CONSTANT ? 0 : LAW_MARGIN + (noise.offset > 0 ? OFFSET_MARGIN : 0);
}

/* One logarithm serves as many factors as a double has room for. */
double tf_log_sum(const double *values, const double *marks, const double *more_marks, size_t n) {
    double sum = 0, product = 1;
    for (size_t i = 0; i < n; i++) {
        product *= !marks || marks[i] + more_marks[i] > 0 ? values[i] : 1;
        if (product > 1e100 || product < 1e-100) {
            sum += log(product);
            product = 1;
        }
    }
    return sum + log(product);
}

typedef struct {
    size_t count;
    bool robust;
    double fitted[SAMPLE], sizes[SAMPLE];
} noise_sample;

/* The negative log likelihood of a law, with its scale fitted. */
static double misfit(const noise_sample *sample, tf_noise noise) {
    const size_t n = sample->count;
    double sds[SAMPLE], standardised[SAMPLE] = {0}, scale;
    for (size_t i = 0; i < n; i++) {
        sds[i] = relative_sd(noise, sample->fitted[i]);
        standardised[i] = sample->sizes[i] / sds[i];
    }
    if (sample->robust) {
        const tf_scale_equation equation = tf_half_breakdown(TF_SCALE_LOSS, n, 0);
        scale = tf_tau_scale((tf_loss){TF_BISQUARE, 6.08}, standardised, n,
                             tf_m_scale(&equation, standardised, n, 0, 0.03));
    } else {
        scale = sqrt(tf_dense()->capped_squares(standardised, n, INFINITY));
    }
    return (double)n * log(scale) + tf_log_sum(sds, NULL, NULL, n);
}

double tf_choose_noise(tf_problem *problem, const double *residuals, const double *kept,
                       tf_noise *noise) {
    /* Offsets, as shares of the largest fitted value: a background of noise under the signal's. */
    static const struct {
        tf_noise_law law;
        double offset;
    } laws[] = {{TF_POISSON, 0},         {TF_POISSON, 0.01},      {TF_POISSON, 0.1},
                {TF_PROPORTIONAL, 0},    {TF_PROPORTIONAL, 1e-4}, {TF_PROPORTIONAL, 3e-3},
                {TF_PROPORTIONAL, 0.03}, {TF_PROPORTIONAL, 0.15}, {TF_PROPORTIONAL, 0.6}};
    noise_sample sample;
    sample.count = 0;
    sample.robust = !kept;
    double largest = 0;
    const size_t n = problem->rows, rows = tf_fewer(n, SAMPLE);
    for (size_t j = 0, i = 0; j < rows; j++, i = j * n / rows) {
        if (kept && kept[i] == 0)
            continue;
        sample.sizes[sample.count] = tf_modulus(problem, residuals, i);
        largest =
            tf_max(sample.fitted[sample.count++] = fitted_size(problem, residuals, i), largest);
    }

    double best = INFINITY, best_misfit = INFINITY;
    for (size_t i = 0; i < sizeof laws / sizeof *laws; i++) {
        const tf_noise candidate = {laws[i].law, laws[i].offset * largest, noise->floor};
        const double value = misfit(&sample, candidate);
        if (value + tf_noise_penalty(candidate) < best) {
            best = value + tf_noise_penalty(candidate);
            best_misfit = value;
            *noise = candidate;
        }
    }
    return misfit(&sample, (tf_noise){TF_CONSTANT, 0, 0}) - best_misfit;
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* The step of the grid that the sorted values lie on, if some are tied; else 0. */
static double grid_step(const double *sorted, size_t n) {
    double step = INFINITY;
    size_t levels = 1;
    for (size_t i = 1; i < n; i++)
        if (sorted[i] > sorted[i - 1]) {
            step = tf_min(sorted[i] - sorted[i - 1], step);
            levels++;
        }
    if (levels == 1 || levels == n)
        return 0;
    /* Any two levels lie on a grid. They are a sensor's only if close, or if they are counts. */
    if (levels == 2)
        return step == 1 || step <= 0.1 * tf_max(sorted[n - 1], -sorted[0]) ? step : 0;
    size_t off_grid = 0;
    for (size_t i = 1; i < n; i++) {
        const double steps = (sorted[i] - sorted[i - 1]) / step;
        off_grid += steps < 100 && fabs(steps - round(steps)) > 0.01;
    }
    return off_grid <= levels / 5 ? step : 0;
}

double tf_resolution(tf_problem *problem) {
    const size_t n = tf_fewer(problem->rows, SAMPLE / 2);
    double sorted[SAMPLE / 2];
    bool single = true;
    for (size_t i = 0; i < n; i++) {
        sorted[i] = problem->y[i * problem->rows / n];
        single &= fabs(sorted[i]) < FLT_MAX && sorted[i] == (double)(float)sorted[i];
    }
    qsort(sorted, n, sizeof(double), ascending);
    const double spread = sorted[n - 1 - n / 3] - sorted[n / 3];
    const double arithmetic = 1e-8 * spread + 50 * problem->rounding;
    const double storage = single ? problem->rounding * (FLT_EPSILON / DBL_EPSILON) : 0;
    return tf_max(1.5 * grid_step(sorted, n), tf_max(arithmetic, storage));
}
