/* The search for linear models: exact fits to random subsets, of which the better ones take two
 * steps on all rows (Rousseeuw and Van Driessen 2006; Salibian-Barrera and Yohai 2006). */
#include "regression/inference/remote.h"
#include "regression/search/search.h"

enum { FEWEST_STARTS = 50, MOST_STARTS = 600, STEPS = 2 };
#define MISS_CHANCE 1e-4 /* that no subset is clean, when half of the rows are outliers */

static size_t start_count(const tf_searcher *s, size_t rank) {
    if (s->plan.effort->starts)
        return s->plan.effort->starts;
    const double needed = log(MISS_CHANCE) / log1p(-pow(0.5, (double)tf_fewer(rank, 30)));
    /* Beyond 20 parameters no affordable number of subsets covers many outliers. */
    const double affordable = MOST_STARTS * tf_min(1, tf_square(60 / (double)rank));
    const size_t starts = (size_t)tf_max(tf_min(needed, affordable), FEWEST_STARTS);
    return s->criterion.kind == TF_LMEDS ? 4 * starts : starts;
}

/* Starts from least squares on the rows that `weights` marks, and returns their rank. */
static size_t start_from_rows(tf_searcher *s, double *weights) {
    tf_problem *const problem = s->problem;
    size_t rank = 0;
    tf_fill(s->point.params, 0, problem->params);
    tf_spread(problem, weights);
    if (!tf_evaluate(problem, &s->point) || !tf_solve_linear(problem, weights, &s->point))
        return 0;
    for (size_t j = 0; j < problem->params; j++)
        rank += problem->linear_lsq.inverse_pivots[j] > 0;
    s->point.scale = 0;
    tf_score(problem, &s->criterion, &s->point);
    tf_descend(problem, &s->criterion, &s->point, TF_ROUGHLY(10, INFINITY));
    tf_pool_offer(&s->pool, &s->point);
    return rank;
}

void tf_search_subsets(tf_searcher *s) {
    tf_problem *const problem = s->problem;
    const size_t p = problem->params;
    tf_fill(problem->weights, 1, problem->rows);
    const size_t rank = start_from_rows(s, problem->weights);
    if (s->criterion.kind == TF_LS || rank == 0)
        return;
    if (tf_mark_central(problem, problem->weights))
        start_from_rows(s, problem->weights);

    const size_t starts = start_count(s, rank);
    tf_pool raw = tf_new_pool(problem, tf_fewer(starts / 8 + 8, 400), 0);
    /* The residuals at 0 are y, less whatever the model adds that is not fitted. */
    tf_fill(s->other.params, 0, p);
    if (!tf_evaluate(problem, &s->other))
        return;
    const tf_matrix design = tf_jacobian(problem, NULL, false);
    for (size_t i = 0; i < starts && tf_searching(s); i++) {
        tf_elemental_fit(&s->subsets, design, s->other.residuals, rank, SIZE_MAX, s->point.params);
        for (size_t j = 0; j < p; j++)
            s->point.params[j] += s->other.params[j];
        if (tf_evaluate(problem, &s->point) &&
            tf_beats(problem, &s->criterion, &s->point, tf_pool_bar(&raw)))
            tf_pool_offer(&raw, &s->point);
    }
    tf_pool_refine(&raw, raw.count, problem, &s->criterion, TF_ROUGHLY(STEPS, INFINITY), &s->point,
                   &s->pool);
}
