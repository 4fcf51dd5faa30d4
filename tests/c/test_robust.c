#include <math.h>

#include "check.h"
#include "robust/scale.h"
#include "robust/select.h"

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* Buffers of exactly the stated size, so that the sanitizer sees any overrun. */
static void check_selection(size_t n, int pattern) {
    double *values = malloc(n * sizeof(double)), *sorted = malloc(n * sizeof(double));
    double *work = malloc(TF_SELECT_WORK(n) * sizeof(double));
    CHECK(values && sorted && work);
    for (size_t i = 0; i < n; i++) {
        const size_t choices[] = {i, n - i, i < n / 2 ? i : n - i, i % 3, i * 7919 % 1009};
        values[i] = sorted[i] = (double)choices[pattern];
    }
    qsort(sorted, n, sizeof(double), ascending);
    double sum = 0;
    for (size_t k = 1, below = 0; k <= n; k++) {
        sum += sorted[k - 1];
        below = k > 1 && sorted[k - 1] > sorted[k - 2] ? k - 1 : below;
        const tf_order found = tf_select(values, n, k, work);
        CHECK(found.value == sorted[k - 1] && found.sum == sum && found.below == below);
    }
    free(values), free(sorted), free(work);
}

static void check_scale(tf_loss loss) {
    const double residuals[] = {0.3, -1.2, 1e300, 0, 2.5, -0.7, 0.1, 40, -0.02};
    const tf_scale_equation equation = tf_half_breakdown(loss, 9, 0);
    for (double guess = 1e-300; guess < 1e300; guess *= 1e37) {
        const double scale = tf_m_scale(&equation, residuals, 9, guess, TF_SCALE_EXACT);
        CHECK(fabs(tf_loss_kernels()->sums(loss, residuals, 9, scale).rho - equation.target) <
              1e-12);
    }
}

int main(void) {
    tf_choose_isa();
    for (size_t n = 1; n < 6000; n += 1 + n / 3)
        for (int pattern = 0; pattern < 5; pattern++)
            check_selection(n, pattern);
    check_scale((tf_loss){TF_BISQUARE, 1.54764});
    check_scale((tf_loss){TF_HAMPEL, 0.21194});
    return 0;
}
