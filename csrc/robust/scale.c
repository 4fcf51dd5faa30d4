#include "robust/scale.h"

#include <float.h>
#include <math.h>

enum {
    GUESS_ROWS = 16,
    /* Squaring the stride crosses the range of doubles in 11 steps; halving then needs 64. */
    MAX_STEPS = 200,
};

tf_scale_equation tf_half_breakdown(tf_loss loss, size_t n, double ddof) {
    const double ceiling = tf_loss_ceiling(loss);
    return (tf_scale_equation){loss, ceiling, ((double)n - ddof) * ceiling / 2};
}

/* The sum tends to the ceiling times the number of nonzero residuals as the scale shrinks. */
static int has_root(const tf_scale_equation *equation, const double *residuals, size_t n) {
    size_t nonzero = 0;
    for (size_t i = 0; i < n; i++)
        nonzero += residuals[i] != 0;
    return (double)nonzero * equation->ceiling > equation->target;
}

static double rough_size(const double *residuals, size_t n) {
    const size_t rows = n < GUESS_ROWS ? n : GUESS_ROWS, step = n / rows;
    double sum = 0;
    for (size_t i = 0; i < rows; i++)
        sum += fabs(residuals[i * step]);
    return sum > 0 && sum < DBL_MAX ? sum / (double)rows : 1;
}

/* Newton's method in log s, inside a bracket that every evaluation narrows. */
double tf_m_scale(const tf_scale_equation *equation, const double *residuals, size_t n,
                  double guess, double tolerance) {
    double scale = guess > 0 && guess < DBL_MAX ? guess : rough_size(residuals, n);
    double low = 0, high = INFINITY, stride = 4, last_step = INFINITY;

    for (int i = 0; i < MAX_STEPS; i++) {
        const tf_loss_sums sums = tf_loss_kernels()->sums(equation->loss, residuals, n, scale);
        const double excess = sums.rho - equation->target, step = excess / sums.psi_u;
        if (excess > 0)
            low = scale;
        else
            high = scale;

        double next = scale * (2 + step) / (2 - step); /* exp(step), to second order */
        if (fabs(step) <= tolerance)
            return next;

        if (fabs(step) < 1.2 && fabs(step) < 0.75 * last_step && next > low && next < high) {
            last_step = fabs(step);
        } else if (low > 0 && high < INFINITY) {
            next = sqrt(low) * sqrt(high);
            if (high - low <= 4 * DBL_EPSILON * high)
                return next;
        } else {
            if (low == 0 && (high <= DBL_MIN || (stride > 4 && !has_root(equation, residuals, n))))
                return 0;
            if (low >= DBL_MAX / 64)
                return INFINITY;
            next = low > 0 ? fmin(low * stride, DBL_MAX / 64) : fmax(high / stride, DBL_MIN);
            stride *= stride;
        }
        scale = next;
    }
    return scale;
}

double tf_tau_scale(tf_loss efficient, const double *residuals, size_t n, double scale) {
    return scale * sqrt(tf_loss_kernels()->sums(efficient, residuals, n, scale).rho / (double)n);
}
