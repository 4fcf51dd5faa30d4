/* The estimators. Each leaves the good rows and their least squares fit in screen->best. */
#ifndef TF_ESTIMATORS_H
#define TF_ESTIMATORS_H

#include "regression/inference/screen.h"

typedef struct {
    tf_point point;
    double scale;          /* NaN, if it is just the good rows' noise level */
    const double *weights; /* for each row */
    bool converged, heavy_tails;
} tf_estimate;

/* The default: least squares on the rows, and under the noise law, that the screen settles on. */
tf_estimate tf_estimate_automatically(tf_screen *screen, const tf_options *options);

/* The textbook estimators. For least squares, screen->best keeps every row, and screen->passed
 * marks those that pass the test. */
tf_estimate tf_estimate_by_name(tf_screen *screen, const tf_options *options);

#endif
