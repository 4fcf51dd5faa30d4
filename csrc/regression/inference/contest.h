/* Which of two trimmed fits to believe: the one with less noise, once each has paid for the rows
 * that only it leaves out. */
#ifndef TF_CONTEST_H
#define TF_CONTEST_H

#include "regression/inference/outliers.h"

typedef struct {
    bool won;      /* by the challenger */
    bool decisive; /* and by a clear margin */
    bool close;    /* the two differ clearly, and yet do about as well */
} tf_ruling;

/* A holder with no rows loses. `trusted` says that the challenger grew out of the holder, row by
 * tested row. A challenger that fits exactly may raise the tester's resolution. */
tf_ruling tf_contest(tf_tester *tester, tf_trimmed *holder, const tf_trimmed *challenger,
                     bool trusted);

/* Whether the rows that `fit` keeps object to the curve of `other`, given the noise of `judge`. */
bool tf_objects(const tf_tester *tester, const tf_trimmed *fit, const tf_trimmed *other,
                const tf_trimmed *judge);

#endif
