#include "regression/inference/noise.h"

#include "regression/criterion.h"

enum { SAMPLE = 384, SAMPLE_PER_PARAM = 8 };

/* As Student's t is wider than the normal, a variance that is in doubt needs a wider interval: this
 * share of its spread over the laws is added to it. */
#define DOUBT 0.3

/* Offsets are shares of the largest fitted value: a background of noise under the signal's own.
 * Prices are negative log priors, relative to constant noise. */
static const struct {
    tf_noise_law law;
    double offset, price;
} CANDIDATES[TF_LAWS] = {
    {TF_CONSTANT, 0, 0},         {TF_POISSON, 0, 1},           {TF_POISSON, 0.01, 3},
    {TF_POISSON, 0.1, 2.5},      {TF_PROPORTIONAL, 0, 1},      {TF_PROPORTIONAL, 1e-4, 3},
    {TF_PROPORTIONAL, 3e-3, 3},  {TF_PROPORTIONAL, 0.03, 2.5}, {TF_PROPORTIONAL, 0.15, 2.5},
    {TF_PROPORTIONAL, 0.6, 1.5},
};

static double fitted_size(const tf_problem *problem, const double *residuals, size_t i) {
    const double real = problem->y[i] - residuals[i];
    const size_t other = problem->rows + i;
    const double size =
        other < problem->values ? hypot(real, problem->y[other] - residuals[other]) : fabs(real);
    /* A curve that shoots far past all the data must not excuse that by its own noise. */
    return tf_min(size, 10 * problem->largest);
}

static double relative_variance(tf_noise_law law, double level) {
    return law == TF_PROPORTIONAL ? level * level : law == TF_POISSON ? level : 1;
}

static double relative_sd(tf_noise noise, double fitted) {
    const double level = tf_max(fitted + noise.offset, noise.floor);
    return noise.law == TF_PROPORTIONAL ? level : noise.law == TF_POISSON ? sqrt(level) : 1;
}

tf_noise tf_plain_noise(const tf_problem *problem, tf_noise_law law) {
    double floor = INFINITY;
    for (size_t i = 0; law != TF_CONSTANT && i < problem->rows; i++) {
        const double size = tf_modulus(problem, problem->y, i);
        floor = size > 0 ? tf_min(size, floor) : floor;
    }
    return (tf_noise){law, 0, floor < INFINITY ? floor : 1};
}

void tf_noise_precision(const tf_problem *problem, tf_noise noise, const double *residuals,
                        const double *given, double *precision) {
    for (size_t i = 0; i < problem->rows; i++)
        precision[i] =
            (given ? given[i] : 1) / relative_sd(noise, fitted_size(problem, residuals, i));
}

/* One logarithm serves as many factors as a double has room for. */
double tf_log_sum(const double *values, const double *marks, size_t n) {
    double sum = 0, product = 1;
    for (size_t i = 0; i < n; i++) {
        product *= !marks || marks[i] != 0 ? values[i] : 1;
        if (product > 1e100 || product < 1e-100) {
            sum += log(product);
            product = 1;
        }
    }
    return sum + log(product);
}

bool tf_laws_init(tf_laws *laws, tf_problem *problem) {
    tf_job *const job = problem->job;
    const size_t room =
        tf_fewer(problem->rows, tf_more(SAMPLE, SAMPLE_PER_PARAM * problem->params));
    const size_t padded = TF_PADDED(room * problem->data->width);
    *laws = (tf_laws){.problem = problem,
                      .floor = tf_plain_noise(problem, TF_POISSON).floor,
                      .room = room,
                      .fitted = TF_NEW(job, double, padded),
                      .residuals = TF_NEW(job, double, padded),
                      .weights = TF_NEW(job, double, padded),
                      .jacobian = TF_NEW(job, double, padded * problem->params)};
    return tf_running(job);
}

/* Copies evenly spread rows, and scales the candidates to them. Without a Jacobian it takes the
 * moduli of complex residuals, and with one both their parts. */
static tf_matrix take_sample(tf_laws *laws, const double *residuals, const double *kept,
                             const tf_matrix *jacobian) {
    const tf_problem *const problem = laws->problem;
    const size_t n = problem->rows, stride = TF_PADDED(laws->room * problem->data->width);
    size_t count = 0;
    double largest = 0;
    for (size_t k = 0; k < laws->room; k++) {
        const size_t row = laws->room == n ? k : k * n / laws->room;
        if (kept && kept[row] == 0)
            continue;
        for (size_t i = row; i < (jacobian ? problem->values : n); i += n, count++) {
            largest = tf_max(laws->fitted[count] = fitted_size(problem, residuals, row), largest);
            laws->residuals[count] = jacobian ? residuals[i] : tf_modulus(problem, residuals, i);
            for (size_t j = 0; jacobian && j < problem->params; j++)
                laws->jacobian[j * stride + count] = tf_entry(*jacobian, i, j);
        }
    }
    tf_fill(laws->weights + count, 0, TF_PADDED(count) - count);
    for (size_t l = 0; l < TF_LAWS; l++)
        laws->verdicts[l].noise =
            (tf_noise){CANDIDATES[l].law, CANDIDATES[l].offset * largest, laws->floor};
    return (tf_matrix){laws->jacobian, stride, count, problem->params};
}

/* Sets the sample's weights to 1 / variance, and returns the sum of the log standard deviations. */
static double weigh_sample(tf_laws *laws, tf_noise noise, size_t count) {
    const double *restrict const fitted = laws->fitted;
    double *restrict const weights = laws->weights;
    for (size_t i = 0; i < count; i++) {
        const double level = tf_max(fitted[i] + noise.offset, noise.floor);
        weights[i] = 1 / relative_variance(noise.law, level);
    }
    return -tf_log_sum(weights, NULL, count) / 2;
}

static const tf_verdict *best_growing(const tf_laws *laws) {
    const tf_verdict *best = &laws->verdicts[1];
    for (const tf_verdict *verdict = best + 1; verdict < laws->verdicts + TF_LAWS; verdict++)
        best = verdict->cost < best->cost ? verdict : best;
    return best;
}

const tf_verdict *tf_judge_laws_robustly(tf_laws *laws, const double *residuals) {
    const size_t n = take_sample(laws, residuals, NULL, NULL).rows;
    const tf_scale_equation equation = tf_half_breakdown(TF_SCALE_LOSS, n, 0);
    double *const standardised = laws->weights;
    for (size_t l = 0; l < TF_LAWS; l++) {
        const double log_sds = weigh_sample(laws, laws->verdicts[l].noise, n);
        for (size_t i = 0; i < n; i++)
            standardised[i] = sqrt(standardised[i]) * laws->residuals[i];
        const double scale = tf_m_scale(&equation, standardised, n, 0, 0.1);
        const double tau = tf_tau_scale((tf_loss){TF_BISQUARE, 6.08}, standardised, n, scale);
        laws->verdicts[l].cost = (double)n * log(tau) + log_sds + CANDIDATES[l].price;
    }
    return best_growing(laws);
}

/* Each law gets the weighted fit of its own, to the linearised model. */
const tf_verdict *tf_judge_laws(tf_laws *laws, const tf_point *point, const double *kept) {
    tf_problem *const problem = laws->problem;
    tf_lsq *const lsq = &problem->lsq;
    const size_t p = problem->params;
    const tf_matrix jacobian = tf_jacobian(problem, point->params, false);
    tf_matrix sample = take_sample(laws, point->residuals, kept, &jacobian);
    const size_t n = sample.rows;
    sample.rows = TF_PADDED(n);

    double *const plain_pivots = problem->metric, *const pivots = problem->damping;
    for (size_t l = 0; l < TF_LAWS; l++) {
        tf_verdict *const verdict = &laws->verdicts[l];
        const double mean_log_sd = weigh_sample(laws, verdict->noise, n) / (double)n;
        tf_lsq_form(lsq, sample, laws->weights, laws->weights, laws->residuals);
        tf_lsq_factor(lsq, NULL, TF_PIVOT_FOR_STEPS);
        if (l == 0)
            tf_copy(plain_pivots, lsq->inverse_pivots, p);
        double rank = 0;
        for (size_t j = 0; j < p; j++) {
            const bool both = plain_pivots[j] > 0 && lsq->inverse_pivots[j] > 0;
            pivots[j] = both ? plain_pivots[j] / lsq->inverse_pivots[j] : 1;
            rank += both;
        }
        const double all = tf_lsq_product(lsq, p, p), dof = tf_max((double)n - rank, 1);
        verdict->variance = tf_max(all - tf_lsq_solve(lsq, problem->step), 1e-12 * all) / dof;
        verdict->surcharge =
            CANDIDATES[l].price + tf_log_sum(pivots, NULL, p) / 2 + rank * mean_log_sd;
        verdict->cost = dof * (log(verdict->variance) / 2 + mean_log_sd) + verdict->surcharge;
    }
    return best_growing(laws);
}

void tf_mean_variance(const tf_laws *laws, const double *residuals, double *variances) {
    const tf_problem *const problem = laws->problem;
    const double lowest = tf_min(best_growing(laws)->cost, laws->verdicts[0].cost);
    double chances[TF_LAWS], total = 0;
    for (size_t l = 0; l < TF_LAWS; l++)
        total += chances[l] = exp(lowest - laws->verdicts[l].cost);
    for (size_t i = 0; i < problem->rows; i++) {
        const double fitted = fitted_size(problem, residuals, i);
        double mean = 0, square = 0;
        for (size_t l = 0; l < TF_LAWS; l++) {
            const tf_verdict *const verdict = &laws->verdicts[l];
            const double level = tf_max(fitted + verdict->noise.offset, verdict->noise.floor);
            const double variance =
                verdict->variance * relative_variance(verdict->noise.law, level);
            mean += chances[l] / total * variance;
            square += chances[l] / total * variance * variance;
        }
        variances[i] = mean + DOUBT * tf_min(sqrt(tf_max(square - mean * mean, 0)), mean);
    }
}
