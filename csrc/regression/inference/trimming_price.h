/* What leaving rows out must gain, in log likelihood, to be more than chance. */
#ifndef TF_TRIMMING_PRICE_H
#define TF_TRIMMING_PRICE_H

#include "regression/inference/outliers.h"

enum { TF_CLUSTER_ROWS = 3 }; /* the fewest that can show a common cause */

/* The price of the rows that `fit` leaves out and `other` keeps. `rows` counts those that either
 * keeps; the ones that both leave out are beyond dispute. */
double tf_trimming_price(const tf_problem *problem, const tf_trimmed *fit, const tf_trimmed *other,
                         double rows);

#endif
