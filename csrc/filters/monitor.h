/* What a filter knows about its stream, and from which it chooses everything that is "auto".
 *
 * - The input's long-run power says whether a row is quiet, active or a glitch.
 * - The median of recent a priori errors, on active rows only, gives the noise variance.
 * - `doubt` is the variance of a weight, as in a Kalman filter whose covariance is a multiple of
 *   the identity. It shrinks with every update, and tf_monitor_steer corrects it.
 *
 * docs/filters.md has the equations. The constants were chosen on simulated echo with 2 to 2,048
 * taps and noise 10 to 50 dB down, on seeds that the benchmarks do not score.
 */
#ifndef TF_MONITOR_H
#define TF_MONITOR_H

#include <math.h>

#include "filters/filter.h"

#define TF_RECENT 128        /* errors in the median */
#define TF_REVIEW 32         /* errors from one median to the next */
#define TF_FIRST_JUDGMENT 5  /* errors needed before one of them can be called an outlier */
#define TF_CUTOFF 9.0        /* three standard deviations, squared */
#define TF_MOST_MISFIT 3.0   /* in noise variances: how far doubt may widen the cutoff */
#define TF_ROUNDING 1e-26    /* a squared error under this share of its target's is rounding */
#define TF_LEVEL_STEP 1.0625 /* of the running median of squared targets */

#define TF_YOUNG 16     /* rows after which a new input level counts as known */
#define TF_QUIET 0.05   /* a row under this share of the power tells little about the misfit */
#define TF_LOUD 100.0   /* a row over this multiple is a glitch until shown otherwise */
#define TF_CLIPPED 10.0 /* no row counts for more than this multiple */

typedef enum { TF_QUIET_ROW, TF_ACTIVE_ROW, TF_LOUD_ROW } tf_activity;

/* The time constants of one filter, in samples, and how it answers to evidence. */
typedef struct {
    int64_t fill;        /* until the delay line is full */
    int64_t memory;      /* of the power */
    double rate;         /* 1 / memory */
    int64_t warm_up;     /* during which all of the error is taken for misfit */
    int64_t stretch;     /* from one tf_monitor_steer to the next */
    double decay;        /* the share of doubt that a full step removes */
    double gain;         /* of log doubt per unit of agreement */
    double threshold;    /* the mean agreement that chance does not reach */
    double longest_step; /* of the automatic ones; a row gets one at each place in the window */
    double ridge;        /* automatic regularization, as a share of the power */
} tf_pace;

typedef struct {
    double power;
    int64_t tenure;      /* active rows at the present level */
    int64_t quiet, loud; /* the length of the present run of such rows */
    int64_t votes;       /* loud targets less ordinary ones, in a loud run */
    double target_level; /* the typical squared target */

    int64_t count; /* of errors */
    double variance, precision;
    double recent[TF_RECENT];

    double doubt, agreement;
    double output_sum, error_sum, cross_sum; /* fading sums of y y, e e and e y on kept rows */
    int64_t stretch;                         /* active rows since the last tf_monitor_steer */
} tf_monitor;

tf_pace tf_choose_pace(const tf_filter_options *options);

/* The rare branches of tf_monitor_observe. */
tf_activity tf_monitor_unusual(tf_monitor *monitor, const tf_pace *pace, double energy,
                               double squared_error, double squared_target);
void tf_monitor_review(tf_monitor *monitor, const tf_pace *pace);

/* Corrects the doubt by the cosine between the filter's latest movement and its earlier ones.
 * With the best step they are uncorrelated; a step too small makes them agree. */
void tf_monitor_steer(tf_monitor *monitor, const tf_pace *pace, double cosine);

static inline double tf_lesser(double a, double b) { return a < b ? a : b; }
static inline double tf_greater(double a, double b) { return a > b ? a : b; }

/* Takes in a new row, whose energy is its product with itself. */
static inline tf_activity tf_monitor_observe(tf_monitor *monitor, const tf_pace *pace,
                                             double energy, double squared_error,
                                             double squared_target) {
    const double power = monitor->power;
    if (energy <= 0)
        return TF_QUIET_ROW;
    if (monitor->tenure < TF_YOUNG) {
        const double rows = monitor->tenure < pace->fill ? 1 : (double)monitor->tenure + 1;
        monitor->power = (power * (rows - 1) + energy) / rows;
    } else if (energy < TF_QUIET * power || energy > TF_LOUD * power) {
        return tf_monitor_unusual(monitor, pace, energy, squared_error, squared_target);
    } else {
        double rate = pace->rate;
        if (monitor->tenure < pace->memory)
            rate = monitor->tenure < pace->fill ? 1 : 1 / (double)monitor->tenure;
        monitor->power += rate * (tf_lesser(energy, TF_CLIPPED * power) - power);
    }
    monitor->tenure += 1;
    monitor->quiet = monitor->loud = monitor->votes = 0;

    const double size = tf_greater(squared_error, TF_ROUNDING * squared_target);
    if (size > TF_SMALLEST * TF_SMALLEST) {
        static const double nudge[] = {1 / TF_LEVEL_STEP, TF_LEVEL_STEP};
        const double level = tf_greater(monitor->target_level, monitor->variance);
        monitor->target_level = level * nudge[squared_target > level];
        const uint64_t count = (uint64_t)monitor->count++;
        monitor->recent[count % TF_RECENT] = size;
        if (count < TF_REVIEW || (count + 1) % TF_REVIEW == 0)
            tf_monitor_review(monitor, pace);
    }
    return TF_ACTIVE_ROW;
}

/* The largest squared error to keep, where the misfit should be `misfit` noise variances.
 * It is negative while there are too few errors to judge by. */
static inline double tf_monitor_limit(const tf_monitor *monitor, double misfit) {
    if (monitor->count < TF_FIRST_JUDGMENT)
        return -1;
    return TF_CUTOFF * monitor->variance * (1 + tf_lesser(misfit, TF_MOST_MISFIT));
}

#endif
