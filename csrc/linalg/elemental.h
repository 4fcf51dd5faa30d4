/* Exact fits to random subsets of as many rows as there are columns. */
#ifndef TF_ELEMENTAL_H
#define TF_ELEMENTAL_H

#include "common/job.h"
#include "linalg/dense.h"

typedef struct {
    tf_job *job;
    size_t rows, *shuffled, *pivots;
    double *equations, *sizes;
} tf_elemental;

bool tf_elemental_init(tf_elemental *subsets, tf_job *job, size_t rows, size_t max_columns);

/* Draws rows until `rank` of them are independent, or `attempts` have been tried, and solves
 * A x = y on those. A row that adds nothing is passed over (Koller and Stahel 2017), so dummy
 * columns cannot make a subset singular. What the rows leave open is 0. */
void tf_elemental_fit(tf_elemental *subsets, tf_matrix a, const double *y, size_t rank,
                      size_t attempts, double *x);

#endif
