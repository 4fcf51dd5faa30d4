/* The Chebyshev fit: minimise the largest of |weight_i (r_i - A_i x)| over x in a box. */
#ifndef TF_MINIMAX_H
#define TF_MINIMAX_H

#include "common/job.h"
#include "linalg/dense.h"

typedef struct {
    tf_job *job;        /* NULL until it has been set up in full */
    double *low, *high; /* the box, which the caller sets: finite, with low <= 0 <= high */
    double *inverse;    /* of the basis */
    double *solution;   /* x, then the largest error */
    double *entering, *direction, *errors;
} tf_minimax;

bool tf_minimax_init(tf_minimax *minimax, tf_job *job, size_t rows, size_t columns);

/* Writes x, and returns the largest error there. */
double tf_minimax_fit(tf_minimax *minimax, tf_matrix a, const double *weights, const double *r,
                      double *x);

#endif
