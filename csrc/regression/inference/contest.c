#include "regression/inference/contest.h"

#include "regression/inference/pattern.h"
#include "regression/inference/remote.h"
#include "regression/inference/trimming_price.h"

/* In log likelihood. A model that has run to a limit, such as a sigmoid that has become a step, can
 * absorb outliers, and is seldom what its user meant. */
#define CLOSE 1.0
#define DEGENERACY 5.0

#define RESOLVED                                                                                   \
    3.5 /* nothing within the resolution is an outlier, so it is at most this many sd */
#define REMOTE_LEVERAGE 1.5 /* a row with just one other in its group has leverage 1 */
#define FOLLOWED 0.05 /* the share of the disputed squares that is left; a bent line leaves 0.1 */
#define SMOOTH                                                                                     \
    1.5 /* the longest step between neighbours, in sd; a shifted block makes one of 2              \
         */

/* Over the rows that either fit keeps, and that are not idle. */
static double mean_log_precision(const tf_tester *tester, const tf_trimmed *fit,
                                 const tf_trimmed *other) {
    const tf_problem *const problem = tester->problem;
    const tf_trimmed *const idler = fit->idle > other->idle ? fit : other;
    double *const counted = problem->work, rows = 0;
    for (size_t i = 0; i < problem->rows; i++) {
        const bool idle = idler->idle > 0 &&
                          tf_is_idle(&tester->resolution, problem->y[i], idler->point.residuals[i]);
        rows += counted[i] = idle ? 0 : tf_max(fit->kept[i], other->kept[i]);
    }
    return tf_log_sum(fit->precision, counted, problem->rows) / rows;
}

/* The negative log likelihood of a fit on the `rows` that it or the other keeps. */
static double cost(const tf_tester *tester, const tf_trimmed *fit, const tf_trimmed *other,
                   double rows) {
    const tf_problem *const problem = tester->problem;
    const double width = (double)problem->data->width, p = (double)problem->params;
    const double variance =
        fit->point.objective / tf_max((double)(fit->count - fit->idle) * width - p, 0.5);
    const double log_precision = fit->precision ? mean_log_precision(tester, fit, other) : 0;
    const double log_sd = tf_max(log(variance) / 2 - log_precision,
                                 log(tester->resolution.rounding / RESOLVED + 1e-300));
    if (fit->hollow && !other->hollow)
        return INFINITY;
    return ((rows - (double)tf_more(fit->idle, other->idle)) * width - p) * log_sd +
           tf_trimming_price(problem, fit, other, rows) +
           (fit->noise_is_free ? fit->surcharge : 0) + (fit->degenerate ? DEGENERACY : 0);
}

bool tf_objects(const tf_tester *tester, const tf_trimmed *fit, const tf_trimmed *other,
                const tf_trimmed *judge) {
    const tf_problem *const problem = tester->problem;
    const double sigma = sqrt(judge->point.objective / tf_freedom(problem, judge)),
                 p = (double)problem->params;
    double squares = 0;
    for (size_t i = 0; i < problem->values; i++) {
        const size_t row = i < problem->rows ? i : i - problem->rows;
        const double sd = judge->precision ? sigma / judge->precision[row] : sigma;
        const double gap =
            fit->kept[row] != 0 ? other->point.residuals[i] - fit->point.residuals[i] : 0;
        squares += tf_square(gap / tf_max(sd, tester->resolution.rounding / RESOLVED + 1e-300));
    }
    return squares > p + 5 * sqrt(2 * p); /* a chi-square exceeds this about 0.2% of the time */
}

/* Remote rows can buy a good score for a fit that the other rows object to. They get no vote. */
static bool is_bought(tf_tester *tester, tf_trimmed *holder, const tf_trimmed *challenger) {
    tf_problem *const problem = tester->problem;
    if (holder->count == problem->rows || !tf_objects(tester, holder, challenger, holder))
        return false;
    if (!tester->central && (tester->central = TF_NEW(problem->job, double, problem->stride)))
        tf_mark_central(problem, tester->central);
    /* In a linear model, leverage also shows a row that is remote in no single predictor. */
    const bool multiple = tf_is_affine(problem) && problem->data->x.columns > 1;
    const double p = (double)problem->params, typical = p / (tf_freedom(problem, holder) + 1);
    const double most_leverage = tf_max(REMOTE_LEVERAGE, typical * (1 + 4 * sqrt(2 / p)));
    if (multiple)
        tf_find_leverages(tester, holder);

    size_t taken = 0, remote = 0, outside = 0;
    for (size_t i = 0; tester->central && i < problem->rows; i++)
        if (challenger->kept[i] > holder->kept[i]) {
            taken++;
            remote += tester->central[i] == 0;
            outside += multiple && tester->leverage[i] > most_leverage;
        }
    if (taken >= TF_CLUSTER_ROWS && outside == taken)
        return true;
    /* The objection may come only from a noise law that is too flat. */
    return remote > 0 && 3 * remote >= taken &&
           (challenger->noise.law <= holder->noise.law ||
            tf_objects(tester, holder, challenger, challenger));
}

/* A model that is only roughly right fits a stretch of precise data far better than the whole, and
 * that is no evidence against the rest. The signs: the whole follows the disputed rows smoothly,
 * and either very closely, or with not much more noise than a stretch that itself shows a pattern.
 * A whole that has already won gets the benefit of the doubt. */
static bool is_mere_misfit(const tf_tester *tester, const tf_trimmed *part, const tf_trimmed *whole,
                           bool whole_holds) {
    const tf_problem *const problem = tester->problem;
    if (!problem->ordered || problem->values > problem->rows || part->count >= whole->count)
        return false;
    const double *const r = whole->point.residuals;
    const double step = SMOOTH * sqrt(whole->point.objective / tf_freedom(problem, whole));
    double left = 0, missed = 0;
    for (size_t i = 0, last = SIZE_MAX; i < problem->rows; i++) {
        if (whole->kept[i] == 0)
            continue;
        const double precision = whole->precision ? whole->precision[i] : 1;
        if (last != SIZE_MAX && part->kept[i] * part->kept[last] == 0 &&
            fabs(r[i] - r[last]) * precision > step * (double)(i - last))
            return false;
        left += part->kept[i] == 0 ? tf_square(r[i]) : 0;
        missed += part->kept[i] == 0 ? tf_square(part->point.residuals[i]) : 0;
        last = i;
    }
    const bool alike =
        whole->point.objective < 16 * part->point.objective && whole->noise.law == part->noise.law;
    const bool followed =
        left < FOLLOWED * missed || ((alike || (whole_holds && left < missed / 2)) &&
                                     tf_lacks_fit(problem, part->point.residuals, part->kept));
    return followed && tf_lacks_fit(problem, r, whole->kept) && tf_is_noisy(tester, part);
}

/* If a fit is exact to nine digits of its own signal, that is the resolution; else 0. Far down the
 * tail of a computed peak, other fits would seem more exact still. The signal is the third largest
 * of the kept y, since a model may well pass through two wild ones. */
static double exactness(const tf_problem *problem, const tf_trimmed *fit) {
    double top[3] = {0}, bottom = INFINITY, worst = 0;
    for (size_t i = 0; i < problem->rows; i++) {
        double size = fit->kept[i] * tf_modulus(problem, problem->y, i);
        bottom = tf_min(fit->kept[i] != 0 ? size : INFINITY, bottom);
        worst = tf_max(fit->kept[i] * tf_modulus(problem, fit->point.residuals, i), worst);
        for (int k = 0; k < 3 && size > top[2]; k++)
            if (size > top[k])
                TF_SWAP(double, size, top[k]);
    }
    return worst <= 1e-9 * (top[2] - bottom) ? 1e-9 * (top[2] - bottom) : 0;
}

tf_ruling tf_contest(tf_tester *tester, tf_trimmed *holder, const tf_trimmed *challenger,
                     bool trusted) {
    const tf_problem *const problem = tester->problem;
    const double exact = holder->count < challenger->count && !challenger->noise_is_free
                             ? exactness(problem, challenger)
                             : 0;
    if (exact > tester->resolution.rounding &&
        (holder->count == 0 || !is_bought(tester, holder, challenger)))
        tester->resolution.rounding = exact;
    if (holder->count == 0)
        return (tf_ruling){true, true, false};

    double rows = 0;
    for (size_t i = 0; i < problem->rows; i++)
        rows += tf_max(holder->kept[i], challenger->kept[i]);
    double lead = cost(tester, holder, challenger, rows) - cost(tester, challenger, holder, rows);
    const bool misfit = lead > 0 ? is_mere_misfit(tester, challenger, holder, true)
                                 : is_mere_misfit(tester, holder, challenger, false);
    lead = misfit ? -lead : lead;

    if (lead < -CLOSE || ((!trusted || misfit) && is_bought(tester, holder, challenger)))
        return (tf_ruling){false, false, false};
    const bool won = lead > 1e-6;
    const bool nested = holder->count != challenger->count &&
                        rows == (double)tf_more(holder->count, challenger->count);
    const bool close = fabs(lead) < CLOSE && !nested &&
                       holder->noise.law == challenger->noise.law &&
                       tf_objects(tester, holder, challenger, holder);
    return (tf_ruling){won, won && !close && lead > CLOSE, close};
}
