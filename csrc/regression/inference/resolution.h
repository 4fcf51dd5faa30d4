/* How finely y was recorded. */
#ifndef TF_RESOLUTION_H
#define TF_RESOLUTION_H

#include "regression/problem.h"

typedef struct {
    /* The size up to which a residual may be rounding: of the sensor, of float32, or of arithmetic.
     */
    double rounding;
    /* Values at which y piles up, as where it is clipped or a count is mostly 0; else NaN. A row
     * there says nothing of the noise, if the fit comes within `reach` of it. */
    double piles[2], reach;
} tf_resolution;

tf_resolution tf_find_resolution(const tf_problem *problem);

static inline bool tf_is_idle(const tf_resolution *resolution, double y, double residual) {
    return (y == resolution->piles[0] || y == resolution->piles[1]) &&
           fabs(residual) < resolution->reach;
}

#endif
