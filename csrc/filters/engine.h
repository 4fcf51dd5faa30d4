/* The inside of a filter, and what an engine must provide. Not for use outside this folder. */
#ifndef TF_ENGINE_H
#define TF_ENGINE_H

#include <stdlib.h>

#include "filters/line.h"
#include "filters/monitor.h"

/* The latest rows, newest first. Arrays fill whole vectors: `trust` and `totals` with zeros,
 * which void whatever the others hold there. */
typedef struct {
    double *targets;
    double *outputs; /* under the present weights: carried forward, never recomputed */
    double *trust;   /* 0 for a row not to learn from; else the factor on its squared error */
    double *gram;    /* (rows, padded rows): gram[j][i] is the effect of gain j on output i */
    double *system;  /* the symmetric matrix to normalise by: `gram`, or that of the anchors */
    double *totals;  /* the gains that each row has had so far */
    double *factor;  /* (rows, rows) of workspace */
} tf_window;

/* The scalars that change as samples arrive. */
typedef struct {
    int64_t samples;
    double reach;       /* the largest squared output that a stable filter could need */
    double peak_energy; /* of any row */

    /* TF_LINEAR */
    double crest;  /* the highest energy since the sliding sums were last distrusted */
    int64_t stale; /* samples for which they are still recomputed */

    /* TF_RLS */
    double growth; /* the factor still to be applied to `inverse`; 0 before the start */

    /* TF_KERNEL */
    int64_t cursor;        /* the next centre to be considered for replacement */
    double lowest;         /* the noise variance, rising only slowly */
    double pull, pull_sum; /* the sum of squares and the sum of the stretch's agreements */
} tf_progress;

typedef struct {
    /* Takes a block's samples, whose inputs are already staged in the line. */
    tf_status (*run)(tf_filter *filter, const tf_block *block);
    /* tf_filter_update, which stages its own input. */
    tf_status (*update)(tf_filter *filter, const double *x, const double *d, double *output,
                        double *error, uint8_t *outlier);
} tf_verbs;

/* The update of a form that has none of its own: a block of one sample. */
tf_status tf_update_by_run(tf_filter *filter, const double *x, const double *d, double *output,
                           double *error, uint8_t *outlier);

/* What the per-sample code branches on. It is passed by value, so that an engine can make
 * members constant, and the compiler then unrolls its loops and drops its branches. */
typedef struct {
    size_t rows;       /* of the window: one for each part of each sample */
    size_t parts;      /* 2 if complex, else 1 */
    bool scalar_input; /* one real number a sample */
    bool normalized;
    bool monitored; /* the monitor runs, as it must if anything is automatic */
    bool leaks, correntropy;
    bool has_novelty; /* a row far from every centre has a trust between 0 and 1 */
} tf_form;

typedef struct {
    tf_verbs (*choose)(const tf_filter *filter);
} tf_engine;

struct tf_filter {
    tf_filter_options options;
    tf_verbs verbs;
    size_t size; /* doubles in a row */
    tf_form form;
    tf_pace pace;

    tf_line line;
    tf_window window;
    tf_monitor monitor;
    tf_progress progress;

    /* TF_LINEAR and TF_RLS */
    double *settled;       /* (size): the weights, less what the window's rows still owe them */
    double *start;         /* (size): the weights after a reset */
    double start_energy;   /* their squared norm */
    double *correlations;  /* (parts, padded rows + 8): the newest row times each recent one */
    double *mark, *course; /* (size): the weights at the last steering, and their direction */

    /* TF_RLS */
    double *inverse;   /* (size, inverse_pitch): the inverse of the inputs' correlation matrix */
    double *direction; /* (size): `inverse` is still to lose this times its transpose */
    size_t inverse_pitch;

    /* TF_KERNEL */
    tf_dictionary dictionary;
    double *points, *anchors; /* (size, padded rows): the window's inputs, and their centres */
    double *slots;            /* (rows): 1 + the index of each row's centre, or 0 for none */
    double *similarities;     /* (3, padded rows) of workspace */

    double *scratch; /* (2, padded size) */
    double *arena;   /* every array above but the dictionary; `start` comes last */
    void *allocation;
};

typedef struct {
    double (*dot)(const double *a, const double *b, size_t n);
    void (*add_multiple)(double *to, double factor, const double *from, size_t n);
    double (*expand)(const tf_dictionary *dictionary, const double *x);
} tf_product_table;

TF_DECLARE_KERNELS(tf_product_table, tf_product_kernels)
TF_DECLARE_KERNELS(tf_engine, tf_linear_engine)
TF_DECLARE_KERNELS(tf_engine, tf_kernel_engine)
TF_DECLARE_KERNELS(tf_engine, tf_rls_engine)

/* The distance between the rows of `correlations`. */
#define TF_LAG_PITCH(rows) (TF_PADDED(rows) + TF_MAX_LANES)

/* Zeros that start on a cache line, or NULL. The caller frees `*allocation`. */
static inline double *tf_zeros(size_t count, void **allocation) {
    const size_t line = TF_MAX_LANES * sizeof(double);
    char *memory = *allocation = calloc(count + TF_MAX_LANES, sizeof(double));
    return memory ? (double *)(memory + (line - (uintptr_t)memory % line) % line) : NULL;
}

/* About a millisecond's worth, at `cost` multiplications a sample. */
static inline size_t tf_samples_between_polls(size_t cost) {
    return ((size_t)1 << 22) / (cost + 64) + 1;
}

/* Row k of the window and beyond, counting the parts of a complex sample as rows. */
static inline const double *tf_row(const tf_line *line, size_t parts, size_t k) {
    return line->head + k % parts * line->pitch + k / parts * line->stride;
}

#endif
