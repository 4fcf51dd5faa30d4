/* What every engine does with a sample: fetch it, set the terms of its update, and report it. */
#ifndef TF_SAMPLE_H
#define TF_SAMPLE_H

#include "filters/engine.h"
#include "simd/vec.h"

typedef struct {
    double target[2], output[2];
    bool has_row; /* no input in it is missing */
    bool outlier;
    bool learns;
} tf_sample;

typedef struct {
    double step, ridge;
    double limit; /* the largest squared error that keep = TF_CHOSEN keeps; see tf_monitor_limit */
    double share; /* of the error that is misfit, where the step is automatic */
    bool active, is_steered;
} tf_terms;

TF_INLINE tf_sample fetch(tf_filter *f, const tf_block *block, size_t i, size_t parts) {
    tf_sample s = {.has_row = tf_line_advance(&f->line, i)};
    s.outlier = !s.has_row;
    for (size_t part = 0; part < parts; part++) {
        const double target = block->d[i * parts + part];
        s.target[part] = fabs(target) < TF_SMALLEST ? 0 : target;
        s.outlier |= !tf_is_present(s.target[part]);
    }
    s.learns = !s.outlier && (!block->adapt || block->adapt[i]);
    f->progress.samples += 1;
    return s;
}

TF_INLINE void report(const tf_sample *s, const tf_block *block, size_t i, size_t parts) {
    for (size_t part = 0; part < parts; part++) {
        const double output = s->has_row ? s->output[part] : NAN;
        block->output[i * parts + part] = output;
        block->error[i * parts + part] = s->target[part] - output;
    }
    block->outliers[i] = s->outlier;
}

TF_INLINE double squared_modulus(double real, double imaginary, size_t parts) {
    return parts == 1 ? real * real : real * real + imaginary * imaginary;
}

TF_INLINE double squared_error(const tf_sample *s, size_t parts) {
    return squared_modulus(s->target[0] - s->output[0], s->target[1] - s->output[1], parts);
}

/* Shows a sample to the monitor. Automatic trimming refuses one whose input is a glitch. */
TF_INLINE tf_terms set_terms(tf_filter *f, tf_sample *s, double energy, tf_form z) {
    const tf_filter_options *o = &f->options;
    tf_terms terms = {.step = o->step, .ridge = o->regularization};
    if (!s->learns)
        return terms;
    const double squared_target = squared_modulus(s->target[0], s->target[1], z.parts);
    if (!z.normalized) {
        tf_progress *p = &f->progress;
        p->reach = tf_greater(p->reach, squared_target + f->start_energy * energy);
        p->peak_energy = tf_greater(p->peak_energy, energy);
    }
    if (!z.monitored)
        return terms;

    tf_monitor *m = &f->monitor;
    const tf_activity activity =
        tf_monitor_observe(m, &f->pace, energy, squared_error(s, z.parts), squared_target);
    terms.active = activity == TF_ACTIVE_ROW;
    if (activity == TF_LOUD_ROW && o->keep == TF_CHOSEN)
        s->outlier = true, s->learns = false;

    double misfit = 0;
    if (o->step == TF_CHOSEN) {
        terms.is_steered = energy > 0;
        misfit = m->doubt * (energy * m->precision);
        terms.share = tf_lesser(misfit, 1);
        terms.step = terms.share * f->pace.longest_step;
    }
    if (o->regularization == TF_CHOSEN)
        terms.ridge = f->pace.ridge * m->power;
    terms.limit = tf_monitor_limit(m, misfit);
    return terms;
}

/* Books an update under an automatic step, and says whether it is time to steer. */
TF_INLINE bool book_update(tf_filter *f, const tf_sample *s, const tf_terms *terms, double energy,
                           size_t parts) {
    if (!terms->is_steered)
        return false;
    tf_monitor *m = &f->monitor;
    if (!s->outlier)
        m->doubt *= 1 - terms->share * (f->pace.decay * energy / (energy + terms->ridge));
    for (size_t part = 0; !s->outlier && terms->active && part < parts; part++) {
        const double output = s->output[part], error = s->target[part] - output;
        m->output_sum += output * output;
        m->error_sum += error * error;
        m->cross_sum += error * output;
    }
    m->stretch += terms->active;
    return m->stretch >= f->pace.stretch;
}

#endif
