/* Write a fit out: its covariance, its findings, and its rows in the caller's order. */
#ifndef TF_REPORT_H
#define TF_REPORT_H

#include "regression/estimators.h"

/* `good` marks the rows that are not outliers. */
void tf_report(tf_screen *screen, const tf_estimate *estimate, const double *good,
               const tf_result *result);

#endif
