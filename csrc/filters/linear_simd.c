/* The linear engine: TAPA and its special cases APA, NLMS, LMS and MCC.
 *
 * The weights are `settled` plus each recent row times its total gain. A row is settled only once,
 * after it has left the window, so a sample costs one pass over the taps. It waits one sample more
 * than it must, which lets that pass overlap the previous sample's update.
 */
#include "filters/window.h"

#define REFRESH 2048      /* samples between exact recomputations of the sliding sums */
#define CANCELLATION 1e-4 /* a sum that falls to this share of its crest has lost its digits */
#define COURSE_MEMORY 0.7 /* the weight of earlier stretches in the filter's course */

/* Passed by value, so that constant members specialise the code. */
typedef struct {
    size_t rows, parts;
    bool scalar_input; /* one real number a sample */
} shape;

static void recompute_correlations(tf_filter *f) {
    const size_t parts = f->line.parts;
    for (size_t part = 0; part < parts; part++)
        for (size_t k = 0; k < f->rows + parts; k++)
            f->correlations[part * TF_LAG_PITCH(f->rows) + k] =
                dot(tf_row(&f->line, parts, part), tf_row(&f->line, parts, k), f->size);
}

/* Each product gains the term of the sample that entered, and loses that of the one that left. */
TF_INLINE void slide_correlations(tf_filter *f, shape z) {
    const size_t size = f->size, stride = f->line.stride;
    if (z.scalar_input) {
        const double *x = f->line.head;
        double *sums = f->correlations;
        const tf_vec entered = v_set(x[0]), left = v_set(x[size]);
        for (size_t k = 0; k <= z.rows; k += TF_LANES) {
            const tf_vec change = v_fnma(left, v_load(x + size + k), v_mul(entered, v_load(x + k)));
            v_store(sums + k, v_add(v_load(sums + k), change));
        }
        return;
    }
    for (size_t part = 0; part < z.parts; part++)
        for (size_t k = 0; k < z.rows + z.parts; k++) {
            const double *a = tf_row(&f->line, z.parts, part), *b = tf_row(&f->line, z.parts, k);
            double change = 0;
            for (size_t c = 0; c < stride; c++)
                change += a[c] * b[c] - a[size + c] * b[size + c];
            f->correlations[part * TF_LAG_PITCH(z.rows) + k] += change;
        }
}

TF_INLINE void correlate(tf_filter *f, shape z) {
    tf_progress *p = &f->progress;
    if (!z.scalar_input && f->options.taps <= 2 * TF_MAX_LANES / z.parts) {
        recompute_correlations(f); /* no dearer than sliding */
        return;
    }
    slide_correlations(f, z);
    if (f->correlations[0] < CANCELLATION * p->crest) {
        p->stale = f->options.window + 1; /* until what was large has left the oldest row too */
        p->crest = 0;
    }
    if (p->stale > 0 || (int64_t)p->samples % REFRESH == 0) {
        recompute_correlations(f);
        p->stale = tf_greater(0, p->stale - 1);
    }
    p->crest = tf_greater(p->crest, f->correlations[0]);
}

/* Settles the oldest rows, and gives the new rows' products with the settled weights. */
TF_INLINE void settle(tf_filter *f, tf_sample *s, shape z) {
    const double *owed = f->window.totals + z.rows;
    const size_t oldest = z.rows + z.parts;
    if (z.parts == 2)
        add_multiple(f->settled, owed[1], tf_row(&f->line, 2, oldest + 1), f->size);
    s->output[0] =
        add_and_dot(f->settled, owed[0], tf_row(&f->line, z.parts, oldest), f->line.head, f->size);
    if (z.parts == 2)
        s->output[1] = dot(f->settled, tf_row(&f->line, 2, 1), f->size);
}

/* Compares the weights' movement since the last call with their earlier course. */
static void steer(tf_filter *f) {
    const size_t size = f->size;
    double *weights = f->scratch, *movement = f->mark;
    tf_filter_read_weights(f, weights);
    for (size_t k = 0; k < size; k++)
        movement[k] = weights[k] - f->mark[k];

    const double length = sqrt(dot(movement, movement, size));
    const double lengths = length * sqrt(dot(f->course, f->course, size));
    tf_monitor_steer(&f->monitor, &f->pace,
                     lengths > 0 ? dot(movement, f->course, size) / lengths : 0);
    scale_padded(f->course, COURSE_MEMORY, size);
    if (length > 0)
        add_multiple(f->course, 1 / length, movement, size);
    memcpy(f->mark, weights, size * sizeof(double));
}

TF_INLINE tf_status run_window(tf_filter *f, const tf_block *block, shape z) {
    const tf_window w = f->window;
    const size_t span = z.rows + z.parts, lag_pitch = TF_LAG_PITCH(z.rows);
    tf_status status = TF_OK;
    for (size_t i = 0; i < block->n && status == TF_OK; i++) {
        tf_sample s = fetch(f, block, i, z.parts);
        correlate(f, z);
        settle(f, &s, z);
        for (size_t part = 0; part < z.parts; part++)
            shift_in(w.totals, w.totals, 0, span);
        for (size_t part = 0; part < z.parts; part++)
            s.output[part] += padded_dot(w.totals, f->correlations + part * lag_pitch, span);

        const double energy = f->correlations[0];
        const tf_terms terms = set_terms(f, &s, energy, z.parts);
        for (size_t part = z.parts; part-- > 0;) {
            const double *products = f->correlations + part * lag_pitch + part;
            push_matrix(w.gram, products, products, z.rows);
            push_row(&w, &s, part, 1, energy, z.rows);
        }
        if (s.learns) {
            status = update_window(f, &w, &s, &terms, z.rows, z.parts);
            if (status == TF_OK && f->options.leakage > 0)
                scale_padded(f->settled, shrinkage(f), f->size);
            if (book_update(f, &s, &terms, energy))
                steer(f);
        }
        report(&s, block, i, z.parts);
    }
    return status;
}

/* NLMS: with one untrimmed row there is no window to keep, and the gain is one division. */
static tf_status run_nlms(tf_filter *f, const tf_block *block) {
    const shape z = {1, 1, true};
    double *totals = f->window.totals;
    for (size_t i = 0; i < block->n; i++) {
        tf_sample s = fetch(f, block, i, 1);
        correlate(f, z);
        settle(f, &s, z);
        totals[1] = totals[0];
        totals[0] = 0;
        s.output[0] += totals[1] * f->correlations[1];

        const double energy = f->correlations[0], error = s.target[0] - s.output[0];
        const tf_terms terms = set_terms(f, &s, energy, 1);
        if (s.learns) {
            if (energy > 0 && fabs(error) >= TF_SMALLEST)
                totals[0] = error * (terms.step / (energy + terms.ridge));
            if (book_update(f, &s, &terms, energy))
                steer(f);
        }
        report(&s, block, i, 1);
    }
    return TF_OK;
}

/* The default window, the paper's, and that of LMS get code of their own. */
static tf_status run_1(tf_filter *f, const tf_block *b) {
    return run_window(f, b, (shape){1, 1, true});
}
static tf_status run_4(tf_filter *f, const tf_block *b) {
    return run_window(f, b, (shape){4, 1, true});
}
static tf_status run_10(tf_filter *f, const tf_block *b) {
    return run_window(f, b, (shape){10, 1, true});
}

static tf_status run_real(tf_filter *f, const tf_block *block) {
    return run_window(f, block, (shape){f->rows, 1, f->line.stride == 1});
}

static tf_status run_complex(tf_filter *f, const tf_block *block) {
    return run_window(f, block, (shape){f->rows, 2, false});
}

static tf_run choose(const tf_filter_options *o) {
    if (o->is_complex)
        return run_complex;
    if (o->inputs > 1)
        return run_real;
    if (o->window == 1 && o->keep == 1 && o->normalized && o->leakage == 0 && o->width == 0)
        return run_nlms;
    return o->window == 1 ? run_1 : o->window == 4 ? run_4 : o->window == 10 ? run_10 : run_real;
}

const tf_engine TF_PER_ISA(tf_linear_engine) = {choose};
