/* Whether neighbouring residuals resemble each other more than noise would. */
#ifndef TF_PATTERN_H
#define TF_PATTERN_H

#include "regression/problem.h"

/* The correlation of each residual with the next, times sqrt(n): about standard normal for noise.
 * Residuals beyond `softness` count less and less: 0 leaves only their signs, and INFINITY leaves
 * them as they are. Only rows that `kept` marks count, if it is given. */
double tf_serial_correlation(const tf_problem *problem, const double *residuals, const double *kept,
                             double softness);

/* Whether the kept residuals follow a pattern beyond doubt. */
static inline bool tf_lacks_fit(const tf_problem *problem, const double *residuals,
                                const double *kept) {
    return problem->ordered &&
           tf_serial_correlation(problem, residuals, kept, INFINITY) > 3.7; /* a chance of 1e-4 */
}

/* Marks the runs of neighbours that were rejected on one side of the curve, if they are longer than
 * scattered outliers would make them. Returns whether there is any. */
bool tf_mark_runs(const tf_problem *problem, const double *kept, const double *residuals,
                  double *marks);

/* The weighted squares of y about its mean. `kept` and `precision` may be NULL. */
double tf_total_squares(const tf_problem *problem, const double *kept, const double *precision);

#endif
