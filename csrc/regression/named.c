#include "regression/estimators.h"
#include "regression/inference/pattern.h"
#include "regression/search/search.h"
#include "regression/search/ties.h"

enum { REWEIGHTINGS = 30, MANY_ROWS = 20000 };

typedef struct {
    tf_screen *screen;
    tf_problem *problem;
    const tf_options *options;
    tf_noise noise;
    double *precision; /* under a growing law */
    tf_point point;
    bool converged;
} estimation;

/* Least squares descends from a start. That ends badly if it does not converge, loses a parameter
 * on the way, or leaves a smooth shape in the residuals that is not tiny beside y. */
static bool descent_suffices(estimation *e, const tf_criterion *squares) {
    tf_problem *const problem = e->problem;
    if (e->options->effort.evolve || e->options->effort.starts ||
        !tf_load_start(problem, &e->point))
        return false;
    tf_score(problem, squares, &e->point);
    bool sound = tf_descend(problem, squares, &e->point, TF_ROUGHLY(8, INFINITY));
    sound =
        sound || tf_descend(problem, squares, &e->point, (tf_limits){300, 1e-6, INFINITY, false});
    if (tf_is_affine(problem) || e->point.objective == 0)
        return true;
    for (size_t j = 0; j < problem->params; j++)
        sound &= problem->damping[j] == INFINITY ||
                 (problem->lsq.inverse_pivots[j] > 0 &&
                  tf_lsq_product(&problem->lsq, j, j) * tf_square(e->point.params[j]) >
                      1e-8 * e->point.objective);
    const double pattern = tf_serial_correlation(problem, e->point.residuals, NULL, INFINITY);
    return sound &&
           (pattern < tf_max(1.5, 0.5 * sqrt((double)problem->rows)) ||
            e->point.objective < 1e-4 * tf_total_squares(problem, NULL, problem->precision));
}

static void minimise(estimation *e, const tf_criterion *criterion, const double *known) {
    if (criterion->kind == TF_LS && descent_suffices(e, criterion))
        return;
    /* MM needs only the basin of its start, but is defined by the scale at the very bottom. */
    const tf_pool pool =
        tf_search(e->problem, criterion, (tf_search_plan){&e->options->effort, true, known, NULL});
    if (tf_running(e->problem->job) && tf_pool_fetch(&pool, 0, e->problem, criterion, &e->point))
        tf_break_ties(e->problem, &e->point);
}

static void converge(estimation *e, const tf_criterion *criterion) {
    tf_score(e->problem, criterion, &e->point);
    tf_limits limits = TF_FULLY;
    /* Among many rows, a jagged criterion goes on trading a few for ever smaller gains. */
    if (tf_is_jagged(criterion) && e->problem->rows > MANY_ROWS)
        limits.tolerance = 1e-6;
    e->converged = tf_descend(e->problem, criterion, &e->point, limits);
}

/* The weights of a growing law depend on the fit, so the two are iterated until they agree. */
static void converge_with_noise(estimation *e, const tf_criterion *criterion) {
    converge(e, criterion);
    for (int i = 0; i < REWEIGHTINGS && e->precision && tf_running(e->problem->job); i++) {
        const double before = e->point.objective;
        tf_noise_precision(e->problem, e->noise, e->point.residuals, e->screen->tester.given,
                           e->precision);
        converge(e, criterion);
        if (fabs(e->point.objective - before) <= 1e-11 * before)
            break;
    }
}

/* Returns the M-criterion, whose scale is that of the present residuals. */
static tf_criterion mm_step(estimation *e) {
    tf_problem *const problem = e->problem;
    const tf_method *const method = &e->options->method;
    const tf_criterion s = tf_s_criterion(problem, method->mm_scale_loss, method->mm_ddof);
    tf_score(problem, &s, &e->point);
    const tf_criterion m = tf_m_criterion(method->mm_loss, e->point.scale);
    if (m.scale == 0) { /* an exact fit: there is nothing to gain */
        tf_score(problem, &m, &e->point);
        return m;
    }

    estimation other = *e;
    other.point = tf_new_point(problem);
    if (method->mm_from_ls && tf_running(problem->job)) {
        const tf_criterion squares = tf_least_squares();
        minimise(&other, &squares, NULL);
        converge(&other, &squares);
        converge(&other, &m);
    }
    converge(e, &m);
    if (other.point.objective < e->point.objective * (1 - 1e-10))
        *e = other;
    converge_with_noise(e, &m);
    return m;
}

/* Least squares rests on every row, whatever the test says of them. */
static void keep_all_rows(estimation *e) {
    tf_screen *const screen = e->screen;
    tf_trimmed *const best = &screen->best;
    tf_copy_point(e->problem, &best->point, &e->point);
    tf_fill(best->kept, 1, best->count = e->problem->rows);
    tf_set_noise(&screen->tester, best, e->noise);
    tf_fill(screen->passed, 1, best->count);
    if (tf_can_screen(e->problem) && tf_running(e->problem->job))
        tf_test_rows(&screen->tester, best, INFINITY, screen->passed);
}

tf_estimate tf_estimate_by_name(tf_screen *screen, const tf_options *options) {
    tf_problem *const problem = screen->tester.problem;
    tf_job *const job = problem->job;
    const tf_noise_law law = options->noise == TF_ANY_NOISE ? TF_CONSTANT : options->noise;
    estimation e = {
        screen, problem, options, tf_plain_noise(problem, law), NULL, tf_new_point(problem), false};
    tf_criterion criterion = tf_criterion_of(problem, &options->method);
    double *const weights = TF_NEW(job, double, problem->stride);

    if (tf_running(job))
        minimise(&e, &criterion, NULL);
    if (law != TF_CONSTANT && tf_running(job) &&
        (e.precision = TF_NEW(job, double, problem->stride))) {
        tf_noise_precision(problem, e.noise, e.point.residuals, screen->tester.given, e.precision);
        problem->precision = e.precision;
        tf_copy(weights, e.point.params, problem->params);
        minimise(&e, &criterion, weights);
    }
    if (!tf_running(job))
        return (tf_estimate){0};
    tf_be_exacting(problem);
    converge_with_noise(&e, &criterion);
    double scale = criterion.kind == TF_S ? e.point.scale : NAN;
    if (options->method.mm) {
        criterion = mm_step(&e);
        scale = criterion.scale;
    }
    tf_weigh(problem, &criterion, &e.point);
    tf_copy(weights, problem->weights, problem->rows);

    if (criterion.kind == TF_LS) {
        keep_all_rows(&e);
    } else if (tf_running(job)) {
        tf_run_chain(screen, e.point.params, law,
                     tf_can_screen(problem) ? TF_FROM_NEAR : TF_FROM_ALL);
        if (screen->best.count < problem->rows && problem->rows < 50 * problem->params)
            tf_run_chain(screen, e.point.params, law, TF_FROM_ALL);
        if (screen->best.count > 0)
            tf_screen_finish(screen);
    }
    if (screen->best.count == 0 || !(e.point.objective < INFINITY))
        tf_fail(job, TF_NOT_FINITE);
    return (tf_estimate){e.point, scale, weights, e.converged, false};
}
