/* A model with its data, on the rows that are present, and the workspace to fit it. */
#ifndef TF_PROBLEM_H
#define TF_PROBLEM_H

#include "common/numbers.h"
#include "linalg/least_squares.h"
#include "linalg/minimax.h"
#include "regression/fit.h"

/* Parameters, with their residuals and their score under some criterion. */
typedef struct {
    double *params, *residuals;
    double objective;
    double scale; /* S and tau: the M-scale. LTS and LMedS: the h-th smallest square */
} tf_point;

/* Arrays over rows or values have `stride` entries, and are padded with zeros. */
typedef struct {
    tf_job *job;
    const tf_source *source;
    const tf_data *data;
    tf_opening opening; /* `values` says which of the caller's rows these are */
    tf_model *model;
    size_t rows, values, stride, params;
    bool ordered;                       /* the rows are in order of the first predictor */
    size_t *nonlinear, nonlinear_count; /* the parameters that are not in model->linear */
    double *y;
    const double *precision; /* 1 / sd for each row, 0 to leave it out; NULL for all 1 */
    double largest;          /* of y */
    double size, rounding;   /* of a typical y */

    double *jacobian, *linear_jacobian, *sizes, *weights, *slopes, *work;
    double *jacobian_params; /* where `jacobian` was taken; NaN if it is stale */
    double *step, *damping, *metric;
    tf_point trial;
    tf_lsq lsq, linear_lsq;
    tf_minimax minimax; /* set up when first needed */
} tf_problem;

/* `calls` counts the model's evaluations. On failure the job's status says why. */
bool tf_problem_init(tf_problem *problem, tf_job *job, const tf_source *source, const tf_data *data,
                     size_t *calls);

/* About `rows` rows spread evenly, with up to as many again of those that `wanted` marks. */
bool tf_subsample(tf_problem *sample, const tf_problem *problem, size_t rows, const double *wanted);

static inline bool tf_is_affine(const tf_problem *problem) { return problem->model->design; }

static inline double tf_predictor(const tf_problem *problem, size_t row, size_t column) {
    return tf_cell(problem->data->x, problem->opening.values[row], column);
}

/* The modulus of a row of y or of residuals. */
static inline double tf_modulus(const tf_problem *problem, const double *values, size_t row) {
    return problem->values == problem->rows
               ? fabs(values[row])
               : sqrt(tf_square(values[row]) + tf_square(values[problem->rows + row]));
}

tf_point tf_new_point(const tf_problem *problem);
void tf_copy_point(const tf_problem *problem, tf_point *to, const tf_point *from);

/* Clips the parameters to their bounds and computes the residuals. If any is not finite, it makes
 * the objective infinite and returns false. */
bool tf_evaluate(tf_problem *problem, tf_point *point);

/* Valid until the next call with the same `linear_only`. */
tf_matrix tf_jacobian(tf_problem *problem, const double *params, bool linear_only);

/* From now on, numerical derivatives are to be as accurate as they can be. */
void tf_be_exacting(tf_problem *problem);

/* What a criterion sees of the residuals: one for each row, times its precision. Valid until the
 * next call. */
const double *tf_sizes(tf_problem *problem, const double *residuals);

/* Turns weights on sizes into weights on residuals, in place. */
void tf_spread(const tf_problem *problem, double *weights);

/* Sets problem->weights to the weights of least squares, and returns them. */
const double *tf_even_weights(tf_problem *problem);

#endif
