#include "regression/inference/pattern.h"

enum { SHORTEST_RUN = 3 };
#define RUN_CHANCE 0.03

double tf_serial_correlation(const tf_problem *problem, const double *residuals, const double *kept,
                             double softness) {
    double count = 0, sum = 0, squares = 0, products = 0, previous = 0;
    for (size_t i = 0; i < problem->values; i++) {
        const size_t row = i < problem->rows ? i : i - problem->rows;
        if (kept && kept[row] == 0)
            continue;
        const double r = fabs(residuals[i]) > problem->rounding
                             ? residuals[i] * (problem->precision ? problem->precision[row] : 1)
                             : 0;
        const double value = softness == 0        ? (r > 0) - (r < 0)
                             : fabs(r) > softness ? copysign(sqrt(fabs(r) * softness), r)
                                                  : r;
        count++;
        sum += value;
        squares += value * value;
        products += value * previous;
        previous = value;
    }
    const double centering = sum * sum / count;
    return squares > centering ? sqrt(count) * (products - centering) / (squares - centering) : 0;
}

bool tf_mark_runs(const tf_problem *problem, const double *kept, const double *residuals,
                  double *marks) {
    const size_t n = problem->rows;
    size_t rejected = 0, length = 0;
    for (size_t i = 0; i < n; i++)
        rejected += kept[i] == 0;
    for (double expected = (double)(n - rejected + 1); expected >= RUN_CHANCE && length < n;
         length++)
        expected *= (double)(rejected - length) / (double)(n - length);
    length = tf_more(length, SHORTEST_RUN);

    bool any = false;
    tf_fill(marks, 0, n);
    for (size_t i = 0, run = 0; i < n; i++) {
        const bool goes_on = i > 0 && residuals[i] * residuals[i - 1] > 0;
        run = (size_t)(kept[i] == 0) * (goes_on * run + 1);
        for (size_t back = 0; run >= length && back < (run == length ? length : 1); back++)
            marks[i - back] = any = true;
    }
    return any;
}

/* West's running weighted variance. */
double tf_total_squares(const tf_problem *problem, const double *kept, const double *precision) {
    double total = 0, mean = 0, squares = 0;
    for (size_t i = 0; i < problem->rows; i++) {
        const double weight = (kept ? kept[i] : 1) * (precision ? tf_square(precision[i]) : 1);
        if (weight > 0) {
            const double gap = problem->y[i] - mean;
            mean += gap * weight / (total += weight);
            squares += weight * gap * (problem->y[i] - mean);
        }
    }
    return squares;
}
