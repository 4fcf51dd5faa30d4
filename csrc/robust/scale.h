/* Robust scales of residuals. */
#ifndef TF_SCALE_H
#define TF_SCALE_H

#include "robust/loss.h"

/* The M-scale s solves sum rho(r / s) = target. For breakdown 1/2 the target is
 * (n - ddof) rho(infinity) / 2. */
typedef struct {
    tf_loss loss;
    double ceiling, target;
} tf_scale_equation;

tf_scale_equation tf_half_breakdown(tf_loss loss, size_t n, double ddof);

/* Solves the equation; 0 if too many residuals are 0 for it to have a root. `guess` may be 0.
 * The last Newton step is at most `tolerance`, relatively, and the error about its square. */
double tf_m_scale(const tf_scale_equation *equation, const double *residuals, size_t n,
                  double guess, double tolerance);

/* A tolerance that leaves rounding error only. */
#define TF_SCALE_EXACT 1e-8

/* tau = s sqrt(mean rho(r / s)): equation 7a of Conceicao and Portugal. */
double tf_tau_scale(tf_loss efficient, const double *residuals, size_t n, double scale);

#endif
