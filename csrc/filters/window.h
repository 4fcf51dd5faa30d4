/* The trimmed affine projection step, shared by the linear and the kernel engine.
 *
 * It finds a gain for each row of the window; the engine adds gain times row to its model.
 * The window's outputs then change by the Gram matrix times the gains, so only the newest row
 * ever needs a product with the model. Where `rows` is a constant, the loops unroll.
 */
#ifndef TF_WINDOW_H
#define TF_WINDOW_H

#include "filters/arrays.h"
#include "filters/sample.h"
#include "simd/vecmath.h"

/* A pivot under this share of its diagonal is rounding: the row repeats newer ones. */
#define TF_DEPENDENT 1e-10

/* Moves a matrix one place down its diagonal, and gives it a new first row and column. */
TF_INLINE void push_matrix(double *matrix, const double *row, const double *column, size_t rows) {
    const size_t pitch = TF_PADDED(rows);
    for (size_t j = rows - 1; j > 0; j--)
        shift_in(matrix + j * pitch, matrix + (j - 1) * pitch, column[j], rows);
    for (size_t k = 0; k < rows; k += TF_LANES)
        v_store(matrix + k, v_under(v_load(row + k), k, rows));
}

TF_INLINE void push_row(const tf_window *w, const tf_sample *s, size_t part, double trust,
                        double energy, size_t rows) {
    shift_in(w->targets, w->targets, s->learns ? s->target[part] : 0, rows);
    shift_in(w->outputs, w->outputs, s->learns ? s->output[part] : 0, rows);
    shift_in(w->trust, w->trust, s->learns ? trust : 0, rows);
    shift_in(w->energies, w->energies, energy, rows);
}

/* Rows not to learn from have error 0, like those before the start in the paper. */
TF_INLINE void measure(const tf_window *w, size_t rows, size_t parts) {
    for (size_t k = 0; k < rows; k += TF_LANES) {
        const tf_vec error = v_sub(v_load(w->targets + k), v_load(w->outputs + k));
        const tf_mask counts =
            m_and(v_lt(v_zero(), v_load(w->trust + k)), v_le(v_set(TF_SMALLEST), v_abs(error)));
        const tf_vec counted = v_where(counts, error);
        v_store(w->errors + k, counted);
        v_store(w->sizes + k, v_mul(counted, counted));
    }
    for (size_t k = 0; parts == 2 && k < rows; k += 2)
        w->sizes[k] = w->sizes[k + 1] = w->sizes[k] + w->sizes[k + 1];
}

TF_INLINE void keep_under(const tf_window *w, double limit, size_t rows) {
    for (size_t k = 0; k < rows; k += TF_LANES) {
        const tf_vec size = v_mul(v_load(w->sizes + k), v_load(w->trust + k));
        v_store(w->kept + k, v_where(v_le(size, v_set(limit)), v_set(1)));
    }
}

/* Among equal errors at the boundary, the older row is trimmed first. */
static void break_ties(const tf_window *w, size_t excess, size_t rows) {
    double boundary = 0;
    for (size_t k = 0; k < rows; k++)
        if (w->kept[k] > 0)
            boundary = tf_greater(boundary, w->sizes[k]);
    for (size_t k = rows; excess > 0 && k-- > 0;)
        if (w->sizes[k] == boundary)
            w->kept[k] = 0, excess--;
}

/* Equation 11 of Chen et al., with no sorting: a row stays if fewer than `keep` are smaller. */
TF_INLINE void keep_smallest(const tf_window *w, size_t keep, size_t rows) {
    const tf_vec one = v_set(1), wanted = v_set((int)keep);
    tf_vec count = v_zero();
    for (size_t k = 0; k < rows; k += TF_LANES) {
        const tf_vec size = v_load(w->sizes + k);
        tf_vec smaller[2] = {v_zero(), v_zero()};
        for (size_t j = 0; j < rows; j++)
            smaller[j % 2] = v_add(smaller[j % 2], v_where(v_lt(v_set(w->sizes[j]), size), one));
        const tf_vec rank = v_add(smaller[0], smaller[1]);
        const tf_vec kept = v_where(v_lt(rank, wanted), v_under(one, k, rows));
        v_store(w->kept + k, kept);
        count = v_add(count, kept);
    }
    const size_t kept = (size_t)(int)v_sum(count);
    if (kept > keep)
        break_ties(w, kept - keep, rows);
}

/* Solves (system + ridge I) gains = errors on the kept rows, by L D L' factorisation.
 * An inverse pivot of 0 takes a row out. */
TF_INLINE void project(const tf_window *w, double ridge, size_t rows) {
    const double *restrict system = w->system, *restrict errors = w->errors;
    double *restrict gains = w->gains;
    double *restrict factor = w->factor; /* L below the diagonal, 1 / D on it, D L' above it */
    for (size_t i = 0; i < rows; i++) {
        const double diagonal = system[i * TF_PADDED(rows) + i] + ridge;
        double pivot = diagonal, error = errors[i];
        for (size_t j = 0; j < i; j++) {
            double entry = system[j * TF_PADDED(rows) + i];
            for (size_t k = 0; k < j; k++)
                entry -= factor[i * rows + k] * factor[k * rows + j];
            factor[j * rows + i] = entry;
            factor[i * rows + j] = entry * factor[j * rows + j];
            pivot -= factor[i * rows + j] * entry;
            error -= factor[i * rows + j] * gains[j];
        }
        const bool takes_part = w->kept[i] * w->trust[i] > 0 && pivot > TF_DEPENDENT * diagonal;
        factor[i * rows + i] = takes_part ? 1 / pivot : 0;
        gains[i] = error;
    }
    for (size_t i = rows; i-- > 0;) {
        double gain = gains[i];
        for (size_t j = rows - 1; j > i; j--)
            gain -= factor[i * rows + j] * gains[j];
        gains[i] = gain * factor[i * rows + i];
    }
}

/* Scales the gains by the step, and says whether they are safe to apply. */
TF_INLINE bool scale_gains(const tf_filter *f, const tf_window *w, double step, size_t rows) {
    const tf_filter_options *o = &f->options;
    unsigned runaway = 0;
    for (size_t k = 0; k < rows; k += TF_LANES) {
        tf_vec gain = v_load((o->normalized ? w->gains : w->errors) + k);
        gain = v_mul(gain, v_mul(v_set(step), v_load(w->kept + k)));
        if (o->width > 0) {
            const tf_vec distance = v_div(v_sqrt(v_load(w->sizes + k)), v_set(o->width));
            gain = v_mul(gain, v_flush(v_exp(v_mul(v_mul(distance, distance), v_set(-0.5)))));
        }
        v_store(w->gains + k, gain);
        if (!o->normalized) {
            const tf_vec move = v_mul(gain, v_load(w->energies + k));
            runaway |= !m_all(v_le(v_mul(move, move), v_set(TF_RUNAWAY * f->progress.reach)));
        }
    }
    return !runaway;
}

TF_INLINE double shrinkage(const tf_filter *f) { return 1 - f->options.step * f->options.leakage; }

TF_INLINE void carry_forward(const tf_filter *f, const tf_window *w, size_t rows) {
    if (f->options.leakage > 0) {
        scale_padded(w->outputs, shrinkage(f), rows);
        scale_padded(w->totals, shrinkage(f), rows + f->line.parts);
    }
    for (size_t k = 0; k < rows; k += TF_LANES) {
        tf_vec sums[2] = {v_load(w->outputs + k), v_zero()};
        for (size_t j = 0; j < rows; j++)
            sums[j % 2] =
                v_fma(v_set(w->gains[j]), v_load(w->gram + j * TF_PADDED(rows) + k), sums[j % 2]);
        v_store(w->outputs + k, v_add(sums[0], sums[1]));
        v_store(w->totals + k, v_add(v_load(w->totals + k), v_load(w->gains + k)));
    }
}

/* One update: sets the gains and the sample's flag. If it diverges, nothing is applied. */
TF_INLINE tf_status update_window(const tf_filter *f, const tf_window *w, tf_sample *s,
                                  const tf_terms *terms, size_t rows, size_t parts) {
    const tf_filter_options *o = &f->options;
    measure(w, rows, parts);
    if (o->keep == TF_AUTO || o->keep == o->window)
        keep_under(w, o->keep == TF_AUTO ? terms->limit : INFINITY, rows);
    else
        keep_smallest(w, (size_t)o->keep * parts, rows);
    s->outlier = w->kept[0] == 0 && !(o->keep == TF_AUTO && terms->limit < 0);

    if (o->normalized)
        project(w, terms->ridge, rows);
    if (!scale_gains(f, w, terms->step, rows))
        return TF_DIVERGED;
    carry_forward(f, w, rows);
    return TF_OK;
}

#endif
