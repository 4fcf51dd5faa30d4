/* Elementary functions of a vector, within a few units in the last place.
 * The polynomials are Chebyshev fits on the reduced ranges (mpmath.chebyfit). */
#ifndef TF_VECMATH_H
#define TF_VECMATH_H

#include "simd/vec.h"

/* Adding this rounds to a whole number, which then stands in the lowest bits. */
#define TF_ROUNDER 0x1.8p52
/* ln 2 in two parts; the first times an exponent is exact. */
#define TF_LN2_HIGH 0x1.62e42fee00000p-1
#define TF_LN2_LOW 0x1.a39ef35793c76p-33

TF_INLINE tf_vec v_round(tf_vec a) { return v_sub(v_add(a, v_set(TF_ROUNDER)), v_set(TF_ROUNDER)); }

/* c[0] + c[1] x + ..., for an even count, as two interleaved chains. */
TF_INLINE tf_vec v_polynomial(tf_vec x, const double *c, int count) {
    const tf_vec square = v_mul(x, x);
    tf_vec even = v_set(c[count - 2]), odd = v_set(c[count - 1]);
    for (int i = count - 4; i >= 0; i -= 2) {
        even = v_fma(even, square, v_set(c[i]));
        odd = v_fma(odd, square, v_set(c[i + 1]));
    }
    return v_fma(odd, x, even);
}

/* 2^k for whole k in [-1022, 1023]. */
TF_INLINE tf_vec v_power_of_two(tf_vec k) {
    return v_shift_left(v_add(k, v_set(TF_ROUNDER + 1023)), 52);
}

/* a 2^k for whole k, overflowing as it should. */
TF_INLINE tf_vec v_ldexp(tf_vec a, tf_vec k) {
#if TF_LANES == 8
    return _mm512_scalef_pd(a, k);
#else
    const tf_vec first = v_min(v_set(1000), k);
    return v_mul(v_mul(a, v_power_of_two(first)), v_power_of_two(v_sub(k, first)));
#endif
}

/* exp(x) is 0 below this: subnormal results would cost a hundred cycles each. */
#define TF_EXP_UNDERFLOW (-708.0)

/* Splits exp(x) into 2^k (1 + result). */
TF_INLINE tf_vec exp_fraction(tf_vec x, tf_vec *k) {
    static const double c[] = {0.5000000000000001,     0.16666666666666669,
                               0.041666666666623824,   0.008333333333330039,
                               0.0013888888917367081,  0.00019841269863171557,
                               2.4801521057868204e-05, 2.7557268276905696e-06,
                               2.7620201591031547e-07, 2.5100472505694996e-08};
    x = v_min(v_set(710), v_max(v_set(TF_EXP_UNDERFLOW), x));
    *k = v_sub(v_fma(x, v_set(1.4426950408889634), v_set(TF_ROUNDER)), v_set(TF_ROUNDER));
    const tf_vec r = v_fnma(*k, v_set(TF_LN2_LOW), v_fnma(*k, v_set(TF_LN2_HIGH), x));
    return v_fma(v_mul(r, r), v_polynomial(r, c, 10), r);
}

TF_INLINE tf_vec v_exp(tf_vec x) {
    tf_vec k;
    const tf_vec fraction = exp_fraction(x, &k);
    const tf_vec value = v_ldexp(v_add(fraction, v_set(1)), k);
    return v_select(v_lt(x, v_set(TF_EXP_UNDERFLOW)), v_zero(), value);
}

TF_INLINE tf_vec v_expm1(tf_vec x) {
    tf_vec k;
    const tf_vec fraction = exp_fraction(x, &k);
    const tf_vec rest = v_sub(v_set(1), v_power_of_two(v_max(v_set(-60), v_neg(k))));
    return v_ldexp(v_add(fraction, rest), k);
}

TF_INLINE tf_vec v_log(tf_vec x) {
    /* (2 atanh(s) / s - 2) / s^2, in s^2 */
    static const double c[] = {
        0.666666666666667,   0.3999999999989819,  0.28571428626570206, 0.2222221103781659,
        0.18182896183483085, 0.15331487235865734, 0.14619343453512615, 0};
    const tf_mask subnormal = v_lt(x, v_set(0x1p-1022));
    const tf_vec normal = v_mul(x, v_select(subnormal, v_set(0x1p54), v_set(1)));

    /* x = m 2^e with m in [sqrt(1/2), sqrt(2)] */
    tf_vec e = v_sub(v_or(v_shift_right(normal, 52), v_set(0x1p52)), v_set(0x1p52 + 1023));
    tf_vec m = v_or(v_xor(normal, v_and(normal, v_set(-INFINITY))), v_set(1));
    const tf_mask high = v_lt(v_set(1.4142135623730951), m);
    m = v_select(high, v_mul(m, v_set(0.5)), m);
    e = v_sub(v_add(e, v_where(high, v_set(1))), v_where(subnormal, v_set(54)));

    const tf_vec f = v_sub(m, v_set(1)), s = v_div(f, v_add(m, v_set(1))), z = v_mul(s, s);
    const tf_vec log_m = v_fnma(s, v_fnma(z, v_polynomial(z, c, 8), f), f);
    const tf_vec value = v_fma(e, v_set(TF_LN2_HIGH), v_fma(e, v_set(TF_LN2_LOW), log_m));

    const tf_vec special =
        v_select(v_eq(x, v_zero()), v_set(-INFINITY), v_select(v_lt(x, v_zero()), v_set(NAN), x));
    return v_select(m_and(v_lt(v_zero(), x), v_lt(x, v_set(INFINITY))), value, special);
}

/* The largest |x| for which v_sine reduces its argument exactly. */
#define TF_SINE_RANGE 1e8

/* sin(x + shift pi), for a shift of 0 (sine) or 1/2 (cosine). */
TF_INLINE tf_vec v_sine(tf_vec x, double shift) {
    static const double pi[] = {0x1.921fb5p+1, 0x1.110b46p-25, 0x1.1a6263p-53,
                                0x1.8a2e03707344ap-80};
    static const double c[] = {-0.16666666666666666,    0.008333333333333316,
                               -0.00019841269841254885, 2.7557319219139183e-06,
                               -2.505210761393476e-08,  1.6058977114074673e-10,
                               -7.643963965925357e-13,  2.731365867494017e-15};
    const tf_vec turns = v_fma(x, v_set(0.3183098861837907), v_set(shift));
    const tf_vec parity = v_shift_left(v_add(turns, v_set(TF_ROUNDER)), 63);
    const tf_vec k = v_sub(v_round(turns), v_set(shift));
    for (int i = 0; i < 4; i++)
        x = v_fnma(k, v_set(pi[i]), x);
    const tf_vec z = v_mul(x, x);
    return v_xor(v_fma(v_mul(x, z), v_polynomial(z, c, 8), x), parity);
}

#endif
