/* The simplex method on the dual problem, which is Stiefel's exchange algorithm.
 *
 * A basis is k + 1 constraints that hold with equality, each a row, s w (r - A x) <= t with sign
 * s, or a wall of the box. The most violated constraint enters at each exchange, and t rises. The
 * walls give a first basis for free, and make a singular A harmless.
 */
#include "linalg/minimax.h"

#include "common/numbers.h"

#define SLACK 1e-11 /* the relative violation that counts as rounding */

bool tf_minimax_init(tf_minimax *minimax, tf_job *job, size_t rows, size_t columns) {
    const size_t side = columns + 1;
    *minimax = (tf_minimax){job,
                            TF_NEW(job, double, columns),
                            TF_NEW(job, double, columns),
                            TF_NEW(job, double, side *side),
                            TF_NEW(job, double, side),
                            TF_NEW(job, double, side),
                            TF_NEW(job, double, side),
                            TF_NEW(job, double, rows)};
    minimax->job = tf_running(job) ? job : NULL;
    return tf_running(job);
}

/* The worst row, and for each column the wall that this row pushes x against. */
static void first_basis(tf_minimax *m, tf_matrix a, const double *weights, const double *r) {
    const size_t k = a.columns, side = k + 1, i = tf_dense()->largest_product(r, weights, a.rows);
    const double signed_weight = copysign(weights[i], r[i]);
    tf_fill(m->inverse, 0, side * side);
    m->inverse[k * side + k] = 1;
    m->solution[k] = signed_weight * r[i];
    for (size_t j = 0; j < k; j++) {
        const double push = signed_weight * tf_entry(a, i, j);
        m->solution[j] = push > 0 ? m->high[j] : m->low[j];
        m->solution[k] -= push * m->solution[j];
        m->inverse[j * side + j] = push > 0 ? -1 : 1;
        m->inverse[j * side + k] = fabs(push);
    }
}

/* Sets `entering` to a violated constraint, and returns by how much; 0 if there is none. */
static double find_violation(tf_minimax *m, tf_matrix a, const double *weights, const double *r) {
    const size_t k = a.columns;
    for (size_t j = 0; j < k; j++) {
        const double over = m->solution[j] - m->high[j], under = m->low[j] - m->solution[j];
        if (m->high[j] > m->low[j] ? tf_max(over, under) > SLACK * (m->high[j] - m->low[j])
                                   : m->solution[j] != 0) {
            tf_fill(m->entering, 0, k + 1);
            m->entering[j] = over > 0 ? -1 : 1;
            return tf_max(over, under);
        }
    }
    tf_dense()->residuals(a, m->solution, r, m->errors);
    const size_t i = tf_dense()->largest_product(m->errors, weights, a.rows);
    const double signed_weight = copysign(weights[i], m->errors[i]);
    const double violation = signed_weight * m->errors[i] - m->solution[k];
    for (size_t j = 0; j < k; j++)
        m->entering[j] = signed_weight * tf_entry(a, i, j);
    m->entering[k] = 1;
    return violation > 100 * SLACK * fabs(m->solution[k]) ? violation : 0;
}

static bool exchange(tf_minimax *m, size_t side, double violation) {
    size_t leaving = side;
    double level = 1, rate = 0; /* the smallest ratio so far is level / rate */
    for (size_t b = 0; b < side; b++) {
        const double *const row = m->inverse + b * side;
        double sum = 0, size = 0;
        for (size_t j = 0; j < side; j++) {
            sum += row[j] * m->entering[j];
            size += fabs(row[j] * m->entering[j]);
        }
        m->direction[b] = sum;
        const bool sooner = (sum > SLACK * size) & (row[side - 1] * rate < level * sum);
        leaving = sooner ? b : leaving;
        level = sooner ? row[side - 1] : level;
        rate = sooner ? sum : rate;
    }
    if (leaving == side)
        return false;

    double *const pivot = m->inverse + leaving * side;
    const double inverse = 1 / rate;
    for (size_t j = 0; j < side; j++) {
        pivot[j] *= inverse;
        m->solution[j] += violation * pivot[j];
    }
    for (size_t b = 0; b < side; b++)
        for (size_t j = 0; b != leaving && j < side; j++)
            m->inverse[b * side + j] -= m->direction[b] * pivot[j];
    return true;
}

double tf_minimax_fit(tf_minimax *m, tf_matrix a, const double *weights, const double *r,
                      double *x) {
    const size_t k = a.columns, most_exchanges = 30 + 12 * k;
    first_basis(m, a, weights, r);
    for (size_t i = 0; i < most_exchanges && tf_spend(m->job, (a.rows / 4 + 2 * k) * k); i++) {
        const double violation = find_violation(m, a, weights, r);
        if (!(violation > 0) || !exchange(m, k + 1, violation))
            break;
    }
    tf_copy(x, m->solution, k);
    return tf_max(m->solution[k], 0);
}
