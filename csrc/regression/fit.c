#include "regression/fit.h"

#include "regression/inference/report.h"

static bool is_valid(const tf_source *source, const tf_data *data, const tf_options *options) {
    bool valid = source->params >= 1 && source->params <= TF_MAX_PARAMS &&
                 (data->width == 1 || data->width == 2) && options->method.estimator < TF_M &&
                 options->noise <= TF_ANY_NOISE;
    for (size_t j = 0; valid && j < source->params; j++) {
        const double low = data->lower ? data->lower[j] : -INFINITY;
        const double high = data->upper ? data->upper[j] : INFINITY;
        valid = low < high && (!options->effort.evolve || isfinite(high - low));
    }
    return valid;
}

static void fit(tf_screen *screen, tf_options options, const tf_result *result) {
    if (options.method.estimator == TF_AUTO && !tf_can_screen(screen->tester.problem))
        options.method.estimator = TF_LS;
    const tf_estimate estimate = options.method.estimator == TF_AUTO
                                     ? tf_estimate_automatically(screen, &options)
                                     : tf_estimate_by_name(screen, &options);
    const bool untrimmed = options.method.estimator == TF_LS && !options.method.mm;
    if (tf_running(screen->tester.problem->job))
        tf_report(screen, &estimate, untrimmed ? screen->passed : screen->best.kept, result);
}

tf_status tf_fit(const tf_source *source, const tf_data *data, const tf_options *options,
                 const tf_stop *stop, const tf_result *result) {
    if (!is_valid(source, data, options))
        return TF_INVALID;
    tf_job job = tf_job_begin(options->seed, stop);
    tf_problem problem;
    tf_screen screen;
    size_t calls = 0;
    if (tf_problem_init(&problem, &job, source, data, &calls) && tf_screen_init(&screen, &problem))
        fit(&screen, *options, result);
    return tf_job_end(&job);
}
