/* The screen's product on tensor cores, for factors that TF32 holds exactly. */
#include "kernels/portable/tiles_float.cuh"

constexpr int mma_terms = 8;

/* The warp adds a product of 16 by 8 terms by 8. Lane 4g + t gives the terms t and t + 4 of rows g
 * and g + 8 and of column g, and holds those rows' sums in the columns 2t and 2t + 1. Here the two
 * rows are the lines `i` and `i + 1` of the lane's quad. */
PORTABLE void multiply_add(const quad a[2], float early_b, float late_b, int i,
                           float even[quad_lines], float odd[quad_lines])
{
    asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 "
        "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+f"(even[i]), "+f"(odd[i]), "+f"(even[i + 1]), "+f"(odd[i + 1])
        : "r"(float_bits(a[0][i])), "r"(float_bits(a[0][i + 1])), "r"(float_bits(a[1][i])),
          "r"(float_bits(a[1][i + 1])), "r"(float_bits(early_b)), "r"(float_bits(late_b)));
}

/* Product j takes line j of each quad on the right, so that a lane gets the columns 8t + j and
 * 8t + 4 + j. */
PORTABLE void multiply_on_tensor_cores(const struct staged_panel left[warp_left_panels],
                                       const struct staged_panel &right, int g, int t, patch &sums)
{
#pragma unroll
    for (int first = 0; first < staged_terms; first += mma_terms) {
        const int early = first + 2 * t, late = early + 1; /* any order of terms will do */
        const quad b[] = {right.terms[early][g], right.terms[late][g]};
#pragma unroll
        for (int panel = 0; panel < warp_left_panels; panel++) {
            const quad a[] = {left[panel].terms[early][g], left[panel].terms[late][g]};
#pragma unroll
            for (int j = 0; j < quad_lines; j++)
#pragma unroll
                for (int i = 0; i < quad_lines; i += 2)
                    multiply_add(a, b[0][j], b[1][j], i, sums[panel][j],
                                 sums[panel][quad_lines + j]);
        }
    }
}

TILE_KERNEL(store_tiles_coarse, 1, store_float_tile<multiply_on_tensor_cores>)
