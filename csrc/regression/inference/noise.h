/* How the noise grows with the signal. */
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

/* The sum of log `values` over the rows that are marked; over all, for NULL. */
double tf_log_sum(const double *values, const double *marks, size_t n);

enum { TF_LAWS = 10 };

/* One candidate law, judged against residuals. */
typedef struct {
    tf_noise noise;
    double cost;     /* the negative log of its prior times its likelihood */
    double variance; /* of a row whose relative standard deviation is 1 */
    /* What it costs beyond the ordinary likelihood: its prior, and the difference that restricting
     * the likelihood to the residual degrees of freedom makes. */
    double surcharge;
} tf_verdict;

/* The laws that are open to choice, and the workspace to judge them on a sample of rows. */
typedef struct {
    tf_problem *problem;
    double floor;
    tf_verdict verdicts[TF_LAWS]; /* constant noise first */
    size_t room;
    double *fitted, *residuals, *weights, *jacobian;
} tf_laws;

bool tf_laws_init(tf_laws *laws, tf_problem *problem);

/* Judges the laws on all rows, through a robust scale. Returns the best growing one. */
const tf_verdict *tf_judge_laws_robustly(tf_laws *laws, const double *residuals);

/* Judges them on the kept rows, by restricted likelihood. Returns the best growing one. */
const tf_verdict *tf_judge_laws(tf_laws *laws, const tf_point *point, const double *kept);

/* Each row's variance, averaged over the laws by the chances that the last judgement gave them. */
void tf_mean_variance(const tf_laws *laws, const double *residuals, double *variances);

#endif
