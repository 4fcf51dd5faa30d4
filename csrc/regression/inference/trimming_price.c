#include "regression/inference/trimming_price.h"

/* These were set by simulation, so that clean
 * data of 8 to 1,000 rows get a flag in at most about 3% of fits; see bench/default_fit.py. */
#define SUBSET_SHARE 0.8
#define BASE_EVIDENCE 3.5
#define CLUSTER_PRICE 3.5
#define MOST_SUSPICION 4.0
#define USUAL_OUTLIER 6.0 /* in sd; the allowance is set for outliers of about this size */

/* Stirling's series: lgamma writes to a global on some platforms. */
static double log_factorial(double n) {
    return n < 2 ? 0 : (n + 0.5) * log(n) - n + 0.918938533204673 + 1 / (12 * n);
}

static double log_choose(double n, double k) {
    return log_factorial(n) - log_factorial(k) - log_factorial(n - k);
}

/* By how much, in log variance, dropping the worst `dropped` of `rows` clean rows could lower the
 * variance by chance. For one given subset the ratio of the squares is a beta variable, whose tail
 * is bounded by Chernoff's inequality. The subsets overlap heavily, so only a share of the log of
 * their number counts. */
static double trimming_allowance(double rows, double dropped, double dof, double width) {
    const double subsets = log_choose(rows, dropped);
    const double evidence = BASE_EVIDENCE + log(rows) + SUBSET_SHARE * (subsets - log(rows));
    const double a = dof / 2, b = dropped * width / 2;
    double allowance = evidence / a;
    for (int i = 0; i < 4; i++)
        allowance = (evidence + b * log(1 - a / b * expm1(-allowance))) / a;
    return allowance;
}

/* Sums over the sizes of some rejected residuals. */
typedef struct {
    double count, sum, squares, above;
} cluster;

/* What it takes, in log likelihood, to describe rows that one fault moved by about one amount:
 * which rows they are, their signs, that amount, and their scatter beyond the noise. */
static double cluster_cost(cluster c, double rows, double variance) {
    if (c.count == 0)
        return 0;
    const double scatter =
        (c.squares - c.sum * c.sum / c.count) / tf_max(c.count - 1, 1) / variance;
    return CLUSTER_PRICE + log_choose(rows, c.count) + log(c.count + 1) +
           log_choose(c.count, c.above) + c.count * log(tf_max(scatter, 1)) / 2;
}

/* The price of adding the rows that only `other` keeps to a cluster of those that both reject. */
static double cluster_price(const tf_problem *problem, const tf_trimmed *fit,
                            const tf_trimmed *other, double variance) {
    if (problem->rows - tf_fewer(fit->count, other->count) < TF_CLUSTER_ROWS ||
        problem->values > problem->rows)
        return INFINITY;
    cluster all = {0}, shared = {0};
    for (size_t i = 0; i < problem->rows; i++) {
        if (fit->kept[i] != 0)
            continue;
        const double r = fit->point.residuals[i] * (fit->precision ? fit->precision[i] : 1);
        all = (cluster){all.count + 1, all.sum + fabs(r), all.squares + r * r, all.above + (r > 0)};
        if (other->kept[i] == 0)
            shared = (cluster){shared.count + 1, shared.sum + fabs(r), shared.squares + r * r,
                               shared.above + (r > 0)};
    }
    const double rows = (double)problem->rows;
    const double price = cluster_cost(all, rows, variance) - cluster_cost(shared, rows, variance);
    return price >= 0 ? price : INFINITY;
}

/* Under a growing noise law, rows far out may be ordinary. A fit that drops them must then say how
 * far out each is, as that law does. */
static double size_price(const tf_problem *problem, const tf_trimmed *fit, const tf_trimmed *other,
                         double variance) {
    double price = 0;
    for (size_t i = 0; other->noise.law != TF_CONSTANT && i < problem->rows; i++)
        if (other->kept[i] > fit->kept[i])
            price += log(tf_max(tf_modulus(problem, fit->point.residuals, i) *
                                    (fit->precision ? fit->precision[i] : 1) /
                                    (USUAL_OUTLIER * sqrt(variance)),
                                1));
    return variance > 0 ? price : 0;
}

double tf_trimming_price(const tf_problem *problem, const tf_trimmed *fit, const tf_trimmed *other,
                         double rows) {
    const double width = (double)problem->data->width, dropped = rows - (double)fit->count;
    const double dof =
        tf_max((double)(fit->count - fit->idle) * width - (double)problem->params, 0.5);
    const double variance = fit->point.objective / dof;
    if (dropped == 0)
        return 0;
    const double scattered = (dof + dropped * width) / 2 *
                             trimming_allowance(rows - (double)fit->idle, dropped, dof, width);
    const double sizes = size_price(problem, fit, other, variance);
    /* A law that one or two wild rows call for is likelier to be their disguise. */
    return tf_min(scattered +
                      (dropped < TF_CLUSTER_ROWS ? -tf_min(3 * sizes, MOST_SUSPICION) : sizes),
                  cluster_price(problem, fit, other, variance));
}
