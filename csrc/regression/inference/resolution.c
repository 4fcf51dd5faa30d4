#include "regression/inference/resolution.h"

#include <float.h>
#include <stdlib.h>

enum { SAMPLE = 256 };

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

/* A value that over a tenth of all share, with at most a tenth beyond it; else NaN. */
static double pile_at_end(const double *sorted, size_t n, bool upper) {
    for (size_t beyond = 0; beyond <= n / 10; beyond++) {
        const size_t size = tf_more(n / 10, 2), first = upper ? n - 1 - beyond - size : beyond;
        if (beyond + size < n && sorted[first] == sorted[first + size])
            return sorted[first];
    }
    return NAN;
}

tf_resolution tf_find_resolution(const tf_problem *problem) {
    const size_t n = tf_fewer(problem->rows, SAMPLE);
    double sorted[SAMPLE];
    bool single = true;
    for (size_t i = 0; i < n; i++) {
        sorted[i] = problem->y[i * problem->rows / n];
        single &= fabs(sorted[i]) < FLT_MAX && sorted[i] == (double)(float)sorted[i];
    }
    qsort(sorted, n, sizeof(double), ascending);
    const double spread = sorted[n - 1 - n / 3] - sorted[n / 3];
    const double arithmetic = 1e-8 * tf_min(spread, problem->size) + 50 * problem->rounding;
    const double storage = single ? problem->rounding * (FLT_EPSILON / DBL_EPSILON) : 0;
    const double step = problem->values == problem->rows ? grid_step(sorted, n) : 0;
    tf_resolution found = {tf_max(1.5 * step, tf_max(arithmetic, storage)), {NAN, NAN}, INFINITY};
    if (step > 0) { /* on a grid, ties are ordinary; only zero counts are idle */
        found.piles[0] = pile_at_end(sorted, n, false) == 0 ? 0 : NAN;
        found.reach = 0.3 * step;
        if (found.piles[0] == 0) /* small counts are skewed: a 3 among zeros is no outlier */
            found.rounding = 3.5 * step;
    } else if (problem->values == problem->rows) {
        found.piles[0] = pile_at_end(sorted, n, false);
        found.piles[1] = pile_at_end(sorted, n, true);
    }
    return found;
}
