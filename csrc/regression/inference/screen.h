/* Decide which rows are good.
 *
 * From any robust fit, a chain alternates between fitting the kept rows by least squares and
 * testing all rows against that fit. Every fit on every chain challenges the best so far; see
 * contest.h. That one contest settles rival minima, erased peaks, noise laws and masking alike.
 */
#ifndef TF_SCREEN_H
#define TF_SCREEN_H

#include "regression/inference/outliers.h"

enum { TF_REMEMBERED = 32 };

typedef struct {
    tf_tester tester;
    tf_trimmed best, work; /* best.count is 0 until a chain has run */
    double *passed;
    bool rival; /* a clearly different fit did about as well as the best */
    double seen[TF_REMEMBERED];
    size_t seen_count;
    unsigned wins; /* how often the best has been replaced */
} tf_screen;

bool tf_screen_init(tf_screen *screen, tf_problem *problem);

/* Whether there are enough rows to tell an outlier at all. */
bool tf_can_screen(const tf_problem *problem);

/* Where a chain begins: with the best-fitting majority, the rows that fit well, or all rows. */
typedef enum { TF_FROM_MAJORITY, TF_FROM_NEAR, TF_FROM_ALL } tf_chain_start;

/* `law` may be TF_ANY_NOISE: a growing law of the chain's own choice, if any looks promising. */
void tf_run_chain(tf_screen *screen, const double *params, tf_noise_law law, tf_chain_start start);

static inline tf_noise_law tf_law_of_best(const tf_screen *screen) {
    return screen->best.noise_is_free ? TF_ANY_NOISE : screen->best.noise.law;
}

/* Where few rows decide a parameter, the wrong ones may have been believed. Runs a chain from a fit
 * through each rejected row of high leverage. */
void tf_run_appeals(tf_screen *screen);

/* Lets the best fit take back every row that passes its test, and fits the result fully. */
void tf_screen_finish(tf_screen *screen);

/* The best fit's noise level for a row of precision 1. */
double tf_screen_sigma(const tf_screen *screen);

#endif
