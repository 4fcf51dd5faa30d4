#include "linalg/elemental.h"

#include "common/numbers.h"

/* What is left of an entry after elimination, relative to its column, if it is only rounding. */
#define CANCELLED 1e-11

bool tf_elemental_init(tf_elemental *subsets, tf_job *job, size_t rows, size_t max_columns) {
    *subsets = (tf_elemental){job,
                              rows,
                              TF_NEW(job, size_t, rows),
                              TF_NEW(job, size_t, max_columns),
                              TF_NEW(job, double, max_columns *(max_columns + 1)),
                              TF_NEW(job, double, max_columns)};
    for (size_t i = 0; subsets->shuffled && i < rows; i++)
        subsets->shuffled[i] = i;
    return tf_running(job);
}

/* Reduces `row` by the `found` equations so far. Keeps it, scaled to pivot 1, if it adds to them.
 */
static bool add_equation(tf_elemental *subsets, size_t k, size_t found) {
    double *restrict const row = subsets->equations + found * (k + 1);
    for (size_t e = 0; e < found; e++) {
        const double *const earlier = subsets->equations + e * (k + 1);
        const double share = row[subsets->pivots[e]];
        for (size_t j = 0; share != 0 && j <= k; j++)
            row[j] -= share * earlier[j];
    }
    size_t pivot = k;
    double size = 1, entry = CANCELLED;
    for (size_t j = 0; j < k; j++) {
        const bool larger = fabs(row[j]) * size > entry * subsets->sizes[j];
        pivot = larger ? j : pivot;
        size = larger ? subsets->sizes[j] : size;
        entry = larger ? fabs(row[j]) : entry;
    }
    if (pivot == k)
        return false;
    const double inverse = 1 / row[pivot];
    for (size_t j = 0; j <= k; j++)
        row[j] *= inverse;
    row[pivot] = 1;
    subsets->pivots[found] = pivot;
    return true;
}

void tf_elemental_fit(tf_elemental *subsets, tf_matrix a, const double *y, size_t rank,
                      size_t attempts, double *x) {
    const size_t k = a.columns;
    size_t found = 0;
    tf_fill(subsets->sizes, 0, k);
    attempts = tf_fewer(attempts, subsets->rows);
    for (size_t i = 0; i < attempts && found < rank && tf_spend(subsets->job, k * found); i++) {
        const size_t drawn = i + tf_random_below(subsets->job, subsets->rows - i);
        TF_SWAP(size_t, subsets->shuffled[i], subsets->shuffled[drawn]);
        double *const row = subsets->equations + found * (k + 1);
        for (size_t j = 0; j < k; j++) {
            row[j] = tf_entry(a, subsets->shuffled[i], j);
            subsets->sizes[j] = tf_max(subsets->sizes[j], fabs(row[j]));
        }
        row[k] = y[subsets->shuffled[i]];
        found += add_equation(subsets, k, found);
    }

    tf_fill(x, 0, k);
    for (size_t e = found; e-- > 0;) {
        const double *const row = subsets->equations + e * (k + 1);
        double rest = row[k];
        for (size_t later = e + 1; later < found; later++)
            rest -= row[subsets->pivots[later]] * x[subsets->pivots[later]];
        x[subsets->pivots[e]] = rest;
    }
}
