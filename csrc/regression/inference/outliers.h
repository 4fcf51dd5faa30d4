/* A least squares fit to some of the rows, and the test of every row against it. */
#ifndef TF_OUTLIERS_H
#define TF_OUTLIERS_H

#include "regression/descent.h"
#include "regression/inference/noise.h"
#include "regression/inference/resolution.h"

typedef struct {
    tf_point point; /* its objective is the weighted squares of the kept rows */
    double *kept;   /* 1 or 0 for each row */
    size_t count, rank;
    size_t idle; /* kept rows that say nothing of the noise; see tf_resolution */
    bool hollow; /* it keeps little else, and rejects many rows for that */
    tf_noise noise;
    bool noise_is_free; /* the law is chosen anew with every fit */
    double surcharge;   /* of such a law; see tf_verdict */
    double *precision;  /* of every row; NULL if the noise is equal */
    bool converged;
    bool degenerate; /* the kept rows say nothing of some nonlinear parameter */
} tf_trimmed;

typedef struct {
    tf_problem *problem;
    const double *given; /* the precision that the caller's sigma implies, or NULL */
    tf_resolution resolution;
    tf_laws laws;    /* set up only if the noise law is open to choice */
    double *central; /* see tf_mark_central; NULL until needed */
    double *masked, *leverage, *root;
} tf_tester;

bool tf_tester_init(tf_tester *tester, tf_problem *problem);

/* Gives a fit a noise law, and the precisions that go with its present residuals. */
void tf_set_noise(const tf_tester *tester, tf_trimmed *fit, tf_noise noise);

/* Judges the noise laws on the kept rows that are not idle. Returns the best growing one. */
const tf_verdict *tf_judge_noise(tf_tester *tester, const tf_trimmed *fit);

/* Fits the kept rows by least squares, from the present parameters. */
void tf_refit(tf_tester *tester, tf_trimmed *fit, tf_limits limits);

/* Factors the Gram matrix of the kept rows into problem->lsq, and sets the fit's `rank` and
 * `degenerate`. */
tf_matrix tf_factor_kept(tf_tester *tester, tf_trimmed *fit, double smallest_pivot);

/* Also sets tester->leverage: the variance of the fit at each row, over that of the noise there. */
tf_matrix tf_find_leverages(tf_tester *tester, tf_trimmed *fit);

/* The degrees of freedom of the fit's noise level. */
static inline double tf_freedom(const tf_problem *problem, const tf_trimmed *fit) {
    return (double)((fit->count - fit->idle) * problem->data->width) - (double)fit->rank;
}

/* Whether the fit leaves more than rounding in a kept row. */
bool tf_is_noisy(const tf_tester *tester, const tf_trimmed *fit);

/* Tests each row against the fit to the other kept rows, at a false discovery rate of 1%. A row's
 * leverage counts up to `most_leverage`. Marks the rows that pass, and returns their number. */
size_t tf_test_rows(tf_tester *tester, tf_trimmed *fit, double most_leverage, double *passed);

/* The value of t^2 / dof that Student's t exceeds with the given chance, in either direction. */
double tf_student_ratio(double chance, double dof);

#endif
