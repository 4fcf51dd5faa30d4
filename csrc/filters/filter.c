/* A filter's life: making it, feeding it and reading it. The engines do the arithmetic. */
#include "filters/engine.h"

#define FIRST_CENTERS 4096          /* the default budget, and the room that is made at once... */
#define FIRST_COORDINATES (1 << 22) /* ...unless the centres would take more doubles than this */

static size_t least(size_t a, size_t b) { return a < b ? a : b; }

tf_filter_options tf_filter_defaults(tf_engine_kind engine, size_t taps, size_t inputs) {
    return (tf_filter_options){
        .engine = engine,
        .taps = taps,
        .inputs = inputs,
        .window = engine == TF_KERNEL   ? 10
                  : engine == TF_LINEAR ? 4
                                        : 1,
        .keep = TF_CHOSEN,
        .normalized = true,
        .step = TF_CHOSEN,
        .regularization = TF_CHOSEN,
        .forgetting = 1 - 1 / tf_greater(1000, 16 * (double)taps * (double)inputs),
        .budget = FIRST_CENTERS,
    };
}

static bool is_size(double value) { return value >= 0 && isfinite(value); }

static bool is_valid(const tf_filter_options *o) {
    const size_t largest = o->engine == TF_RLS ? TF_MAX_RLS_SIZE : TF_MAX_SIZE;
    if (o->taps < 1 || o->inputs < 1 || o->taps > largest / o->inputs)
        return false;
    if (o->window < 1 || o->window > TF_MAX_WINDOW)
        return false;
    if (o->keep != TF_CHOSEN && (o->keep < 1 || o->keep > o->window))
        return false;
    if (o->regularization != TF_CHOSEN && !is_size(o->regularization))
        return false;
    if (o->engine == TF_RLS)
        return o->window == 1 && o->forgetting >= 0.5 && o->forgetting <= 1 &&
               (o->regularization == TF_CHOSEN || o->regularization >= TF_SMALLEST * TF_SMALLEST);

    const bool step_is_valid = o->step == TF_CHOSEN
                                   ? o->normalized && o->leakage == 0
                                   : o->step > 0 && o->step < (o->normalized ? 2 : TF_MAX_STEP) &&
                                         o->leakage >= 0 && o->step * o->leakage < 1;
    if (o->engine == TF_LINEAR)
        return step_is_valid && is_size(o->width);
    return o->engine == TF_KERNEL && step_is_valid && tf_kernel_is_valid(o->kernel) &&
           !o->is_complex && !o->weights && is_size(o->quantize) && o->budget >= 1 &&
           o->budget <= TF_MAX_CENTERS;
}

/* Hands out consecutive arrays. With no base yet, it only adds up their lengths. */
typedef struct {
    double *base;
    size_t used;
} shelf;

static double *take(shelf *from, size_t count) {
    double *array = from->base ? from->base + from->used : NULL;
    from->used += TF_PADDED(count);
    return array;
}

static size_t lay_out(tf_filter *f) {
    shelf arena = {f->arena, 0};
    const size_t size = f->size, rows = f->form.rows, parts = f->line.parts;
    tf_window *w = &f->window;
    w->targets = take(&arena, rows);
    w->outputs = take(&arena, rows);
    w->trust = take(&arena, rows);
    w->totals = take(&arena, rows + parts);
    w->gram = w->system = take(&arena, rows * TF_PADDED(rows));
    w->factor = take(&arena, rows * rows);
    f->line.buffer = take(&arena, parts * f->line.pitch);
    f->scratch = take(&arena, 2 * TF_PADDED(size));

    if (f->options.engine == TF_KERNEL) {
        w->system = take(&arena, rows * TF_PADDED(rows));
        f->points = take(&arena, size * TF_PADDED(rows));
        f->anchors = take(&arena, size * TF_PADDED(rows));
        f->slots = take(&arena, rows);
        f->similarities = take(&arena, 3 * TF_PADDED(rows));
    } else if (f->options.engine == TF_RLS) {
        f->inverse_pitch = TF_PADDED(size) | TF_MAX_LANES; /* an odd number of cache lines */
        f->inverse = take(&arena, size * f->inverse_pitch);
        f->direction = take(&arena, size);
    } else {
        f->correlations = take(&arena, parts * TF_LAG_PITCH(rows));
        f->mark = take(&arena, size);
        f->course = take(&arena, size);
    }
    f->settled = take(&arena, size);
    f->start = take(&arena, size);
    return arena.used;
}

static void begin(tf_filter *f) {
    f->line.head = tf_line_start(&f->line);
    memcpy(f->settled, f->start, f->size * sizeof(double));
    if (f->mark)
        memcpy(f->mark, f->start, f->size * sizeof(double));
}

static tf_status build(tf_filter *f, const tf_filter_options *o) {
    const size_t parts = o->is_complex ? 2 : 1;
    f->options = *o;
    f->options.weights = NULL;
    const tf_engine *engine = o->engine == TF_LINEAR   ? tf_linear_engine()
                              : o->engine == TF_KERNEL ? tf_kernel_engine()
                                                       : tf_rls_engine();
    f->size = o->taps * o->inputs * parts;
    f->form = (tf_form){
        .rows = (size_t)o->window * parts,
        .parts = parts,
        .scalar_input = o->inputs * parts == 1,
        .normalized = o->normalized,
        .monitored = o->engine != TF_LINEAR || o->keep == TF_CHOSEN || o->step == TF_CHOSEN ||
                     (o->normalized && o->regularization == TF_CHOSEN),
        .leaks = o->leakage > 0,
        .correntropy = o->width > 0,
        .has_novelty = o->engine == TF_KERNEL && o->keep == TF_CHOSEN,
    };
    f->verbs = engine->choose(f);
    f->pace = tf_choose_pace(o);
    tf_line_plan(&f->line, o->taps, o->inputs, parts,
                 o->engine == TF_LINEAR ? (size_t)o->window + 1 : 0);

    f->arena = tf_zeros(lay_out(f), &f->allocation);
    if (!f->arena)
        return TF_NO_MEMORY;
    lay_out(f);
    for (size_t k = 0; o->weights && k < f->size; k++) {
        if (!tf_is_present(o->weights[k]))
            return TF_INVALID;
        f->start[k] = o->weights[k];
        f->start_energy += f->start[k] * f->start[k];
    }
    begin(f);
    if (o->engine != TF_KERNEL)
        return TF_OK;
    f->dictionary = (tf_dictionary){.kernel = o->kernel, .dimension = f->size};
    return tf_dictionary_reserve(
        &f->dictionary, least(o->budget, least(FIRST_CENTERS, FIRST_COORDINATES / f->size)));
}

tf_status tf_filter_create(const tf_filter_options *options, tf_filter **filter) {
    *filter = NULL;
    if (!is_valid(options))
        return TF_INVALID;
    tf_filter *made = calloc(1, sizeof *made);
    const tf_status status = made ? build(made, options) : TF_NO_MEMORY;
    if (status == TF_OK)
        *filter = made;
    else
        tf_filter_destroy(made);
    return status;
}

void tf_filter_destroy(tf_filter *filter) {
    if (!filter)
        return;
    tf_dictionary_free(&filter->dictionary);
    free(filter->allocation);
    free(filter);
}

void tf_filter_reset(tf_filter *filter) {
    tf_dictionary *dictionary = &filter->dictionary;
    for (size_t k = 0; dictionary->size && k <= dictionary->dimension; k++)
        memset(dictionary->coefficients + k * dictionary->pitch, 0,
               dictionary->size * sizeof(double));
    dictionary->size = 0;
    memset(filter->arena, 0, (size_t)(filter->start - filter->arena) * sizeof(double));
    filter->monitor = (tf_monitor){0};
    filter->progress = (tf_progress){0};
    filter->line.gap = 0;
    begin(filter);
}

/* Runs a block that the line can stage at once. */
static inline tf_status run_chunk(tf_filter *f, const tf_block *chunk) {
    tf_dictionary *dictionary = &f->dictionary;
    const size_t needed = dictionary->size + chunk->n;
    if (f->options.engine == TF_KERNEL && needed > dictionary->capacity) {
        const tf_status status =
            tf_dictionary_reserve(dictionary, least(2 * needed, f->options.budget));
        if (status != TF_OK)
            return status;
    }
    tf_line_stage(&f->line, chunk->x, chunk->n);
    return f->verbs.run(f, chunk);
}

tf_status tf_update_by_run(tf_filter *filter, const double *x, const double *d, double *output,
                           double *error, uint8_t *outlier) {
    const tf_block one = {1, x, d, NULL, output, error, outlier};
    return run_chunk(filter, &one);
}

tf_status tf_filter_update(tf_filter *filter, const double *x, const double *d, double *output,
                           double *error, uint8_t *outlier) {
    return filter->verbs.update(filter, x, d, output, error, outlier);
}

static size_t chunk_length(const tf_filter *f, const tf_line *line) {
    const size_t passes = f->options.engine == TF_RLS ? f->size : f->form.rows + f->dictionary.size;
    const size_t cost = f->size * passes + f->form.rows * f->form.rows * f->form.rows;
    return least(tf_samples_between_polls(cost), least(TF_CHUNK, line->room));
}

tf_status tf_filter_run(tf_filter *filter, const tf_block *block, const tf_stop *stop) {
    const size_t parts = filter->line.parts;
    for (size_t i = 0; i < block->n;) {
        if (i && tf_should_stop(stop))
            return TF_STOPPED;
        const tf_block chunk = {
            .n = least(block->n - i, chunk_length(filter, &filter->line)),
            .x = block->x + i * filter->line.stride,
            .d = block->d + i * parts,
            .adapt = block->adapt ? block->adapt + i : NULL,
            .output = block->output + i * parts,
            .error = block->error + i * parts,
            .outliers = block->outliers + i,
        };
        const tf_status status = run_chunk(filter, &chunk);
        if (status != TF_OK)
            return status;
        i += chunk.n;
    }
    return TF_OK;
}

static double evaluate(const tf_filter *f, const double *weights, const double *row) {
    return f->options.engine == TF_KERNEL ? tf_product_kernels()->expand(&f->dictionary, row)
                                          : tf_product_kernels()->dot(weights, row, f->size);
}

tf_status tf_filter_predict(const tf_filter *filter, const double *x, size_t n, bool fresh,
                            double *output, const tf_stop *stop) {
    const size_t parts = filter->line.parts;
    tf_line line = {0};
    tf_line_plan(&line, filter->options.taps, filter->options.inputs, parts, 0);
    void *allocation;
    double *weights = tf_zeros(TF_PADDED(filter->size) + parts * line.pitch, &allocation);
    if (!weights)
        return TF_NO_MEMORY;
    line.buffer = weights + TF_PADDED(filter->size);
    line.head = tf_line_start(&line);
    if (!fresh)
        tf_line_rewind(&line, &filter->line);
    if (filter->options.engine != TF_KERNEL)
        tf_filter_read_weights(filter, weights);

    size_t done = 0;
    while (done < n && !(done && tf_should_stop(stop))) {
        const size_t count = least(n - done, chunk_length(filter, &line));
        tf_line_stage(&line, x + done * line.stride, count);
        for (size_t i = 0; i < count; i++) {
            const bool complete = tf_line_advance(&line, i);
            for (size_t part = 0; part < parts; part++)
                *output++ = complete ? evaluate(filter, weights, tf_row(&line, parts, part)) : NAN;
        }
        done += count;
    }
    free(allocation);
    return done == n ? TF_OK : TF_STOPPED;
}

uint64_t tf_filter_samples(const tf_filter *filter) { return (uint64_t)filter->progress.samples; }

double tf_filter_safe_step(const tf_filter *filter) {
    /* Half the bound 2 / trace of the window's Gram matrix. */
    return 1 / (filter->options.window * filter->progress.peak_energy + filter->options.leakage);
}

size_t tf_filter_size(const tf_filter *filter) {
    return filter->options.engine == TF_KERNEL ? filter->dictionary.size
                                               : filter->options.taps * filter->options.inputs;
}

void tf_filter_read_weights(const tf_filter *filter, double *weights) {
    if (filter->options.engine == TF_KERNEL) {
        memcpy(weights, filter->dictionary.coefficients, filter->dictionary.size * sizeof(double));
        return;
    }
    memcpy(weights, filter->settled, filter->size * sizeof(double));
    /* Oldest first, as the engine settles them: frozen weights then stay the same to the bit. */
    const size_t parts = filter->line.parts;
    for (size_t k = filter->form.rows + parts; filter->options.engine == TF_LINEAR && k-- > 0;)
        tf_product_kernels()->add_multiple(weights, filter->window.totals[k],
                                           tf_row(&filter->line, parts, k), filter->size);
}

void tf_filter_read_centers(const tf_filter *filter, double *centers) {
    for (size_t slot = 0; slot < filter->dictionary.size; slot++)
        tf_get_center(&filter->dictionary, slot, centers + slot * filter->size);
}

void tf_window_errors(const double *rows, size_t n, size_t size, const double *d,
                      const double *weights, double *errors) {
    for (size_t i = 0; i < n; i++)
        errors[i] = d[i] - tf_product_kernels()->dot(weights, rows + i * size, size);
}
