/* Local refinement: one bounded Levenberg-Marquardt descent, for every criterion and model. */
#ifndef TF_DESCENT_H
#define TF_DESCENT_H

#include "regression/criterion.h"

typedef struct {
    int steps;
    double tolerance; /* converged, if a step promises less than this share of the squares */
    double bar;       /* give up once the objective seems unable to get below this */
    bool cautious;    /* begin with short steps in every parameter, to stay in the start's basin */
} tf_limits;

#define TF_ROUGHLY(steps, bar) ((tf_limits){steps, 1e-4, bar, false})
#define TF_CLOSELY ((tf_limits){60, 1e-7, INFINITY, false})
#define TF_FULLY ((tf_limits){2000, 1e-17, INFINITY, false})

/* Lowers the objective of a scored point, and returns whether it converged. */
bool tf_descend(tf_problem *problem, const tf_criterion *criterion, tf_point *point,
                tf_limits limits);

/* Moves the linear parameters of an evaluated point to their least squares values, under weights
 * on the residuals, and evaluates it again. */
bool tf_solve_linear(tf_problem *problem, const double *weights, tf_point *point);

/* Evaluates the caller's start, solving for the linear parameters if it leaves any of them out.
 * Returns false if it leaves out others, or is not finite. */
bool tf_load_start(tf_problem *problem, tf_point *point);

#endif
