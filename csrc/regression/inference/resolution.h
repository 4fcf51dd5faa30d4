/* How finely y was recorded. */
#ifndef TF_RESOLUTION_H
#define TF_RESOLUTION_H

#include "regression/problem.h"

/* The size up to which a residual may be rounding: of the sensor, of float32, or of arithmetic. */
double tf_resolution(const tf_problem *problem);

#endif
