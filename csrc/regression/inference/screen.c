#include "regression/inference/screen.h"

#include "regression/inference/contest.h"
#include "robust/select.h"

enum { SURE_ROWS = 100 }; /* from here on, a first look can rule out a growing law */
enum { MOST_APPEALS = 40, CHAIN_LENGTH = 12, PILOT_ROUNDS = 2, REWEIGHTINGS = 12 };
#define WEAK_LEVERAGE 0.4 /* the verdict on such a row rests on two others or so */
#define NEAR 2.5          /* M-scales within which a row starts out as kept */

/* Margins in log likelihood. */
#define LAW_SLACK 4.0  /* the residuals of a fit for constant noise favour constant noise */
#define LAW_MARGIN 1.8 /* constant noise passes it in about 2% of data sets */
#define REFIT ((tf_limits){30, 1e-6, INFINITY, false})

static tf_trimmed new_trimmed(const tf_problem *problem) {
    return (tf_trimmed){.point = tf_new_point(problem),
                        .kept = TF_NEW(problem->job, double, problem->stride)};
}

bool tf_screen_init(tf_screen *screen, tf_problem *problem) {
    *screen = (tf_screen){.best = new_trimmed(problem),
                          .work = new_trimmed(problem),
                          .passed = TF_NEW(problem->job, double, problem->stride)};
    return tf_tester_init(&screen->tester, problem);
}

bool tf_can_screen(const tf_problem *problem) {
    return problem->values >= problem->params + 3 * problem->data->width;
}

static void crown(tf_screen *screen) {
    const tf_problem *const problem = screen->tester.problem;
    tf_trimmed *const best = &screen->best;
    const tf_trimmed buffers = *best;
    *best = screen->work;
    best->point = buffers.point;
    best->kept = buffers.kept;
    best->precision = buffers.precision;
    tf_copy_point(problem, &best->point, &screen->work.point);
    tf_copy(best->kept, screen->work.kept, problem->rows);
    if (screen->work.precision && !best->precision)
        best->precision = TF_NEW(problem->job, double, problem->stride);
    if (screen->work.precision && best->precision)
        tf_copy(best->precision, screen->work.precision, problem->rows);
    screen->wins++;
}

/* `descendant` says that the best is an earlier fit on the same chain. Returns whether the working
 * fit has won. */
static bool challenge(tf_screen *screen, bool descendant) {
    if (!(screen->work.point.objective < INFINITY))
        return false;
    const tf_ruling outcome = tf_contest(&screen->tester, &screen->best, &screen->work, descendant);
    screen->rival = outcome.close || (screen->rival && !outcome.decisive);
    if (outcome.won)
        crown(screen);
    return outcome.won;
}

/* Whether an earlier chain has been here, and so has gone on from here too. */
static bool is_seen(tf_screen *screen) {
    const double mark = screen->work.point.objective;
    for (size_t i = 0; i < tf_fewer(screen->seen_count, TF_REMEMBERED); i++)
        if (fabs(screen->seen[i] - mark) <= 3e-6 * mark)
            return true;
    screen->seen[screen->seen_count++ % TF_REMEMBERED] = mark;
    return false;
}

/* Brings a fit that was made for other noise to a robust fit under a growing law. */
static bool adapt_to_law(tf_screen *screen, tf_noise_law law, int rounds) {
    tf_problem *const problem = screen->tester.problem;
    tf_trimmed *const work = &screen->work;
    tf_laws *const laws = &screen->tester.laws;
    const tf_verdict *const guess =
        law == TF_ANY_NOISE ? tf_judge_laws_robustly(laws, work->point.residuals) : NULL;
    const bool has_zeros = screen->best.idle > 0; /* which leave a robust scale nothing to see */
    if (guess && problem->rows > SURE_ROWS && !has_zeros &&
        !(guess->cost < laws->verdicts[0].cost + LAW_SLACK))
        return false;
    const tf_noise noise = guess ? guess->noise : tf_plain_noise(problem, law);
    tf_set_noise(&screen->tester, work, noise);
    tf_criterion criterion = tf_s_criterion(problem, TF_SCALE_LOSS, NAN);
    criterion.tolerance = 0.01;
    for (int round = 0; round < rounds; round++) {
        problem->precision = work->precision;
        work->point.scale = 0;
        tf_score(problem, &criterion, &work->point);
        const tf_criterion efficient =
            tf_m_criterion((tf_loss){TF_BISQUARE, 3.5}, work->point.scale);
        tf_score(problem, &efficient, &work->point);
        tf_descend(problem, &efficient, &work->point, (tf_limits){3, 1e-2, INFINITY, false});
        tf_set_noise(&screen->tester, work, noise);
    }
    return tf_running(problem->job);
}

static void keep_first_rows(tf_screen *screen, tf_chain_start start) {
    tf_problem *const problem = screen->tester.problem;
    tf_trimmed *const work = &screen->work;
    const size_t n = problem->rows;
    problem->precision = work->precision;
    const double *const sizes = tf_sizes(problem, work->point.residuals);
    double cap = INFINITY;
    if (start != TF_FROM_ALL)
        cap = tf_select_squares(sizes, n, tf_majority(problem), problem->work).value;
    if (start == TF_FROM_NEAR) {
        const tf_criterion s = tf_s_criterion(problem, TF_SCALE_LOSS, NAN);
        cap =
            tf_max(cap, tf_square(NEAR * tf_m_scale(&s.equation, sizes, n, 1.4 * sqrt(cap), 0.03)));
    }
    work->count = (size_t)tf_dense()->mark_within(sizes, n, cap, work->kept);
}

static size_t count_changes(const double *a, const double *b, size_t n) {
    size_t changes = 0;
    for (size_t i = 0; i < n; i++)
        changes += a[i] != b[i];
    return changes;
}

void tf_run_chain(tf_screen *screen, const double *params, tf_noise_law law, tf_chain_start start) {
    tf_problem *const problem = screen->tester.problem;
    tf_trimmed *const work = &screen->work, *const best = &screen->best;
    const size_t n = problem->rows;
    tf_copy(work->point.params, params, problem->params);
    if (!tf_evaluate(problem, &work->point))
        return;
    work->noise_is_free = law == TF_ANY_NOISE;
    if (law == TF_CONSTANT || !tf_can_screen(problem))
        tf_set_noise(&screen->tester, work, tf_plain_noise(problem, law));
    else if (!adapt_to_law(screen, law, start == TF_FROM_ALL ? 0 : PILOT_ROUNDS))
        return;
    keep_first_rows(screen, start);
    if (best->count == work->count && best->noise.law == law &&
        count_changes(best->kept, work->kept, n) == 0 &&
        !tf_objects(&screen->tester, best, work, best))
        return;

    bool leading = false;
    for (int link = 0; link < CHAIN_LENGTH && tf_running(problem->job); link++) {
        tf_refit(&screen->tester, work, REFIT);
        const size_t passed = tf_test_rows(&screen->tester, work, INFINITY, screen->passed);
        leading |= challenge(screen, leading);
        /* Among very many rows, a few keep crossing the threshold, and hardly matter. */
        if (is_seen(screen) || passed < tf_majority(problem) ||
            count_changes(screen->passed, work->kept, n) <= n / 500)
            break;
        TF_SWAP(double *, work->kept, screen->passed);
        work->count = passed;
    }
}

void tf_run_appeals(tf_screen *screen) {
    tf_problem *const problem = screen->tester.problem;
    tf_trimmed *const best = &screen->best;
    const size_t p = problem->params, most = problem->model->costly ? 2 : MOST_APPEALS;
    double *const params = TF_NEW(problem->job, double, p);
    for (size_t row = 0, appeals = 0;
         appeals < most && best->count + 2 <= problem->rows && tf_running(problem->job);
         appeals++, row++) {
        const tf_matrix jacobian = tf_find_leverages(&screen->tester, best);
        while (row < problem->rows &&
               (best->kept[row] != 0 || screen->tester.leverage[row] < WEAK_LEVERAGE))
            row++;
        if (row == problem->rows)
            return;
        tf_copy(params, best->point.params, p);
        tf_pull_through(jacobian, screen->tester.root, row, best->point.residuals[row],
                        problem->step, params);
        tf_run_chain(screen, params, tf_law_of_best(screen), TF_FROM_NEAR);
    }
}

void tf_screen_finish(tf_screen *screen) {
    tf_problem *const problem = screen->tester.problem;
    tf_trimmed *const best = &screen->best;
    /* A row that needs more leverage than this to pass has had its chance on the chains. */
    const double most_leverage = tf_is_affine(problem) ? INFINITY : 1;
    if (tf_can_screen(problem)) {
        const size_t passed = tf_test_rows(&screen->tester, best, most_leverage, screen->passed);
        if (passed >= tf_majority(problem)) {
            TF_SWAP(double *, best->kept, screen->passed);
            best->count = passed;
        }
    }

    /* A law that is merely plausible may acquit a row, but it takes more to set the weights. */
    tf_laws *const laws = &screen->tester.laws;
    if (laws->problem) {
        const tf_verdict *const verdict = tf_judge_noise(&screen->tester, best);
        const bool clear = verdict->cost < laws->verdicts[0].cost - LAW_MARGIN &&
                           tf_is_noisy(&screen->tester, best);
        tf_set_noise(&screen->tester, best,
                     clear ? verdict->noise : tf_plain_noise(problem, TF_CONSTANT));
        best->noise_is_free = false;
    }

    for (int i = 0; i < REWEIGHTINGS && best->noise.law != TF_CONSTANT; i++) {
        const double before = best->point.objective;
        tf_refit(&screen->tester, best, (tf_limits){30, 1e-10, INFINITY, false});
        if (fabs(best->point.objective - before) <= 1e-6 * before)
            break;
    }
    tf_refit(&screen->tester, best, (tf_limits){500, 1e-15, INFINITY, false});
}

double tf_screen_sigma(const tf_screen *screen) {
    const double dof = tf_freedom(screen->tester.problem, &screen->best);
    return dof > 0 ? sqrt(screen->best.point.objective / dof) : NAN;
}
