#include "regression/estimators.h"
#include "regression/inference/pattern.h"
#include "regression/search/search.h"
#include "regression/search/ties.h"

/* For Gaussian rows, log(sd / M-scale) has a standard deviation of 0.65 / sqrt(dof). */
#define HEAVY_EVIDENCE 1.6
#define HEAVY_AT_LEAST 0.12 /* below this, least squares is as good however sure the tails are */
#define NARROW_TUNING 3.0
enum { HEAVY_ROWS = 15 };

#define CAUCHY_TUNING 2.385 /* 95% efficiency */

/* Only a minimum whose scale is within chance of the lowest can win. */
static void run_chains(tf_screen *screen, const tf_pool *pool, tf_noise_law law) {
    const tf_problem *const problem = screen->tester.problem;
    const double slack = 1 + 6 * (double)problem->params / (double)problem->rows;
    const size_t most = problem->model->costly ? 2 : pool->count;
    for (size_t i = 0; i < tf_fewer(pool->count, most); i++)
        if (pool->members[i].objective <= slack * tf_pool_best(pool))
            tf_run_chain(screen, pool->members[i].params, law, TF_FROM_NEAR);
}

/* Searches under a loss that never stops caring about a row, and treats those within `scale` as
 * least squares would. screen->passed marks rows that the search must see. */
static void search_again(tf_screen *screen, const tf_options *options, double scale,
                         tf_noise_law law) {
    tf_problem *const problem = screen->tester.problem;
    const tf_criterion cauchy = tf_m_criterion((tf_loss){TF_CAUCHY, CAUCHY_TUNING}, scale);
    tf_effort effort = options->effort;
    effort.evolve = false;
    problem->precision = law == TF_CONSTANT ? screen->tester.given : screen->best.precision;
    const tf_pool pool =
        tf_search(problem, &cauchy,
                  (tf_search_plan){&effort, false, screen->best.point.params, screen->passed});
    const unsigned wins = screen->wins;
    for (size_t i = 0; i < tf_fewer(pool.count, 2); i++)
        if (pool.members[i].objective <= tf_pool_best(&pool) + 3 * (double)problem->params)
            tf_run_chain(screen, pool.members[i].params, law, TF_FROM_NEAR);
    if (pool.count > 0 && screen->best.count < problem->rows &&
        (screen->wins > wins || scale > tf_screen_sigma(screen)))
        tf_run_chain(screen, pool.members[0].params, law, TF_FROM_ALL);
}

/* An S-estimate is content with half of the rows, so it can miss a narrow feature altogether. If a
 * run of rows is still rejected after a second search, a third takes the run's own scale. */
static void look_for_features(tf_screen *screen, const tf_options *options, tf_noise_law law) {
    const tf_problem *const problem = screen->tester.problem;
    const tf_trimmed *const best = &screen->best;
    tf_mark_runs(problem, best->kept, best->point.residuals, screen->passed);
    if (!tf_is_affine(problem))
        search_again(screen, options, tf_screen_sigma(screen), tf_law_of_best(screen));
    if (law != TF_CONSTANT ||
        !tf_mark_runs(problem, best->kept, best->point.residuals, screen->passed))
        return;
    double height = 0;
    for (size_t i = 0; i < problem->rows; i++)
        height = tf_max(screen->passed[i] * tf_modulus(problem, best->point.residuals, i) *
                            (screen->tester.given ? screen->tester.given[i] : 1),
                        height);
    search_again(screen, options, height / 20, law);
}

/* Where even the good rows have heavy tails, no cut between good and bad is right, and least
 * squares on either side of one wastes much. The sign is a standard deviation well above the
 * M-scale. The estimate is then an MM-estimate with a narrow loss. */
static void allow_for_heavy_tails(tf_screen *screen, tf_estimate *estimate) {
    tf_problem *const problem = screen->tester.problem;
    const tf_trimmed *const best = &screen->best;
    const double dof = tf_freedom(problem, best), sigma = tf_screen_sigma(screen);
    const double evidence = tf_max(HEAVY_EVIDENCE / sqrt(dof), HEAVY_AT_LEAST);
    if (problem->values > problem->rows || dof < HEAVY_ROWS || best->idle > 0 ||
        tf_lacks_fit(problem, best->point.residuals, best->kept))
        return;
    tf_point *const point = &screen->work.point;
    tf_criterion s = tf_s_criterion(problem, TF_SCALE_LOSS, NAN);
    s.equation = tf_half_breakdown(TF_SCALE_LOSS, best->count, (double)best->rank);
    s.tolerance = 1e-3;
    tf_copy_point(problem, point, &best->point);
    point->scale = sigma;
    tf_score(problem, &s, point); /* the last refit left only the kept rows in the problem */
    if (problem->rows > 50 * problem->params && !(log(sigma / point->scale) > evidence / 2))
        return;
    tf_descend(problem, &s, point, TF_ROUGHLY(10, sigma * exp(-evidence)));
    const double typical = best->precision ? best->precision[problem->rows / 2] : 1;
    if (!(log(sigma / point->scale) > evidence) ||
        point->scale < screen->tester.resolution.rounding * typical)
        return;

    problem->precision = best->precision;
    const tf_criterion m = tf_m_criterion((tf_loss){TF_BISQUARE, NARROW_TUNING}, point->scale);
    tf_score(problem, &m, point);
    estimate->converged = tf_descend(problem, &m, point, TF_FULLY);
    tf_weigh(problem, &m, point);
    for (size_t i = 0; i < problem->rows; i++)
        screen->passed[i] = problem->weights[i] * best->kept[i];
    estimate->point = *point;
    estimate->weights = screen->passed;
    estimate->heavy_tails = true;
}

tf_estimate tf_estimate_automatically(tf_screen *screen, const tf_options *options) {
    tf_problem *const problem = screen->tester.problem;
    tf_trimmed *const best = &screen->best;
    const bool choose_law = options->noise == TF_ANY_NOISE && !screen->tester.given;
    const tf_noise_law law = options->noise == TF_ANY_NOISE ? TF_CONSTANT : options->noise;

    const tf_criterion s = tf_s_criterion(problem, TF_SCALE_LOSS, NAN);
    const tf_pool pool =
        tf_search(problem, &s, (tf_search_plan){&options->effort, false, NULL, NULL});
    if (!tf_running(problem->job) || (choose_law && !tf_laws_init(&screen->tester.laws, problem)))
        return (tf_estimate){0};
    tf_run_chain(screen, pool.members[0].params, law, TF_FROM_MAJORITY);
    run_chains(screen, &pool, law);
    if (best->count == 0) {
        tf_fail(problem->job, TF_NOT_FINITE);
        return (tf_estimate){0};
    }
    if (best->count < problem->rows)
        tf_run_chain(screen, best->point.params, law, TF_FROM_ALL);

    if (choose_law)
        tf_run_chain(screen, best->point.params, TF_ANY_NOISE, TF_FROM_NEAR);
    const unsigned wins = screen->wins;
    if ((problem->ordered || !tf_is_affine(problem)) && tf_running(problem->job))
        look_for_features(screen, options, law);

    if (choose_law && screen->wins > wins)
        tf_run_chain(screen, best->point.params, best->noise_is_free ? TF_CONSTANT : TF_ANY_NOISE,
                     TF_FROM_NEAR);
    if (best->count < problem->rows && choose_law)
        tf_run_chain(screen, best->point.params, TF_ANY_NOISE, TF_FROM_ALL);

    tf_run_appeals(screen);

    const double squares = best->point.objective;
    tf_break_ties(problem, &best->point);
    best->point.objective = squares;
    tf_be_exacting(problem);
    if (tf_running(problem->job))
        tf_screen_finish(screen);
    if (!(best->point.objective < INFINITY))
        tf_fail(problem->job, TF_NOT_FINITE);
    tf_estimate estimate = {best->point, NAN, best->kept, best->converged, false};
    if (tf_running(problem->job))
        allow_for_heavy_tails(screen, &estimate);
    return estimate;
}
