#include "regression/inference/screen.h"

#include "regression/inference/remote.h"
#include "robust/select.h"

enum { SURE_ROWS = 100 }; /* from here on, a first look can rule out a growing law */
enum { CHAIN_LENGTH = 12, PILOT_ROUNDS = 2, REWEIGHTINGS = 12 };
#define NEAR 2.5 /* M-scales within which a row starts out as kept */

/* Nothing within the resolution is an outlier, so the noise is taken to be at most this many times
 * finer. */
#define RESOLVED 3.5

/* The prices of leaving rows out, in log likelihood. They were set by simulation, so that clean
 * data of 8 to 1,000 rows get a flag in about 3% of fits; see bench/default_fit.py. */
#define SUBSET_SHARE 0.8
#define BASE_EVIDENCE 3.5
#define CLUSTER_PRICE 3.5
enum { CLUSTER_ROWS = 3 };

/* Margins in log likelihood. */
#define LAW_SLACK 4.0  /* the residuals of a fit for constant noise favour constant noise */
#define LAW_MARGIN 1.8 /* constant noise passes it in about 2% of data sets */
#define RIVAL_MARGIN 1.0

#define REFIT ((tf_limits){30, 1e-6, INFINITY})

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

/* Stirling's series: lgamma writes to a global on some platforms. */
static double log_factorial(double n) {
    return n < 2 ? 0 : (n + 0.5) * log(n) - n + 0.918938533204673 + 1 / (12 * n);
}

static double log_choose(double n, double k) {
    return log_factorial(n) - log_factorial(k) - log_factorial(n - k);
}

/* By how much, in log variance, dropping the worst `dropped` of `rows` clean rows could lower the
 * variance by chance. For one given subset the ratio of the squares is a beta variable, whose tail
 * is bounded by Chernoff's inequality. The subsets overlap heavily, so only a share of the log of
 * their number counts. */
static double trimming_allowance(double rows, double dropped, double dof, double width) {
    if (dropped == 0)
        return 0;
    const double subsets = log_choose(rows, dropped);
    const double evidence = BASE_EVIDENCE + log(rows) + SUBSET_SHARE * (subsets - log(rows));
    const double a = dof / 2, b = dropped * width / 2;
    double allowance = evidence / a;
    for (int i = 0; i < 4; i++)
        allowance = (evidence + b * log(1 - a / b * expm1(-allowance))) / a;
    return allowance;
}

/* Sums over the sizes of some rejected residuals. */
typedef struct {
    double count, sum, squares, above;
} cluster;

/* What it takes, in log likelihood, to describe rows that one fault moved by about one amount:
 * which rows they are, their signs, that amount, and their scatter beyond the noise. */
static double cluster_cost(cluster c, double rows, double variance) {
    if (c.count == 0)
        return 0;
    const double scatter =
        (c.squares - c.sum * c.sum / c.count) / tf_max(c.count - 1, 1) / variance;
    return CLUSTER_PRICE + log_choose(rows, c.count) + log(c.count + 1) +
           log_choose(c.count, c.above) + c.count * log(tf_max(scatter, 1)) / 2;
}

/* The price of adding the rows that only `other` keeps to a cluster of those that both reject. */
static double cluster_price(const tf_problem *problem, const tf_trimmed *fit,
                            const tf_trimmed *other, double variance) {
    if (problem->rows - fit->count < CLUSTER_ROWS || problem->values > problem->rows)
        return INFINITY;
    cluster all = {0}, shared = {0};
    for (size_t i = 0; i < problem->rows; i++) {
        if (fit->kept[i] != 0)
            continue;
        const double r = fit->point.residuals[i] * (fit->precision ? fit->precision[i] : 1);
        all = (cluster){all.count + 1, all.sum + fabs(r), all.squares + r * r, all.above + (r > 0)};
        if (other->kept[i] == 0)
            shared = (cluster){shared.count + 1, shared.sum + fabs(r), shared.squares + r * r,
                               shared.above + (r > 0)};
    }
    const double rows = (double)problem->rows;
    const double price = cluster_cost(all, rows, variance) - cluster_cost(shared, rows, variance);
    return price >= 0 ? price : INFINITY;
}

/* The negative log likelihood of a fit on the `rows` that it or its opponent keeps, as if its
 * variance, raised by the allowance for trimming, held on all of them. */
static double cost(const tf_screen *screen, const tf_trimmed *fit, const tf_trimmed *other,
                   double rows) {
    const tf_problem *const problem = screen->tester.problem;
    const double width = (double)problem->data->width, p = (double)problem->params;
    const double dof = tf_max((double)fit->count * width - p, 0.5);
    const double log_sd =
        fit->precision ? -tf_log_sum(fit->precision, fit->kept, other->kept, problem->rows) / rows
                       : 0;
    const double log_variance = tf_max(log(fit->point.objective / dof) + 2 * log_sd,
                                       2 * log(screen->tester.resolution / RESOLVED + 1e-300));
    const double allowance = trimming_allowance(rows, rows - (double)fit->count, dof, width);
    const double half = (rows * width - p) / 2;
    return half * log_variance +
           tf_min(half * allowance,
                  cluster_price(problem, fit, other, fit->point.objective / dof)) +
           (fit->noise_is_free ? fit->surcharge : 0);
}

/* How far another curve lies from the best on the rows that the best keeps, as a chi-square. */
static double distance_from_best(const tf_screen *screen, const double *residuals) {
    const tf_problem *const problem = screen->tester.problem;
    const tf_trimmed *const best = &screen->best;
    double squares = 0;
    for (size_t i = 0; i < problem->values; i++) {
        const size_t row = i < problem->rows ? i : i - problem->rows;
        const double gap = best->kept[row] != 0 ? residuals[i] - best->point.residuals[i] : 0;
        squares += tf_square(best->precision ? gap * best->precision[row] : gap);
    }
    const double least = screen->tester.resolution / RESOLVED *
                         (best->precision ? best->precision[problem->rows / 2] : 1);
    return squares / (tf_square(tf_max(tf_screen_sigma(screen), least)) + 1e-300);
}

static double objection_limit(const tf_problem *problem) {
    return (double)problem->params + 5 * sqrt(2 * (double)problem->params); /* about 0.2% */
}

/* Remote rows can buy a good score for a fit that the other rows object to. They get no vote. */
static bool is_vetoed(tf_screen *screen) {
    tf_problem *const problem = screen->tester.problem;
    const tf_trimmed *const best = &screen->best, *const work = &screen->work;
    if (best->count == problem->rows ||
        distance_from_best(screen, work->point.residuals) < objection_limit(problem))
        return false;
    if (!screen->central && (screen->central = TF_NEW(problem->job, double, problem->stride)))
        tf_mark_central(problem, screen->central);
    size_t remote = 0, central = 0;
    for (size_t i = 0; screen->central && i < problem->rows; i++)
        if (work->kept[i] > best->kept[i])
            ++*(screen->central[i] != 0 ? &central : &remote);
    return remote > 0 && 2 * remote >= central;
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

/* `descendant` says that the best is an earlier fit on the same chain. Returns who won. */
static bool challenge(tf_screen *screen, bool descendant) {
    const tf_problem *const problem = screen->tester.problem;
    const tf_trimmed *const best = &screen->best, *const work = &screen->work;
    if (!(work->point.objective < INFINITY))
        return false;
    if (best->count > 0) {
        double rows = 0;
        for (size_t i = 0; i < problem->rows; i++)
            rows += tf_max(best->kept[i], work->kept[i]);
        const double lead = cost(screen, best, work, rows) - cost(screen, work, best, rows);
        const bool nested = rows == (double)tf_more(best->count, work->count);
        const bool rival =
            fabs(lead) < RIVAL_MARGIN && (!nested || best->count == work->count) &&
            best->noise.law == work->noise.law &&
            distance_from_best(screen, work->point.residuals) > objection_limit(problem);
        const bool wins = lead > 1e-6 && (descendant || !is_vetoed(screen));
        screen->rival = rival || (screen->rival && !(wins && lead > RIVAL_MARGIN));
        if (!wins)
            return false;
    }
    crown(screen);
    return true;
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
    if (guess && problem->rows > SURE_ROWS && !(guess->cost < laws->verdicts[0].cost + LAW_SLACK))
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
        tf_descend(problem, &efficient, &work->point, (tf_limits){3, 1e-2, INFINITY});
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
        distance_from_best(screen, work->point.residuals) < objection_limit(problem))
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
        const tf_verdict *const verdict = tf_judge_laws(laws, &best->point, best->kept);
        const bool clear =
            verdict->cost < laws->verdicts[0].cost - LAW_MARGIN && tf_screen_is_noisy(screen);
        tf_set_noise(&screen->tester, best,
                     clear ? verdict->noise : tf_plain_noise(problem, TF_CONSTANT));
        best->noise_is_free = false;
    }

    for (int i = 0; i < REWEIGHTINGS && best->noise.law != TF_CONSTANT; i++) {
        const double before = best->point.objective;
        tf_refit(&screen->tester, best, (tf_limits){30, 1e-10, INFINITY});
        if (fabs(best->point.objective - before) <= 1e-6 * before)
            break;
    }
    tf_refit(&screen->tester, best, (tf_limits){500, 1e-15, INFINITY});
}

double tf_screen_sigma(const tf_screen *screen) {
    const double dof = tf_freedom(screen->tester.problem, &screen->best);
    return dof > 0 ? sqrt(screen->best.point.objective / dof) : NAN;
}

bool tf_screen_is_noisy(const tf_screen *screen) {
    const tf_problem *const problem = screen->tester.problem;
    bool noisy = false;
    for (size_t i = 0; i < problem->rows && !noisy; i++)
        noisy = screen->best.kept[i] * tf_modulus(problem, screen->best.point.residuals, i) >
                screen->tester.resolution;
    return noisy;
}
