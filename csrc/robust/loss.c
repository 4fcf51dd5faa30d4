#include "robust/loss.h"

#include <math.h>

double tf_loss_ceiling(tf_loss loss) {
    const double far = INFINITY;
    return tf_loss_kernels()->sums(loss, &far, 1, 1).rho;
}
