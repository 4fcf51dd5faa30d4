/* vec.h for 64-bit Arm, where NEON is the baseline. vec_x86.h describes the operations. */
#ifndef TF_VEC_NEON_H
#define TF_VEC_NEON_H

#include <arm_neon.h>

#define TF_LANES 2
#define TO_INTEGERS vreinterpretq_u64_f64
#define TO_DOUBLES vreinterpretq_f64_u64
typedef float64x2_t tf_vec;
typedef uint64x2_t tf_mask;

TF_INLINE tf_vec v_set(double a) { return vdupq_n_f64(a); }
TF_INLINE tf_vec v_load(const double *from) { return vld1q_f64(from); }
TF_INLINE void v_store(double *to, tf_vec a) { vst1q_f64(to, a); }
TF_INLINE tf_vec v_add(tf_vec a, tf_vec b) { return vaddq_f64(a, b); }
TF_INLINE tf_vec v_sub(tf_vec a, tf_vec b) { return vsubq_f64(a, b); }
TF_INLINE tf_vec v_mul(tf_vec a, tf_vec b) { return vmulq_f64(a, b); }
TF_INLINE tf_vec v_div(tf_vec a, tf_vec b) { return vdivq_f64(a, b); }
TF_INLINE tf_vec v_sqrt(tf_vec a) { return vsqrtq_f64(a); }
TF_INLINE tf_vec v_fma(tf_vec a, tf_vec b, tf_vec c) { return vfmaq_f64(c, a, b); }
TF_INLINE tf_vec v_fnma(tf_vec a, tf_vec b, tf_vec c) { return vfmsq_f64(c, a, b); }
TF_INLINE tf_mask v_lt(tf_vec a, tf_vec b) { return vcltq_f64(a, b); }
TF_INLINE tf_mask v_le(tf_vec a, tf_vec b) { return vcleq_f64(a, b); }
TF_INLINE tf_mask v_eq(tf_vec a, tf_vec b) { return vceqq_f64(a, b); }
TF_INLINE tf_mask m_and(tf_mask a, tf_mask b) { return vandq_u64(a, b); }
TF_INLINE tf_mask m_or(tf_mask a, tf_mask b) { return vorrq_u64(a, b); }
TF_INLINE tf_vec v_select(tf_mask mask, tf_vec a, tf_vec b) { return vbslq_f64(mask, a, b); }
TF_INLINE tf_vec v_where(tf_mask m, tf_vec a) { return TO_DOUBLES(vandq_u64(m, TO_INTEGERS(a))); }
TF_INLINE tf_vec v_and(tf_vec a, tf_vec b) { return v_where(TO_INTEGERS(a), b); }
TF_INLINE tf_vec v_slide(tf_vec before, tf_vec a) { return vextq_f64(before, a, 1); }
TF_INLINE double v_sum(tf_vec a) { return vaddvq_f64(a); }
#define v_shift_left(a, bits) TO_DOUBLES(vshlq_n_u64(TO_INTEGERS(a), bits))
#define v_shift_right(a, bits) TO_DOUBLES(vshrq_n_u64(TO_INTEGERS(a), bits))

/* NEON's own minimum and maximum treat NaN differently from x86's. */
TF_INLINE tf_vec v_min(tf_vec a, tf_vec b) { return v_select(v_lt(a, b), a, b); }
TF_INLINE tf_vec v_max(tf_vec a, tf_vec b) { return v_select(v_lt(b, a), a, b); }

TF_INLINE tf_vec v_or(tf_vec a, tf_vec b) {
    return TO_DOUBLES(vorrq_u64(TO_INTEGERS(a), TO_INTEGERS(b)));
}
TF_INLINE tf_vec v_xor(tf_vec a, tf_vec b) {
    return TO_DOUBLES(veorq_u64(TO_INTEGERS(a), TO_INTEGERS(b)));
}
TF_INLINE unsigned m_bits(tf_mask mask) {
    return (unsigned)((vgetq_lane_u64(mask, 0) & 1) | (vgetq_lane_u64(mask, 1) & 2));
}
TF_INLINE tf_vec v_load_first(const double *from, size_t count) {
    return count == 2 ? v_load(from) : vsetq_lane_f64(count ? *from : 0.0, v_set(0.0), 0);
}
TF_INLINE void v_store_first(double *to, tf_vec a, size_t count) {
    if (count == 2)
        v_store(to, a);
    else if (count)
        *to = vgetq_lane_f64(a, 0);
}
TF_INLINE size_t v_compress(double *to, tf_mask mask, tf_vec a) {
    const unsigned bits = m_bits(mask);
    to[0] = vgetq_lane_f64(a, 0);
    to[bits & 1] = vgetq_lane_f64(a, 1);
    return (bits & 1) + (bits >> 1);
}

#endif
