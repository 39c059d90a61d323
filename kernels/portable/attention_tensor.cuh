/* The products of attention's reference on tensor cores. Errors need no more digits than TF32 has.
 * A 16-bit input is exact in it, and a weight in a float is multiplied in two parts. */
#pragma once

#include "kernels/portable/attention_tiles_gpu.cuh"
#include "kernels/portable/mma.cuh"

struct tensor_multiplier {
    static constexpr int step_terms = 8, left_share = 4, right_share = 2;

    template <typename T, typename Staged>
    static METHOD void load_left(T a[left_share], const Staged &from, int first)
    {
        UNROLLED
        for (int i = 0; i < left_share; i++)
            a[i] = from(patch_line(i % 2), first + lane_in_group() + i / 2 * group_threads);
    }

    template <typename Staged>
    static METHOD void load_right(float b[right_share], const Staged &from, int strip, int first)
    {
        UNROLLED
        for (int i = 0; i < right_share; i++)
            b[i] = from(warp_first_col() + strip * strip_cols + lane_group(),
                        first + lane_in_group() + i * group_threads);
    }

    /* Adds the product of `left` of each a and `right` of each b. */
    template <typename T, typename Left, typename Right>
    static METHOD void add_mapped(float c[], const T a[], Left left, const float b[], Right right)
    {
        const float mapped_a[] = {left(a[0]), left(a[1]), left(a[2]), left(a[3])};
        const float mapped_b[] = {right(b[0]), right(b[1])};
        mma_tf32(c, mapped_a, mapped_b);
    }

    template <typename T> static METHOD void add_doubles(double c[], const T a[], const float b[])
    {
        const double wide_a[] = {a[0], a[1], a[2], a[3]}, wide_b[] = {b[0], b[1]};
        mma_f64(c, wide_a, wide_b);
    }

    template <typename Patch> static METHOD void add(Patch &dots, const dot_staging &staging)
    {
        UNROLLED
        for (int first = 0; first < staging.terms; first += step_terms) {
            float a[left_share], b[right_share];
            load_left(a, staging.left, first);
            UNROLLED
            for (int strip = 0; strip < warp_strips; strip++) {
                const int i = strip * strip_share;
                load_right(b, staging.right, strip, first);
                if constexpr (IS_WIDE)
                    add_doubles(&dots.value[i], a, b);
                else
                    mma_tf32(&dots.value[i], a, b);
                add_mapped(&dots.squares[i], a, input_squared, b, input_squared);
            }
        }
    }

    template <typename Patch>
    static METHOD void add_strip(Patch &sums, int i, const working values[],
                                 const uint32_t errors[], const float x[])
    {
        const auto same = [](float y) { return y; };
        const auto size = [](auto y) { return __builtin_fabsf((float)y); };
        add_mapped(&sums.variance[i], errors, errors_first, x, input_squared);
        add_mapped(&sums.aligned[i], errors, errors_second, x, same);
        if constexpr (IS_WIDE) {
            add_doubles(&sums.value[i], values, x);
            add_mapped(&sums.total[i], values, size, x, size);
            add_mapped(&sums.squares[i], values, squared, x, input_squared);
        } else {
            const auto rest = [](float w) { return w - tf32_part(w); };
            add_mapped(&sums.value[i], values, rest, x, same);
            add_mapped(&sums.value[i], values, tf32_part, x, same);
        }
    }

    template <typename Staging> static METHOD void add(sum_patch &sums, const Staging &staging)
    {
        UNROLLED
        for (int first = 0; first < staging.terms; first += step_terms) {
            working values[left_share];
            uint32_t errors[left_share];
            load_left(values, staging.values, first);
            load_left(errors, staging.errors, first);
            UNROLLED
            for (int strip = 0; strip < warp_strips; strip++) {
                float x[right_share];
                load_right(x, staging.factors, strip, first);
                add_strip(sums, strip * strip_share, values, errors, x);
            }
        }
    }
};
