/* The choice of instruction set.
 *
 * A file named *_simd.c is compiled once per instruction set, with TF_ISA set to its name, and
 * exports one table of functions:
 *
 *     header:   TF_DECLARE_KERNELS(my_table, my_kernels)
 *     *_simd.c: const my_table TF_PER_ISA(my_kernels) = {...};
 *     caller:   my_kernels()->function(...)
 */
#ifndef TF_DISPATCH_H
#define TF_DISPATCH_H

#if defined(__x86_64__) || defined(_M_X64)
#define TF_X86 1
#endif

typedef enum { TF_BASELINE, TF_AVX2, TF_AVX512 } tf_isa;

/* The core's only global state. It is TF_BASELINE until tf_choose_isa runs. */
extern tf_isa tf_active_isa;

/* The widest set that both the processor and the operating system support. */
tf_isa tf_best_isa(void);

/* Activates the best set, or the one that TRIMFIT_ISA names if that is narrower.
 * Call it once, before any other function. */
void tf_choose_isa(void);

const char *tf_isa_name(tf_isa isa);

#define TF_JOIN_(a, b) a##_##b
#define TF_JOIN(a, b) TF_JOIN_(a, b)
#define TF_PER_ISA(name) TF_JOIN(name, TF_ISA)

#ifdef TF_X86
#define TF_DECLARE_KERNELS(type, name)                                                             \
    extern const type name##_baseline, name##_avx2, name##_avx512;                                 \
    static inline const type *name(void) {                                                         \
        return tf_active_isa == TF_AVX512 ? &name##_avx512                                         \
               : tf_active_isa == TF_AVX2 ? &name##_avx2                                           \
                                          : &name##_baseline;                                      \
    }
#else
#define TF_DECLARE_KERNELS(type, name)                                                             \
    extern const type name##_baseline;                                                             \
    static inline const type *name(void) { return &name##_baseline; }
#endif

/* The lanes of the widest vector. Arrays padded to a multiple of it need no tail loop. */
#define TF_MAX_LANES 8
#define TF_PADDED(n) (((n) + TF_MAX_LANES - 1) / TF_MAX_LANES * TF_MAX_LANES)

#endif
