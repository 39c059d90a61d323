#include "kernels/portable/tiles_float.cuh"

PORTABLE void multiply_plainly(const struct staged_panel left[warp_left_panels],
                               const struct staged_panel &right, int g, int t, patch &sums)
{
#pragma unroll
    for (int term = 0; term < staged_terms; term++) {
        const quad b[] = {right.terms[term][2 * t], right.terms[term][2 * t + 1]};
#pragma unroll
        for (int panel = 0; panel < warp_left_panels; panel++) {
            const quad a = left[panel].terms[term][g];
#pragma unroll
            for (int j = 0; j < patch_cols; j++)
#pragma unroll
                for (int i = 0; i < quad_lines; i++)
                    sums[panel][j][i] =
                        __builtin_fmaf(a[i], b[j / quad_lines][j % quad_lines], sums[panel][j][i]);
        }
    }
}

TILE_KERNEL(store_tiles_float, 1, store_float_tile<multiply_plainly>)
TILE_KERNEL(store_tiles_coarse, 1, store_float_tile<multiply_plainly>)
