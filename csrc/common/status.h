/* How the core reports an outcome, and how a caller stops a long call. */
#ifndef TF_STATUS_H
#define TF_STATUS_H

#include <stdbool.h>
#include <stddef.h>

/* The values are part of the public C interface: add to the end only. */
typedef enum {
    TF_OK = 0,
    TF_NO_MEMORY,
    TF_INVALID,      /* an argument is out of its range */
    TF_STOPPED,      /* should_stop asked for it */
    TF_MODEL_FAILED, /* a model's callback reported an error */
    TF_NOT_FINITE,   /* no parameters were found at which the model is finite */
    TF_TOO_FEW_ROWS,
    TF_DIVERGED
} tf_status;

/* Long calls poll `should_stop(context)`, which must therefore be cheap. */
typedef struct {
    int (*should_stop)(void *context);
    void *context;
} tf_stop;

static inline bool tf_should_stop(const tf_stop *stop) {
    return stop && stop->should_stop && stop->should_stop(stop->context);
}

#endif
