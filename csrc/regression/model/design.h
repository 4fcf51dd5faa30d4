/* A linear model, given by its design matrix. */
#ifndef TF_DESIGN_H
#define TF_DESIGN_H

#include "regression/model/model.h"

/* Entry (i, j) is data[i * row_step + j * column_step]. */
typedef struct {
    const double *data;
    size_t columns, row_step, column_step;
} tf_table;

static inline double tf_cell(tf_table table, size_t row, size_t column) {
    return table.data[row * table.row_step + column * table.column_step];
}

typedef struct {
    tf_source source;
    tf_table table; /* borrowed */
    bool intercept; /* it is the first parameter, and the columns are then centred inside */
} tf_design;

tf_design tf_design_source(tf_table table, bool intercept);

#endif
