/* How the noise grows with the signal, and how finely y was recorded. */
#ifndef TF_NOISE_H
#define TF_NOISE_H

#include "regression/problem.h"

/* A row's relative standard deviation is max(|fit| + offset, floor)^(law / 2). */
typedef struct {
    tf_noise_law law;
    double offset, floor;
} tf_noise;

/* The law with no offset. Its floor is the smallest |y| above 0, so that no row counts as exact. */
tf_noise tf_plain_noise(const tf_problem *problem, tf_noise_law law);

/* 1 / sd for each row. `given` is the precision that the caller's sigma implies, or NULL. */
void tf_noise_precision(const tf_problem *problem, tf_noise noise, const double *residuals,
                        const double *given, double *precision);

/* Replaces `noise` by the growing law that suits the residuals best, and returns its gain in log
 * likelihood over constant noise. It looks at the rows that `kept` marks; or, with NULL, at all
 * rows through a robust scale. */
double tf_choose_noise(tf_problem *problem, const double *residuals, const double *kept,
                       tf_noise *noise);

/* What a law that was chosen from the data has to gain, in log likelihood, to be believed. */
double tf_noise_penalty(tf_noise noise);

/* The sum of log `values` over the rows that either set of marks holds. */
double tf_log_sum(const double *values, const double *marks, const double *more_marks, size_t n);

/* The size up to which a residual may be rounding: of the sensor, of float32, or of arithmetic. */
double tf_resolution(tf_problem *problem);

#endif
