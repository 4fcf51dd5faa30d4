#include <float.h>

#include "robust/loss.h"
#include "simd/vecmath.h"

/* A loss with tuning constant 1, at t = |u| / tuning. */
typedef struct {
    tf_vec rho, weight, slope, psi_t;
} loss_at;

/* Equation 8 of Conceicao and Portugal. */
TF_INLINE loss_at bisquare(tf_vec t) {
    const tf_vec z = v_min(v_mul(t, t), v_set(1)), rest = v_sub(v_set(1), z);
    const tf_vec weight = v_mul(rest, rest);
    return (loss_at){v_mul(z, v_fma(z, v_fma(z, v_set(1.0 / 6), v_set(-0.5)), v_set(0.5))), weight,
                     v_mul(rest, v_fnma(v_set(5), z, v_set(1))), v_mul(weight, z)};
}

/* Their equation 5, as the integral of psi over each of its three pieces. */
TF_INLINE loss_at hampel(tf_vec t) {
    const double a = 1.5, b = 3.5, c = 8, fall = a / (c - b);
    t = v_min(v_abs(t), v_set(c));
    const tf_vec rising = v_min(t, v_set(a)), falling = v_max(v_sub(t, v_set(b)), v_zero());
    const tf_vec psi = v_min(rising, v_mul(v_set(fall), v_sub(v_set(c), t)));
    const tf_vec huber = v_mul(rising, v_fnma(v_set(0.5), rising, t));
    const tf_mask inner = v_le(t, v_set(a)), outer = m_and(v_lt(v_set(b), t), v_lt(t, v_set(c)));
    return (loss_at){v_fnma(v_mul(falling, v_set(fall / 2)), falling, huber),
                     v_select(inner, v_set(1), v_div(psi, v_max(t, v_set(a)))),
                     v_select(inner, v_set(1), v_where(outer, v_set(-fall))), v_mul(psi, t)};
}

TF_INLINE loss_at cauchy(tf_vec t) {
    const tf_vec z = v_min(v_mul(t, t), v_set(1e100)), sum = v_add(v_set(1), z);
    const tf_vec weight = v_div(v_set(1), sum);
    return (loss_at){v_mul(v_set(0.5), v_log(sum)), weight,
                     v_mul(v_mul(weight, weight), v_sub(v_set(1), z)), v_mul(weight, z)};
}

/* Runs the statement for each vector of residuals, with `at` the loss there and `count` the lanes
 * in use. The unused lanes hold residual 0. Each loss gets loops of its own. */
#define LOOP(function, statement)                                                                  \
    for (; i + TF_LANES <= n; i += TF_LANES) {                                                     \
        const size_t count = TF_LANES;                                                             \
        const loss_at at = function(v_mul(v_load(residuals + i), factor));                         \
        statement;                                                                                 \
        (void)count;                                                                               \
    }                                                                                              \
    if (i < n) {                                                                                   \
        const size_t count = n - i;                                                                \
        const loss_at at = function(v_mul(v_load_first(residuals + i, count), factor));            \
        statement;                                                                                 \
    }                                                                                              \
    break

#define FOR_EACH_VECTOR(statement)                                                                 \
    const double inverse = 1 / (scale * loss.tuning);                                              \
    const tf_vec factor = v_set(inverse < DBL_MAX ? inverse : DBL_MAX);                            \
    size_t i = 0;                                                                                  \
    switch (loss.kind) {                                                                           \
    case TF_BISQUARE:                                                                              \
        LOOP(bisquare, statement);                                                                 \
    case TF_HAMPEL:                                                                                \
        LOOP(hampel, statement);                                                                   \
    case TF_CAUCHY:                                                                                \
        LOOP(cauchy, statement);                                                                   \
    }

TF_INLINE void put(double *to, tf_vec a, size_t count) {
    if (count == TF_LANES)
        v_store(to, a);
    else
        v_store_first(to, a, count);
}

static tf_loss_sums sums(tf_loss loss, const double *residuals, size_t n, double scale) {
    const double square = loss.tuning * loss.tuning;
    tf_vec rho = v_zero(), psi_t = v_zero();
    FOR_EACH_VECTOR((rho = v_add(rho, at.rho), psi_t = v_add(psi_t, at.psi_t)))
    return (tf_loss_sums){square * v_sum(rho), square * v_sum(psi_t)};
}

static void each_rho(tf_loss loss, const double *residuals, size_t n, double scale, double *rho) {
    const tf_vec square = v_set(loss.tuning * loss.tuning);
    FOR_EACH_VECTOR(put(rho + i, v_mul(square, at.rho), count))
}

static void each_weight(tf_loss loss, const double *residuals, size_t n, double scale,
                        double *weights, double *slopes) {
    FOR_EACH_VECTOR((put(weights + i, at.weight, count), put(slopes + i, at.slope, count)))
}

const tf_loss_table TF_PER_ISA(tf_loss_kernels) = {sums, each_rho, each_weight};
