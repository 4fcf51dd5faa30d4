/* Fit a model to data: the one entry point of the regression engine. */
#ifndef TF_FIT_H
#define TF_FIT_H

#include "regression/model/design.h"
#include "robust/loss.h"

enum { TF_MAX_PARAMS = 1000 };
#define TF_LARGEST_Y 1e60 /* of the good rows; beyond it, or below its inverse, squares fail */

typedef struct {
    size_t rows;
    size_t width;        /* 1, or 2 for complex y: all the real parts, then the imaginary ones */
    const double *y;     /* a row that is not finite is left out */
    const double *sigma; /* each row's relative standard deviation, or NULL */
    bool absolute_sigma;
    tf_table x; /* the predictors, as far as they are known; there may be no columns */
    const double *start, *lower, *upper; /* each may be NULL; NaN in `start` is no start */
} tf_data;

/* The values of these enums are part of the public C interface: add to the end only. */
typedef enum { TF_AUTO, TF_LS, TF_LMEDS, TF_LTS, TF_S, TF_TAU, TF_M } tf_estimator;
typedef enum { TF_CONSTANT, TF_POISSON, TF_PROPORTIONAL, TF_ANY_NOISE } tf_noise_law;

typedef struct {
    tf_estimator estimator; /* not TF_M, which `mm` asks for */
    size_t h;               /* LMedS and LTS; 0 for the default */
    double trim;            /* LTS, where h is 0 */
    double ddof;            /* S and tau; NaN for the number of parameters */
    tf_loss scale_loss;     /* S and tau */
    tf_loss tau_loss;
    /* MM: go on from the estimate above, with the M-scale of its residuals held fixed. */
    bool mm, mm_from_ls;
    tf_loss mm_scale_loss, mm_loss;
    double mm_ddof;
} tf_method;

/* Zeros ask for the defaults. */
typedef struct {
    size_t starts, max_calls;
    bool evolve; /* differential evolution, which needs finite bounds */
    size_t population, generations;
} tf_effort;

typedef struct {
    tf_method method;
    tf_effort effort;
    tf_noise_law noise;
    uint64_t seed;
} tf_options;

/* Findings about a fit, as bits. The first two also stand on each parameter that they concern. */
enum {
    TF_AT_BOUND = 1,
    TF_NOT_IDENTIFIABLE = 2,
    TF_NOT_CONVERGED = 4,
    TF_RUN_REJECTED = 8,
    TF_EXACT_FIT = 16,
    TF_RIVAL = 32,
    TF_FLAT = 64,
    TF_LACK_OF_FIT = 128,
    TF_TOO_FEW_TO_TEST = 256,
    TF_RESTS_ON_ONE_ROW = 512,
    TF_HEAVY_TAILS = 1024
};

typedef struct {
    double objective, scale;
    double sigma, dof; /* the good rows' noise level, and its degrees of freedom */
    /* A row's standard deviation is sigma max(|fit| + offset, floor)^(law / 2), times its own. */
    double noise_offset, noise_floor;
    int64_t noise_law, notes, calls;
} tf_summary;

/* The caller owns the arrays. A row that was left out has a NaN residual, weight 0 and no flag. */
typedef struct {
    double *params;
    double *root; /* p x (p + 1), row-major: root root' is the covariance of what is identifiable */
    double *null; /* p x p: each column is 0, or a direction in which the fit does not change */
    unsigned char *param_notes;
    double *residuals; /* rows x width, laid out like y */
    double *weights;
    unsigned char *outliers;
    tf_summary *summary;
} tf_result;

tf_status tf_fit(const tf_source *source, const tf_data *data, const tf_options *options,
                 const tf_stop *stop, const tf_result *result);

#endif
