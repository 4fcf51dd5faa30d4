#include "regression/problem.h"

#include <float.h>
#include <stdlib.h>

#include "robust/select.h"

typedef struct {
    double x;
    size_t row;
} place;

static int by_place(const void *first, const void *second) {
    const place *const a = first, *const b = second;
    return a->x != b->x ? (a->x > b->x) - (a->x < b->x) : (a->row > b->row) - (a->row < b->row);
}

static void sort_rows(tf_job *job, tf_table x, size_t *rows, size_t n) {
    bool sorted = true;
    for (size_t i = 1; i < n; i++)
        sorted &= tf_cell(x, rows[i - 1], 0) <= tf_cell(x, rows[i], 0);
    place *const places = sorted ? NULL : TF_NEW(job, place, n);
    if (!places)
        return;
    for (size_t i = 0; i < n; i++)
        places[i] = (place){tf_min(tf_cell(x, rows[i], 0), INFINITY), rows[i]}; /* NaN goes last */
    qsort(places, n, sizeof(place), by_place);
    for (size_t i = 0; i < n; i++)
        rows[i] = places[i].row;
}

/* A size of y that most rows stay under, and that outliers cannot raise by much. */
static double typical_size(tf_problem *problem) {
    const size_t n = problem->rows;
    for (size_t i = 0; i < n; i++)
        problem->sizes[i] = tf_modulus(problem, problem->y, i);
    const double median = tf_select(problem->sizes, n, n / 2 + 1, problem->work).value;
    const double tercile = tf_select(problem->sizes, n, n - n / 3, problem->work).value;
    return median > 0 ? tf_min(tercile, 1000 * median) : tercile;
}

/* Completes a problem on `rows` of the caller's, with room in `chosen` for the imaginary parts. */
static bool open_on(tf_problem *problem, size_t *chosen, size_t rows, const tf_model *parent) {
    tf_job *const job = problem->job;
    const tf_data *const data = problem->data;
    const size_t p = problem->params, values = rows * data->width, stride = TF_PADDED(values);
    for (size_t i = rows; i < values; i++)
        chosen[i] = data->rows + chosen[i - rows];
    problem->opening.values = chosen;
    problem->opening.count = problem->values = values;
    problem->rows = rows;
    problem->stride = stride;
    tf_model *const model = problem->model =
        problem->source->open(problem->source, &problem->opening, parent);
    if (!model)
        return false;

    problem->y = TF_NEW(job, double, stride);
    problem->jacobian = model->design ? NULL : TF_NEW(job, double, p *stride);
    problem->linear_jacobian =
        model->design ? NULL : TF_NEW(job, double, model->linear_count *stride);
    problem->sizes = TF_NEW(job, double, stride);
    problem->weights = TF_NEW(job, double, stride);
    problem->slopes = TF_NEW(job, double, stride);
    problem->work = TF_NEW(job, double, TF_SELECT_WORK(stride));
    problem->nonlinear = TF_NEW(job, size_t, p);
    problem->jacobian_params = TF_NEW(job, double, p);
    problem->step = TF_NEW(job, double, p);
    problem->damping = TF_NEW(job, double, p);
    problem->metric = TF_NEW(job, double, p);
    problem->trial = tf_new_point(problem);
    problem->minimax.job = NULL;
    const double dependence = tf_clip(100 * model->accuracy, 1e-12, 1e-4);
    tf_lsq_init(&problem->lsq, job, p, dependence);
    tf_lsq_init(&problem->linear_lsq, job, model->linear_count, dependence);
    if (!tf_running(job))
        return false;

    for (size_t i = 0; i < values; i++)
        problem->y[i] = data->y[chosen[i]];
    problem->jacobian_params[0] = NAN;
    problem->nonlinear_count = 0;
    for (size_t j = 0, c = 0; j < p; j++)
        if (c < model->linear_count && model->linear[c] == j)
            c++;
        else
            problem->nonlinear[problem->nonlinear_count++] = j;
    problem->size = parent ? problem->size : typical_size(problem);
    problem->rounding = 2 * DBL_EPSILON * problem->size;
    if (!model->design && model->linear_count == p && !model->costly && rows == values) {
        model->jacobian(model, problem->step, false, problem->jacobian);
        model->design = problem->jacobian;
    }
    return tf_running(job);
}

static const double *or_filled(tf_job *job, const double *given, double value, size_t count) {
    double *const filled = given ? NULL : TF_NEW(job, double, count);
    if (filled)
        tf_fill(filled, value, count);
    return given ? given : filled;
}

bool tf_problem_init(tf_problem *problem, tf_job *job, const tf_source *source, const tf_data *data,
                     size_t *calls) {
    const size_t p = source->params;
    size_t *const present = TF_NEW(job, size_t, data->rows * data->width);
    size_t rows = 0;
    *problem = (tf_problem){
        .job = job,
        .source = source,
        .data = data,
        .params = p,
        .ordered = data->x.columns == 1 && !source->unordered,
        .opening = {job, NULL, 0, or_filled(job, data->start, NAN, p),
                    or_filled(job, data->lower, -INFINITY, p),
                    or_filled(job, data->upper, INFINITY, p), calls, 1},
    };
    if (!tf_running(job))
        return false;

    for (size_t i = 0; i < data->rows; i++) {
        present[rows] = i;
        rows += isfinite(data->y[i]) && isfinite(data->y[i + (data->width - 1) * data->rows]);
    }
    if (rows * data->width < p)
        return tf_fail(job, TF_TOO_FEW_ROWS);
    if (data->x.columns > 0 && !source->unordered)
        sort_rows(job, data->x, present, rows);
    if (data->x.columns > 0)
        problem->opening.middle_x = tf_cell(data->x, present[rows / 2], 0);
    double *const precision =
        data->sigma ? TF_NEW(job, double, TF_PADDED(rows * data->width)) : NULL;
    for (size_t i = 0; precision && i < rows; i++) {
        precision[i] = 1 / data->sigma[present[i]];
        if (!(precision[i] > 0 && precision[i] < INFINITY))
            return tf_fail(job, TF_INVALID);
    }
    problem->precision = precision;
    if (!tf_running(job) || !open_on(problem, present, rows, NULL))
        return false;
    double largest = 0;
    for (size_t i = 0; i < problem->values; i++)
        largest = tf_max(fabs(problem->y[i]), largest);
    problem->largest = largest;
    return (problem->size <= TF_LARGEST_Y && (largest >= 1 / TF_LARGEST_Y || largest == 0)) ||
           tf_fail(job, TF_INVALID);
}

bool tf_subsample(tf_problem *sample, const tf_problem *problem, size_t rows,
                  const double *wanted) {
    tf_job *const job = problem->job;
    const size_t n = problem->rows, room = 2 * rows * problem->data->width;
    size_t *const chosen = TF_NEW(job, size_t, room);
    size_t count = 0, marked = 0;
    double *const precision = problem->precision ? TF_NEW(job, double, TF_PADDED(room)) : NULL;
    if (!tf_running(job))
        return false;
    for (size_t i = 0; wanted && i < n; i++)
        marked += wanted[i] != 0;

    /* One random row from each stratum; of the marked rows, every `skip`-th. */
    const size_t skip = marked / rows + 1;
    for (size_t stratum = 0, seen = 0; stratum < rows; stratum++) {
        const size_t first = stratum * n / rows, end = (stratum + 1) * n / rows;
        const size_t drawn = first + tf_random_below(job, end - first);
        for (size_t i = marked ? first : drawn; i < (marked ? end : drawn + 1); i++) {
            if (!(marked && wanted[i] != 0 && ++seen % skip == 0) && i != drawn)
                continue;
            if (precision)
                precision[count] = problem->precision[i];
            chosen[count++] = problem->opening.values[i];
        }
    }
    *sample = *problem;
    sample->precision = precision;
    return open_on(sample, chosen, count, problem->model);
}

tf_point tf_new_point(const tf_problem *problem) {
    double *const memory = TF_NEW(problem->job, double, problem->stride + problem->params);
    return (tf_point){memory ? memory + problem->stride : NULL, memory, INFINITY, 0};
}

void tf_copy_point(const tf_problem *problem, tf_point *to, const tf_point *from) {
    tf_copy(to->params, from->params, problem->params);
    tf_copy(to->residuals, from->residuals, problem->stride);
    to->objective = from->objective;
    to->scale = from->scale;
}

bool tf_evaluate(tf_problem *problem, tf_point *point) {
    bool finite = tf_spend(problem->job, problem->stride * problem->params);
    for (size_t j = 0; j < problem->params; j++) {
        point->params[j] =
            tf_clip(point->params[j], problem->opening.lower[j], problem->opening.upper[j]);
        finite &= isfinite(point->params[j]) != 0;
    }
    point->objective = INFINITY;
    return finite &&
           problem->model->residuals(problem->model, point->params, problem->y, point->residuals);
}

tf_matrix tf_jacobian(tf_problem *problem, const double *params, bool linear_only) {
    tf_model *const model = problem->model;
    double *const out = linear_only ? problem->linear_jacobian : problem->jacobian;
    if (!model->design &&
        (linear_only || !tf_same(params, problem->jacobian_params, model->params))) {
        model->jacobian(model, params, linear_only, out);
        if (!linear_only)
            tf_copy(problem->jacobian_params, params, model->params);
    }
    return (tf_matrix){model->design ? model->design : out, problem->stride, problem->stride,
                       linear_only ? model->linear_count : model->params};
}

void tf_be_exacting(tf_problem *problem) {
    problem->model->exacting = true;
    if (problem->model->costly)
        problem->jacobian_params[0] = NAN;
}

const double *tf_sizes(tf_problem *problem, const double *residuals) {
    const double *sizes = residuals;
    if (problem->values > problem->rows) {
        for (size_t i = 0; i < problem->rows; i++)
            problem->sizes[i] = tf_modulus(problem, residuals, i);
        sizes = problem->sizes;
    }
    if (!problem->precision)
        return sizes;
    tf_dense()->multiply(sizes, problem->precision, TF_PADDED(problem->rows), problem->sizes);
    return problem->sizes;
}

void tf_spread(const tf_problem *problem, double *weights) {
    for (int twice = 0; problem->precision && twice < 2; twice++)
        tf_dense()->multiply(weights, problem->precision, TF_PADDED(problem->rows), weights);
    if (problem->values > problem->rows)
        tf_copy(weights + problem->rows, weights, problem->rows);
}

const double *tf_even_weights(tf_problem *problem) {
    tf_fill(problem->weights, 1, problem->rows);
    tf_spread(problem, problem->weights);
    return problem->weights;
}
