#include "filters/monitor.h"

#include "robust/select.h"

#define MEDIAN_TO_VARIANCE 2.198109338317732 /* 1 / the median of chi-squared(1) */
#define LEAST_MISFIT 1e-8                    /* doubt stays between these, in noise variances */
#define GREATEST_MISFIT 8.0

#define VOTES_FOR_A_RISE 8
#define LOUD_TARGET 25.0 /* times the typical squared target */
#define PATIENCE 16      /* a level is given up after a quiet run of so many times its tenure */

#define AGREEMENT_RATE 0.08
#define MISFIT_PER_AGREEMENT 3.0 /* a stretch of pure misfit has a cosine of about 1/3 */
#define TELLING_MISFIT 0.25      /* under this share of the error, a cosine counts for less */
#define FASTEST_RISE 32.0        /* of doubt in one stretch, which bounds a false alarm's harm */

#define SUM_MEMORY 256.0      /* samples */
#define STALE_CORRELATION 0.5 /* a change to an unrelated system gives 0.7 */
#define SURPRISE 8.0          /* how much more misfit than expected that must point to */

tf_pace tf_choose_pace(const tf_filter_options *options) {
    const double size = (double)(options->taps * options->inputs);
    tf_pace pace = {.fill = (int64_t)options->taps};
    pace.memory = (int64_t)tf_greater(1024, 4 * (double)pace.fill);
    pace.rate = 1 / (double)pace.memory;
    if (options->engine == TF_KERNEL) {
        /* A kernel filter acts like one of about 50 weights, whatever its dictionary. */
        pace.warm_up = pace.stretch = TF_REVIEW;
        pace.decay = 0.02;
        pace.gain = 1;
        pace.longest_step = 1.0 / options->window;
        pace.threshold = 0.15;
        pace.ridge = 0.3;
    } else {
        /* With more weights, cosines are smaller, whether they come from misfit or from chance. */
        pace.warm_up = (int64_t)size + TF_REVIEW;
        pace.stretch = (int64_t)tf_greater(48, 8.5 * sqrt(size));
        pace.decay = 0.8 / (size + 2);
        pace.gain = tf_lesser(1.6, 0.1 * sqrt(size));
        pace.threshold = tf_lesser(0.6, 1.35 / sqrt(sqrt(size)));
        pace.longest_step = tf_lesser(1, 2.0 / options->window);
        pace.ridge = 0.02;
    }
    return pace;
}

/* A loud input is real if the targets turn loud too, or if it outlasts any single spike. */
static void weigh_loud_row(tf_monitor *monitor, const tf_pace *pace, double squared_target) {
    const bool echoed = squared_target > LOUD_TARGET * monitor->target_level;
    monitor->votes += echoed ? 1 : -(monitor->votes > 0);
    monitor->loud += 1;
    if (monitor->votes >= VOTES_FOR_A_RISE || monitor->loud > 2 * (pace->fill + TF_REVIEW)) {
        monitor->tenure = 0;
        monitor->count = 0; /* errors at the old level say nothing about this one */
    }
}

/* If the errors fell with the input, the whole stream got softer and the power should follow
 * soon. If not, this is a pause with the noise going on, and the power should hold. */
static void weigh_quiet_row(tf_monitor *monitor, const tf_pace *pace, double energy,
                            double squared_error) {
    const bool softer = squared_error * monitor->power < energy * monitor->variance;
    monitor->power += (softer ? 4 : 0.125) * pace->rate * (energy - monitor->power);
    monitor->quiet += 1;
    if (monitor->quiet > pace->memory && monitor->quiet > PATIENCE * monitor->tenure)
        monitor->tenure = 0;
}

tf_activity tf_monitor_unusual(tf_monitor *monitor, const tf_pace *pace, double energy,
                               double squared_error, double squared_target) {
    if (energy > monitor->power) {
        weigh_loud_row(monitor, pace, squared_target);
        return TF_LOUD_ROW;
    }
    weigh_quiet_row(monitor, pace, energy, squared_error);
    return TF_QUIET_ROW;
}

void tf_monitor_review(tf_monitor *monitor, const tf_pace *pace) {
    double work[TF_SELECT_WORK(TF_RECENT)];
    const size_t n = monitor->count < TF_RECENT ? (size_t)monitor->count : TF_RECENT;
    monitor->variance = MEDIAN_TO_VARIANCE * tf_select(monitor->recent, n, n / 2 + 1, work).value;
    monitor->precision = 1 / monitor->variance;
    if (monitor->count <= TF_REVIEW) /* nothing is learnt yet, so errors are as large as targets */
        monitor->target_level = monitor->variance;

    const double total = monitor->variance / monitor->power;
    if (monitor->count <= pace->warm_up)
        monitor->doubt = total;
    monitor->doubt =
        tf_lesser(tf_greater(monitor->doubt, LEAST_MISFIT * total), GREATEST_MISFIT * total);
}

/* Errors that run against the output show that the system has changed under the filter.
 * Noise, and a second talker, are uncorrelated with the output however loud they are. */
static bool is_stale(tf_monitor *monitor, const tf_pace *pace) {
    const double lengths = sqrt(monitor->output_sum) * sqrt(monitor->error_sum);
    const double correlation = lengths > 0 ? monitor->cross_sum / lengths : 0;
    const double fade = tf_greater(0, 1 - (double)pace->stretch / SUM_MEMORY);
    monitor->output_sum *= fade;
    monitor->error_sum *= fade;
    monitor->cross_sum *= fade;
    const double expected = monitor->doubt * monitor->power * monitor->precision;
    return correlation < -STALE_CORRELATION && correlation * correlation > SURPRISE * expected;
}

void tf_monitor_steer(tf_monitor *monitor, const tf_pace *pace, double cosine) {
    monitor->stretch = 0;
    if (monitor->variance <= 0) /* every error so far was 0 */
        return;
    monitor->agreement += AGREEMENT_RATE * (cosine - monitor->agreement);

    const double total = monitor->variance / monitor->power;
    const double shown = MISFIT_PER_AGREEMENT * (monitor->agreement - pace->threshold) * total;
    const double weight = sqrt(tf_lesser(1, monitor->doubt / (TELLING_MISFIT * total)));
    const double nudged = monitor->doubt * exp(pace->gain * weight * cosine);
    const double doubt = tf_lesser(nudged, GREATEST_MISFIT * total);
    monitor->doubt = tf_greater(doubt, tf_lesser(shown, FASTEST_RISE * doubt));
    if (is_stale(monitor, pace))
        monitor->doubt = total / 2;
}
