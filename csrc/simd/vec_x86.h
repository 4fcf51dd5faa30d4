/* vec.h for AVX-512, AVX2 and SSE2. */
#ifndef TF_VEC_X86_H
#define TF_VEC_X86_H

#include <immintrin.h>

#if defined(__AVX512F__)
#define TF_LANES 8
#define X86(operation) _mm512_##operation
#define TO_INTEGERS _mm512_castpd_si512
#define TO_DOUBLES _mm512_castsi512_pd
typedef __m512d tf_vec;
typedef __mmask8 tf_mask;
#elif defined(__AVX2__)
#define TF_LANES 4
#define X86(operation) _mm256_##operation
#define TO_INTEGERS _mm256_castpd_si256
#define TO_DOUBLES _mm256_castsi256_pd
typedef __m256d tf_vec, tf_mask;
#else
#define TF_LANES 2
#define X86(operation) _mm_##operation
#define TO_INTEGERS _mm_castpd_si128
#define TO_DOUBLES _mm_castsi128_pd
typedef __m128d tf_vec, tf_mask;
#endif

TF_INLINE tf_vec v_set(double a) { return X86(set1_pd)(a); }
TF_INLINE tf_vec v_load(const double *from) { return X86(loadu_pd)(from); }
TF_INLINE void v_store(double *to, tf_vec a) { X86(storeu_pd)(to, a); }
TF_INLINE tf_vec v_add(tf_vec a, tf_vec b) { return X86(add_pd)(a, b); }
TF_INLINE tf_vec v_sub(tf_vec a, tf_vec b) { return X86(sub_pd)(a, b); }
TF_INLINE tf_vec v_mul(tf_vec a, tf_vec b) { return X86(mul_pd)(a, b); }
TF_INLINE tf_vec v_div(tf_vec a, tf_vec b) { return X86(div_pd)(a, b); }
TF_INLINE tf_vec v_sqrt(tf_vec a) { return X86(sqrt_pd)(a); }
TF_INLINE tf_vec v_min(tf_vec a, tf_vec b) { return X86(min_pd)(a, b); }
TF_INLINE tf_vec v_max(tf_vec a, tf_vec b) { return X86(max_pd)(a, b); }
TF_INLINE tf_vec v_and(tf_vec a, tf_vec b) { return X86(and_pd)(a, b); }
TF_INLINE tf_vec v_or(tf_vec a, tf_vec b) { return X86(or_pd)(a, b); }
TF_INLINE tf_vec v_xor(tf_vec a, tf_vec b) { return X86(xor_pd)(a, b); }
#define v_shift_left(a, bits) TO_DOUBLES(X86(slli_epi64)(TO_INTEGERS(a), bits))
#define v_shift_right(a, bits) TO_DOUBLES(X86(srli_epi64)(TO_INTEGERS(a), bits))

/* v_fma is a b + c and v_fnma is c - a b. v_select gives a where the mask holds, else b.
 * v_load_first reads `count` <= TF_LANES values and fills up with zeros. */
#if TF_LANES > 2
TF_INLINE tf_vec v_fma(tf_vec a, tf_vec b, tf_vec c) { return X86(fmadd_pd)(a, b, c); }
TF_INLINE tf_vec v_fnma(tf_vec a, tf_vec b, tf_vec c) { return X86(fnmadd_pd)(a, b, c); }
#else
TF_INLINE tf_vec v_fma(tf_vec a, tf_vec b, tf_vec c) { return v_add(v_mul(a, b), c); }
TF_INLINE tf_vec v_fnma(tf_vec a, tf_vec b, tf_vec c) { return v_sub(c, v_mul(a, b)); }
#endif

#if TF_LANES == 8
TF_INLINE tf_mask v_lt(tf_vec a, tf_vec b) { return _mm512_cmp_pd_mask(a, b, _CMP_LT_OQ); }
TF_INLINE tf_mask v_le(tf_vec a, tf_vec b) { return _mm512_cmp_pd_mask(a, b, _CMP_LE_OQ); }
TF_INLINE tf_mask v_eq(tf_vec a, tf_vec b) { return _mm512_cmp_pd_mask(a, b, _CMP_EQ_OQ); }
TF_INLINE tf_mask m_and(tf_mask a, tf_mask b) { return _kand_mask8(a, b); }
TF_INLINE tf_mask m_or(tf_mask a, tf_mask b) { return _kor_mask8(a, b); }
TF_INLINE unsigned m_bits(tf_mask mask) { return mask; }
TF_INLINE tf_vec v_select(tf_mask m, tf_vec a, tf_vec b) { return _mm512_mask_blend_pd(m, b, a); }
TF_INLINE tf_vec v_where(tf_mask mask, tf_vec a) { return _mm512_maskz_mov_pd(mask, a); }
TF_INLINE double v_sum(tf_vec a) { return _mm512_reduce_add_pd(a); }
TF_INLINE tf_vec v_load_first(const double *from, size_t count) {
    return _mm512_maskz_loadu_pd((tf_mask)((1u << count) - 1), from);
}
TF_INLINE void v_store_first(double *to, tf_vec a, size_t count) {
    _mm512_mask_storeu_pd(to, (tf_mask)((1u << count) - 1), a);
}
#else
TF_INLINE tf_mask m_and(tf_mask a, tf_mask b) { return v_and(a, b); }
TF_INLINE tf_mask m_or(tf_mask a, tf_mask b) { return v_or(a, b); }
TF_INLINE unsigned m_bits(tf_mask mask) { return (unsigned)X86(movemask_pd)(mask); }
TF_INLINE tf_vec v_where(tf_mask mask, tf_vec a) { return v_and(mask, a); }
TF_INLINE double sum_pair(__m128d a) { return _mm_cvtsd_f64(_mm_add_sd(a, _mm_unpackhi_pd(a, a))); }
#endif

#if TF_LANES == 4
TF_INLINE tf_mask v_lt(tf_vec a, tf_vec b) { return _mm256_cmp_pd(a, b, _CMP_LT_OQ); }
TF_INLINE tf_mask v_le(tf_vec a, tf_vec b) { return _mm256_cmp_pd(a, b, _CMP_LE_OQ); }
TF_INLINE tf_mask v_eq(tf_vec a, tf_vec b) { return _mm256_cmp_pd(a, b, _CMP_EQ_OQ); }
TF_INLINE tf_vec v_select(tf_mask m, tf_vec a, tf_vec b) { return _mm256_blendv_pd(b, a, m); }
TF_INLINE double v_sum(tf_vec a) {
    return sum_pair(_mm_add_pd(_mm256_castpd256_pd128(a), _mm256_extractf128_pd(a, 1)));
}
TF_INLINE __m256i first_lanes(size_t count) {
    return _mm256_cmpgt_epi64(_mm256_set1_epi64x((long long)count), _mm256_set_epi64x(3, 2, 1, 0));
}
TF_INLINE tf_vec v_load_first(const double *from, size_t count) {
    return _mm256_maskload_pd(from, first_lanes(count));
}
TF_INLINE void v_store_first(double *to, tf_vec a, size_t count) {
    _mm256_maskstore_pd(to, first_lanes(count), a);
}
#elif TF_LANES == 2
TF_INLINE tf_mask v_lt(tf_vec a, tf_vec b) { return _mm_cmplt_pd(a, b); }
TF_INLINE tf_mask v_le(tf_vec a, tf_vec b) { return _mm_cmple_pd(a, b); }
TF_INLINE tf_mask v_eq(tf_vec a, tf_vec b) { return _mm_cmpeq_pd(a, b); }
TF_INLINE tf_vec v_select(tf_mask m, tf_vec a, tf_vec b) {
    return v_or(v_and(m, a), _mm_andnot_pd(m, b));
}
TF_INLINE double v_sum(tf_vec a) { return sum_pair(a); }
TF_INLINE tf_vec v_load_first(const double *from, size_t count) {
    return count == 2 ? v_load(from) : count ? _mm_load_sd(from) : v_set(0.0);
}
TF_INLINE void v_store_first(double *to, tf_vec a, size_t count) {
    if (count == 2)
        v_store(to, a);
    else if (count)
        _mm_store_sd(to, a);
}
#endif

/* The last lane of `before`, then all but the last of `a`. */
TF_INLINE tf_vec v_slide(tf_vec before, tf_vec a) {
#if TF_LANES == 8
    return TO_DOUBLES(_mm512_alignr_epi64(TO_INTEGERS(a), TO_INTEGERS(before), 7));
#elif TF_LANES == 4
    return _mm256_shuffle_pd(_mm256_permute2f128_pd(before, a, 0x21), a, 5);
#else
    return _mm_shuffle_pd(before, a, 1);
#endif
}

/* Writes the masked lanes one after another, and counts them. It may overwrite a whole vector. */
TF_INLINE size_t v_compress(double *to, tf_mask mask, tf_vec a) {
#if TF_LANES == 8
    v_store(to, _mm512_maskz_compress_pd(mask, a));
    return (size_t)_mm_popcnt_u32(mask);
#elif TF_LANES == 4
    /* For each mask, the 32-bit words to fetch, one in each nibble. */
    static const int32_t order[16] = {0,      0x10,     0x32,     0x3210,    0x54,   0x5410,
                                      0x5432, 0x543210, 0x76,     0x7610,    0x7632, 0x763210,
                                      0x7654, 0x765410, 0x765432, 0x76543210};
    const unsigned bits = m_bits(mask);
    const __m256i words = _mm256_srlv_epi32(_mm256_set1_epi32(order[bits]),
                                            _mm256_set_epi32(28, 24, 20, 16, 12, 8, 4, 0));
    v_store(to, TO_DOUBLES(_mm256_permutevar8x32_epi32(TO_INTEGERS(a), words)));
    return (size_t)_mm_popcnt_u32(bits);
#else
    const unsigned bits = m_bits(mask);
    _mm_storel_pd(to, a);
    _mm_storeh_pd(to + (bits & 1), a);
    return (bits & 1) + (bits >> 1);
#endif
}

#endif
