/* The linear engine: TAPA and its special cases APA, NLMS, LMS and MCC.
 *
 * The weights are `settled` plus each recent row times its total gain. A row is settled only once,
 * after it has left the window, so a sample costs one pass over the taps. It waits one sample more
 * than it must, which lets that pass overlap the previous sample's update.
 *
 * `front` is NULL in a block. A lone sample was stored too lately for a vector load to read it
 * without a stall, so there `front` holds the first vector of the newest row.
 */
#include "filters/window.h"

#define REFRESH 2048      /* samples between exact recomputations of the sliding sums */
#define CANCELLATION 1e-4 /* a sum that falls to this share of its crest has lost its digits */
#define COURSE_MEMORY 0.7 /* the weight of earlier stretches in the filter's course */

static void recompute_correlations(tf_filter *f) {
    const size_t parts = f->line.parts;
    for (size_t part = 0; part < parts; part++)
        for (size_t k = 0; k < f->form.rows + parts; k++)
            f->correlations[part * TF_LAG_PITCH(f->form.rows) + k] =
                dot(tf_row(&f->line, parts, part), tf_row(&f->line, parts, k), f->size);
}

/* Each product gains the term of the sample that entered, and loses that of the one that left. */
TF_INLINE void slide_correlations(tf_filter *f, const tf_vec *front, tf_form z) {
    const size_t size = f->size, stride = f->line.stride;
    if (z.scalar_input) {
        const double *x = f->line.head;
        double *sums = f->correlations;
        const tf_vec entered = v_set(x[0]), left = v_set(x[size]);
        for (size_t k = 0; k <= z.rows; k += TF_LANES) {
            const tf_vec recent = front && k == 0 ? *front : v_load(x + k);
            const tf_vec change = v_fnma(left, v_load(x + size + k), v_mul(entered, recent));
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

TF_INLINE void correlate(tf_filter *f, const tf_vec *front, tf_form z) {
    tf_progress *p = &f->progress;
    if (!z.scalar_input && f->options.taps <= 2 * TF_MAX_LANES / z.parts) {
        recompute_correlations(f); /* no dearer than sliding */
        return;
    }
    slide_correlations(f, front, z);
    if (f->correlations[0] < CANCELLATION * p->crest) {
        p->stale = f->options.window + 1; /* until what was large has left the oldest row too */
        p->crest = 0;
    }
    if (p->stale > 0 || (uint64_t)p->samples % REFRESH == 0) {
        recompute_correlations(f);
        p->stale -= p->stale > 0;
    }
    p->crest = tf_greater(p->crest, f->correlations[0]);
}

/* Settles the oldest rows, and gives the new rows' products with the settled weights. */
TF_INLINE void settle(tf_filter *f, tf_sample *s, const tf_vec *front, tf_form z) {
    const double *owed = f->window.totals + z.rows;
    const size_t oldest = z.rows + z.parts;
    if (z.parts == 2)
        add_multiple(f->settled, owed[1], tf_row(&f->line, 2, oldest + 1), f->size);
    s->output[0] = add_and_dot(f->settled, owed[0], tf_row(&f->line, z.parts, oldest), f->line.head,
                               front, f->size);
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

TF_INLINE tf_status run_window(tf_filter *f, const tf_block block, const tf_vec *front, tf_form z) {
    const tf_window w = f->window;
    const size_t span = z.rows + z.parts, lag_pitch = TF_LAG_PITCH(z.rows);
    tf_status status = TF_OK;
    for (size_t i = 0; i < block.n && status == TF_OK; i++) {
        tf_sample s = fetch(f, &block, i, z.parts);
        correlate(f, front, z);
        settle(f, &s, front, z);
        for (size_t part = 0; part < z.parts; part++)
            push(w.totals, 0, span);
        for (size_t part = 0; part < z.parts; part++)
            s.output[part] += padded_dot(w.totals, f->correlations + part * lag_pitch, span);

        const double energy = f->correlations[0];
        const tf_terms terms = set_terms(f, &s, energy, z);
        for (size_t part = z.parts; part-- > 0;) {
            const double *products = f->correlations + part * lag_pitch + part;
            push_matrix(w.gram, products, products, z.rows);
            push_row(&w, &s, part, 1, z.rows);
        }
        if (s.learns) {
            tf_update update;
            status = update_window(&update, f, &w, &s, &terms, z);
            if (z.leaks && status == TF_OK)
                scale_padded(f->settled, shrinkage(f), f->size);
            if (book_update(f, &s, &terms, energy, z.parts))
                steer(f);
        }
        report(&s, &block, i, z.parts);
    }
    return status;
}

/* NLMS: with one untrimmed row there is no window to keep, and the gain is one division. */
TF_INLINE tf_status run_one_row(tf_filter *f, const tf_block block, const tf_vec *front,
                                tf_form z) {
    double *totals = f->window.totals;
    for (size_t i = 0; i < block.n; i++) {
        tf_sample s = fetch(f, &block, i, 1);
        correlate(f, front, z);
        settle(f, &s, front, z);
        totals[1] = totals[0];
        totals[0] = 0;
        s.output[0] += totals[1] * f->correlations[1];

        const double energy = f->correlations[0], error = s.target[0] - s.output[0];
        const tf_terms terms = set_terms(f, &s, energy, z);
        if (s.learns) {
            if (energy > 0 && fabs(error) >= TF_SMALLEST)
                totals[0] = error * (terms.step / (energy + terms.ridge));
            if (book_update(f, &s, &terms, energy, z.parts))
                steer(f);
        }
        report(&s, &block, i, 1);
    }
    return TF_OK;
}

/* The common forms get code of their own. */
TF_INLINE tf_form plain(size_t rows, bool normalized, bool monitored) {
    return (tf_form){.rows = rows,
                     .parts = 1,
                     .scalar_input = true,
                     .normalized = normalized,
                     .monitored = monitored};
}

#define SPECIALISE(name, engine, form)                                                             \
    static tf_status run_##name(tf_filter *f, const tf_block *block) {                             \
        return engine(f, *block, NULL, form);                                                      \
    }                                                                                              \
    static tf_status update_##name(tf_filter *f, const double *x, const double *d, double *output, \
                                   double *error, uint8_t *outlier) {                              \
        const double value = tf_line_stage_scalar(&f->line, x);                                    \
        const tf_vec front = v_slide(v_set(value), v_load(f->line.head));                          \
        return engine(f, (tf_block){1, x, d, NULL, output, error, outlier}, &front, form);         \
    }                                                                                              \
    static const tf_verbs name = {run_##name, update_##name};

SPECIALISE(recommended, run_window, plain(4, true, true))
SPECIALISE(textbook, run_window, plain(4, true, false))
SPECIALISE(paper, run_window, plain(10, false, false))
SPECIALISE(lms, run_window, plain(1, false, false))
SPECIALISE(nlms, run_one_row, plain(1, true, true))
SPECIALISE(textbook_nlms, run_one_row, plain(1, true, false))

static tf_status run_any(tf_filter *f, const tf_block *block) {
    tf_form real = f->form, paired = f->form;
    real.parts = 1;
    paired.parts = 2;
    return f->form.parts == 1 ? run_window(f, *block, NULL, real)
                              : run_window(f, *block, NULL, paired);
}

static tf_verbs choose(const tf_filter *f) {
    const tf_verbs any = {run_any, tf_update_by_run};
    const tf_form z = f->form;
    if (!z.scalar_input || z.leaks || z.correntropy)
        return any;
    if (z.normalized && z.rows == 4)
        return z.monitored ? recommended : textbook;
    if (z.normalized && z.rows == 1 && f->options.keep == 1)
        return z.monitored ? nlms : textbook_nlms;
    return z.normalized || z.monitored ? any : z.rows == 10 ? paper : z.rows == 1 ? lms : any;
}

const tf_engine TF_PER_ISA(tf_linear_engine) = {choose};
