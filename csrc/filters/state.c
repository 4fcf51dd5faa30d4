/* A filter's state as named arrays. The names and shapes are a stored format: only add to them. */
#include "filters/engine.h"

#define MAX_FIELDS 48
#define LARGEST_COUNT 0x1p53 /* doubles count exactly up to here */
#define ANY_NUMBER (-1)

typedef struct {
    const char *name;
    const double *data;
    size_t rows, columns, pitch;
    double most;          /* a field of whole numbers from 0 to this, or ANY_NUMBER */
    const int64_t *count; /* stands in for `data` */
} field;

static field matrix(const char *name, const double *data, size_t rows, size_t columns,
                    size_t pitch) {
    return (field){name, data, rows, columns, pitch, ANY_NUMBER, NULL};
}

static field vector(const char *name, const double *data, size_t length) {
    return matrix(name, data, 1, length, 0);
}

static field count(const char *name, const int64_t *value, double most) {
    return (field){name, NULL, 1, 1, 0, most, value};
}

static field *list_stream(const tf_filter *f, field *next) {
    const tf_line *line = &f->line;
    const tf_monitor *m = &f->monitor;
    *next++ = count("samples", &f->progress.samples, LARGEST_COUNT);
    *next++ = matrix("inputs", line->head, line->parts, line->history, line->pitch);
    *next++ = count("gap", &line->gap, (double)line->taps);
    if (!f->form.monitored)
        return next;
    *next++ = vector("power", &m->power, 1);
    *next++ = count("tenure", &m->tenure, LARGEST_COUNT);
    *next++ = count("quiet", &m->quiet, LARGEST_COUNT);
    *next++ = count("loud", &m->loud, LARGEST_COUNT);
    *next++ = count("votes", &m->votes, LARGEST_COUNT);
    *next++ = vector("target_level", &m->target_level, 1);
    *next++ = count("error_count", &m->count, LARGEST_COUNT);
    *next++ = vector("recent_errors", m->recent, TF_RECENT);
    *next++ = vector("variance", &m->variance, 1);
    *next++ = vector("precision", &m->precision, 1);
    *next++ = vector("doubt", &m->doubt, 1);
    *next++ = vector("agreement", &m->agreement, 1);
    *next++ = vector("output_sum", &m->output_sum, 1);
    *next++ = vector("error_sum", &m->error_sum, 1);
    *next++ = vector("cross_sum", &m->cross_sum, 1);
    *next++ = count("stretch", &m->stretch, LARGEST_COUNT);
    return next;
}

static field *list_window(const tf_filter *f, field *next) {
    const tf_window *w = &f->window;
    *next++ = vector("reach", &f->progress.reach, 1);
    *next++ = vector("peak_energy", &f->progress.peak_energy, 1);
    *next++ = vector("targets", w->targets, f->form.rows);
    *next++ = vector("outputs", w->outputs, f->form.rows);
    *next++ = vector("trust", w->trust, f->form.rows);
    *next++ = vector("totals", w->totals, f->form.rows + f->line.parts);
    *next++ = matrix("gram", w->gram, f->form.rows, f->form.rows, TF_PADDED(f->form.rows));
    return next;
}

static field *list_linear(const tf_filter *f, field *next) {
    const size_t parts = f->line.parts;
    *next++ = vector("settled", f->settled, f->size);
    *next++ = vector("mark", f->mark, f->size);
    *next++ = vector("course", f->course, f->size);
    *next++ = matrix("correlations", f->correlations, parts, f->form.rows + parts,
                     TF_LAG_PITCH(f->form.rows));
    *next++ = vector("crest", &f->progress.crest, 1);
    *next++ = count("stale", &f->progress.stale, f->options.window + 1);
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
    const size_t pitch = TF_PADDED(f->form.rows);
    *next++ = vector("coefficients", d->coefficients, d->size);
    *next++ = matrix("centers", d->centers, d->dimension, d->size, d->pitch);
    *next++ = (field){"slots", f->slots, 1, f->form.rows, 0, (double)d->size, NULL};
    *next++ = count("cursor", &f->progress.cursor, (double)(f->options.budget - 1));
    *next++ = matrix("points", f->points, f->size, f->form.rows, pitch);
    *next++ = matrix("anchors", f->anchors, f->size, f->form.rows, pitch);
    *next++ = matrix("system", f->window.system, f->form.rows, f->form.rows, pitch);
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
    if (found.count)
        *values = (double)*found.count;
    for (size_t row = 0; found.data && row < found.rows; row++)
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

    if (found.data && found.data == dictionary->coefficients) {
        if (length > filter->options.budget || dictionary->size)
            return TF_INVALID;
        if (tf_dictionary_reserve(dictionary, length) != TF_OK)
            return TF_NO_MEMORY;
        dictionary->size = length;
        found = find(filter, index);
    }
    if (!found.name || length != found.rows * found.columns)
        return TF_INVALID;
    if (found.count)
        *(int64_t *)found.count = (int64_t)*values;
    for (size_t row = 0; found.data && length && row < found.rows; row++)
        memcpy((double *)found.data + row * found.pitch, values + row * found.columns,
               found.columns * sizeof(double));
    return TF_OK;
}
