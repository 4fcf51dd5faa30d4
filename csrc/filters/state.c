/* A filter's state as named arrays. The names and shapes are a stored format: only add to them. */
#include "filters/engine.h"

#define MAX_FIELDS 40
#define LARGEST_COUNT 0x1p53 /* doubles count exactly up to here */
#define ANY_NUMBER (-1)

typedef struct {
    const char *name;
    const double *data;
    size_t rows, columns, pitch;
    double most; /* a field of whole numbers from 0 to this, or ANY_NUMBER */
} field;

static field matrix(const char *name, const double *data, size_t rows, size_t columns,
                    size_t pitch) {
    return (field){name, data, rows, columns, pitch, ANY_NUMBER};
}

static field vector(const char *name, const double *data, size_t length) {
    return matrix(name, data, 1, length, 0);
}

static field counts(const char *name, const double *data, size_t length, double most) {
    return (field){name, data, 1, length, 0, most};
}

static field *list_stream(const tf_filter *f, field *next) {
    const tf_line *line = &f->line;
    const tf_monitor *m = &f->monitor;
    *next++ = counts("samples", &f->progress.samples, 1, LARGEST_COUNT);
    *next++ = matrix("inputs", line->head, line->parts, line->history, line->pitch);
    *next++ = counts("gap", &line->gap, 1, (double)line->taps);
    if (!f->is_monitored)
        return next;
    *next++ = vector("power", &m->power, 1);
    *next++ = counts("tenure", &m->tenure, 1, LARGEST_COUNT);
    *next++ = counts("quiet", &m->quiet, 1, LARGEST_COUNT);
    *next++ = counts("loud", &m->loud, 1, LARGEST_COUNT);
    *next++ = counts("votes", &m->votes, 1, LARGEST_COUNT);
    *next++ = vector("target_level", &m->target_level, 1);
    *next++ = counts("error_count", &m->count, 1, LARGEST_COUNT);
    *next++ = vector("recent_errors", m->recent, TF_RECENT);
    *next++ = vector("variance", &m->variance, 1);
    *next++ = vector("precision", &m->precision, 1);
    *next++ = vector("doubt", &m->doubt, 1);
    *next++ = vector("agreement", &m->agreement, 1);
    *next++ = counts("stretch", &m->stretch, 1, LARGEST_COUNT);
    return next;
}

static field *list_window(const tf_filter *f, field *next) {
    const tf_window *w = &f->window;
    *next++ = vector("reach", &f->progress.reach, 1);
    *next++ = vector("peak_energy", &f->progress.peak_energy, 1);
    *next++ = vector("targets", w->targets, f->rows);
    *next++ = vector("outputs", w->outputs, f->rows);
    *next++ = vector("trust", w->trust, f->rows);
    *next++ = vector("energies", w->energies, f->rows);
    *next++ = vector("totals", w->totals, f->rows + f->line.parts);
    *next++ = matrix("gram", w->gram, f->rows, f->rows, TF_PADDED(f->rows));
    return next;
}

static field *list_linear(const tf_filter *f, field *next) {
    const size_t parts = f->line.parts;
    *next++ = vector("settled", f->settled, f->size);
    *next++ = vector("mark", f->mark, f->size);
    *next++ = vector("course", f->course, f->size);
    *next++ =
        matrix("correlations", f->correlations, parts, f->rows + parts, TF_LAG_PITCH(f->rows));
    *next++ = vector("crest", &f->progress.crest, 1);
    *next++ = counts("stale", &f->progress.stale, 1, f->options.window + 1);
    return next;
}

static field *list_rls(const tf_filter *f, field *next) {
    *next++ = vector("settled", f->settled, f->size);
    *next++ = matrix("inverse", f->inverse, f->size, f->size, f->inverse_pitch);
    *next++ = vector("direction", f->direction, f->size);
    *next++ = vector("growth", &f->progress.growth, 1);
    return next;
}

/* The coefficients come first, for their number sets the shapes and bounds of the others. */
static field *list_kernel(const tf_filter *f, field *next) {
    const tf_dictionary *d = &f->dictionary;
    const size_t pitch = TF_PADDED(f->rows);
    *next++ = vector("coefficients", d->coefficients, d->size);
    *next++ = matrix("centers", d->centers, d->dimension, d->size, d->pitch);
    *next++ = counts("slots", f->slots, f->rows, (double)d->size);
    *next++ = counts("cursor", &f->progress.cursor, 1, (double)(f->options.budget - 1));
    *next++ = matrix("points", f->points, f->size, f->rows, pitch);
    *next++ = matrix("anchors", f->anchors, f->size, f->rows, pitch);
    *next++ = matrix("system", f->window.system, f->rows, f->rows, pitch);
    *next++ = vector("lowest", &f->progress.lowest, 1);
    *next++ = vector("pull", &f->progress.pull, 1);
    *next++ = vector("pull_sum", &f->progress.pull_sum, 1);
    return next;
}

static field find(const tf_filter *f, size_t index) {
    field fields[MAX_FIELDS];
    field *next = list_stream(f, fields);
    if (f->options.engine == TF_RLS)
        next = list_rls(f, next);
    else if (f->options.engine == TF_KERNEL)
        next = list_kernel(f, list_window(f, next));
    else
        next = list_linear(f, list_window(f, next));
    return index < (size_t)(next - fields) ? fields[index] : (field){0};
}

const char *tf_state_name(const tf_filter *filter, size_t index) {
    return find(filter, index).name;
}

size_t tf_state_length(const tf_filter *filter, size_t index) {
    const field found = find(filter, index);
    return found.rows * found.columns;
}

void tf_state_read(const tf_filter *filter, size_t index, double *values) {
    const field found = find(filter, index);
    for (size_t row = 0; row < found.rows; row++)
        memcpy(values + row * found.columns, found.data + row * found.pitch,
               found.columns * sizeof(double));
}

static bool suits(field target, double value) {
    if (target.most == ANY_NUMBER)
        return isfinite(value);
    return value >= 0 && value <= target.most && value == floor(value);
}

tf_status tf_state_write(tf_filter *filter, size_t index, const double *values, size_t length) {
    tf_dictionary *dictionary = &filter->dictionary;
    field found = find(filter, index);
    for (size_t i = 0; i < length; i++)
        if (!suits(found, values[i]))
            return TF_INVALID;

    if (found.name && found.data == dictionary->coefficients) {
        if (length > filter->options.budget || dictionary->size)
            return TF_INVALID;
        if (tf_dictionary_reserve(dictionary, length) != TF_OK)
            return TF_NO_MEMORY;
        dictionary->size = length;
        found = find(filter, index);
    }
    if (!found.name || length != found.rows * found.columns)
        return TF_INVALID;
    for (size_t row = 0; length && row < found.rows; row++)
        memcpy((double *)found.data + row * found.pitch, values + row * found.columns,
               found.columns * sizeof(double));
    return TF_OK;
}
