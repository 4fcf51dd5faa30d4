/* Whether neighbouring residuals resemble each other more than noise would. */
#ifndef TF_PATTERN_H
#define TF_PATTERN_H

#include "regression/problem.h"

/* The correlation of each residual with the next, times sqrt(n): about standard normal for noise.
 * It is that of their signs, unless `by_size`. Only rows that `kept` marks count, if it is given.
 */
double tf_serial_correlation(const tf_problem *problem, const double *residuals, const double *kept,
                             bool by_size);

/* The weighted squares of y about its mean. `kept` and `precision` may be NULL. */
double tf_total_squares(const tf_problem *problem, const double *kept, const double *precision);

/* A lenient test, for deciding whether to search on. */
static inline bool tf_has_pattern(const tf_problem *problem, const double *residuals,
                                  bool by_size) {
    return tf_serial_correlation(problem, residuals, NULL, false) > 1.7 ||
           (by_size && tf_serial_correlation(problem, residuals, NULL, true) > 1.7);
}

#endif
