/* Global search for the minimum of a criterion. */
#ifndef TF_SEARCH_H
#define TF_SEARCH_H

#include "linalg/elemental.h"
#include "regression/search/pool.h"

typedef struct {
    const tf_effort *effort;
    bool exhaustive;      /* the very lowest minimum is wanted, not just its basin */
    const double *known;  /* a fit to start from, or NULL */
    const double *wanted; /* marks rows that a subsample should include, or NULL */
} tf_search_plan;

/* Returns the best minima found, on all rows. If there is none, the job fails. */
tf_pool tf_search(tf_problem *problem, const tf_criterion *criterion, tf_search_plan plan);

/* The stages share this. All of them work on `problem`, which may be a subsample. */
typedef struct {
    tf_problem *problem;
    tf_criterion criterion;
    tf_search_plan plan;
    size_t last_call; /* of the budget */
    tf_pool pool;
    tf_point point, other;
    tf_elemental subsets;
} tf_searcher;

static inline bool tf_searching(const tf_searcher *s) {
    const bool affordable = *s->problem->opening.calls < s->last_call || s->pool.count == 0;
    return tf_running(s->problem->job) && affordable && tf_pool_best(&s->pool) > 0;
}

/* Linear models: exact fits to random subsets of rows. */
void tf_search_subsets(tf_searcher *searcher);

/* Nonlinear models: random nonlinear parameters, with the linear ones fitted to subsets. */
void tf_search_draws(tf_searcher *searcher);

/* Differential evolution within the bounds. */
void tf_search_evolution(tf_searcher *searcher);

/* Hops from the best minima so far to others nearby. */
void tf_search_hops(tf_searcher *searcher, size_t hops);

#endif
