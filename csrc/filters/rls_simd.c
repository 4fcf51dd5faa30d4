/* Recursive least squares, with the monitor's trimming and a bound on its inverse matrix.
 *
 * The matrix takes each rank-one update during the next product with it: one pass, not two.
 */
#include "filters/arrays.h"
#include "filters/sample.h"

/* A direction that the input leaves out makes the inverse grow without end ("wind-up").
 * A diagonal entry is pulled back once it passes this, in units of 1 / the power of a tap. */
#define WIND_UP 1e5
#define HEADROOM 1e3 /* the bound is at least this multiple of a start that the user chose */
#define RELIEF 0.01  /* the entry comes back to this share of the bound */

/* An active row's leverage is about 1 - forgetting or more. Under this share of that, the matrix
 * still reflects an input far louder than the present one, and would take long to forget it. */
#define STARVED 1e-4

TF_INLINE void sweep_columns(tf_filter *f, const double *row, double *product, size_t first,
                             int vectors) {
    const size_t size = f->size, pitch = f->inverse_pitch;
    const double *direction = f->direction;
    const tf_vec growth = v_set(f->progress.growth);
    tf_vec across[TF_CHAINS], sums[TF_CHAINS];
    for (int c = 0; c < vectors; c++) {
        across[c] = v_load(direction + first + c * TF_LANES);
        sums[c] = v_zero();
    }
    double *entries = f->inverse + first;
    for (size_t i = 0; i < size; i++, entries += pitch) {
        const tf_vec down = v_set(direction[i]), x = v_set(row[i]);
        for (int c = 0; c < vectors; c++) {
            double *at = entries + c * TF_LANES;
            const tf_vec entry = v_mul(v_fnma(down, across[c], v_load(at)), growth);
            v_store(at, entry);
            sums[c] = v_fma(x, entry, sums[c]);
        }
    }
    for (int c = 0; c < vectors; c++)
        v_store(product + first + c * TF_LANES, sums[c]);
}

/* Brings the inverse P up to date, sets product = P row, and returns row' P row. */
static double sweep(tf_filter *f, const double *row, double *product) {
    size_t k = 0;
    for (; k + (TF_CHAINS - 1) * TF_LANES < f->size; k += TF_CHAINS * TF_LANES)
        sweep_columns(f, row, product, k, TF_CHAINS);
    for (; k < f->size; k += TF_LANES)
        sweep_columns(f, row, product, k, 1);
    memset(f->direction, 0, f->size * sizeof(double));
    f->progress.growth = 1;
    return dot(product, row, f->size);
}

/* Leaves P - product product' / denominator for the next sweep, in a form that stays symmetric. */
static void defer(tf_filter *f, const double *product, double denominator) {
    const tf_vec factor = v_set(1 / sqrt(denominator));
    for (size_t k = 0; k < f->size; k += TF_LANES)
        v_store(f->direction + k, v_flush(v_mul(factor, v_load(product + k))));
}

static void restart(tf_filter *f, double ridge) {
    memset(f->inverse, 0, f->size * f->inverse_pitch * sizeof(double));
    memset(f->direction, 0, f->size * sizeof(double));
    for (size_t k = 0; k < f->size; k++)
        f->inverse[k * (f->inverse_pitch + 1)] = 1 / ridge;
    f->progress.growth = 1;
}

/* Acts as if the least certain weight had been measured and found right. Unlike a halt to
 * forgetting, that leaves the filter free to track in the directions that are excited. */
static void unwind(tf_filter *f) {
    double bound = WIND_UP * (double)f->size / f->monitor.power;
    if (f->options.regularization != TF_CHOSEN)
        bound = tf_greater(bound, HEADROOM / f->options.regularization);
    for (size_t k = 0; k < f->size; k++) {
        if (f->inverse[k * (f->inverse_pitch + 1)] <= bound)
            continue;
        double *product = f->scratch, *unit = f->scratch + TF_PADDED(f->size);
        unit[k] = 1;
        const double entry = sweep(f, unit, product);
        unit[k] = 0;
        if (entry > bound)
            defer(f, product, entry / (1 - RELIEF * bound / entry));
    }
}

static void learn(tf_filter *f, tf_sample *s, const tf_terms *terms) {
    const tf_filter_options *o = &f->options;
    const size_t parts = f->line.parts;
    const bool trims = o->keep == TF_CHOSEN;
    if (trims && terms->limit < 0)
        return;
    if (f->progress.growth == 0)
        restart(f, terms->ridge);

    /* The textbook form forgets always; ours only while the input brings something new. */
    const bool textbook = !trims && o->regularization != TF_CHOSEN;
    const double forgetting = textbook || terms->active ? o->forgetting : 1;
    const double least = textbook ? 0 : STARVED * (1 - forgetting);
    double *product = f->scratch;
    for (size_t part = 0; part < parts; part++) {
        const double *row = tf_row(&f->line, parts, part);
        const double leverage = sweep(f, row, product);
        if (!(leverage >= least && isfinite(leverage))) { /* starved, or spoiled by rounding */
            restart(f, f->pace.ridge * f->monitor.power);
            return;
        }
        if (trims && part == 0 &&
            squared_error(s, parts) > tf_monitor_limit(&f->monitor, leverage)) {
            s->outlier = true;
            return;
        }
        const double output = part == 0 ? s->output[0] : dot(f->settled, row, f->size);
        const double error = s->target[part] - output;
        if (fabs(error) >= TF_SMALLEST)
            add_multiple(f->settled, error / (forgetting + leverage), product, f->size);
        defer(f, product, forgetting + leverage);
    }
    f->progress.growth = 1 / forgetting;
    unwind(f);
}

static tf_status run(tf_filter *f, const tf_block *block) {
    const size_t parts = f->line.parts;
    for (size_t i = 0; i < block->n; i++) {
        tf_sample s = fetch(f, block, i, parts);
        for (size_t part = 0; part < parts; part++)
            s.output[part] = dot(f->settled, tf_row(&f->line, parts, part), f->size);
        const double energy = dot(f->line.head, f->line.head, f->size);
        const tf_terms terms = set_terms(f, &s, energy, f->form);
        if (s.learns && energy > 0)
            learn(f, &s, &terms);
        else if (s.learns && f->options.keep == TF_CHOSEN && terms.limit >= 0)
            s.outlier = squared_error(&s, parts) > terms.limit;
        report(&s, block, i, parts);
    }
    return TF_OK;
}

static tf_verbs choose(const tf_filter *filter) {
    (void)filter;
    return (tf_verbs){run, tf_update_by_run};
}

const tf_engine TF_PER_ISA(tf_rls_engine) = {choose};
