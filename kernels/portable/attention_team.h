/* The threads that share one query's row: a warp or a block on the GPU, and one on the CPU. A
 * place's row is its member's number, and every member makes the same calls. */
#pragma once

#include "kernels/portable/team.h"

PORTABLE int row_team_size(int members)
{
    return (int)int_min(members, TEAM_SIZE);
}

enum joining { JOIN_SUM, JOIN_MAX };

PORTABLE double join(enum joining joining, double a, double b)
{
    if (joining == JOIN_SUM)
        return a + b;
    return a > b ? a : b;
}

/* Gives every member the sum, or the greatest, of all their shares. */
PORTABLE double row_team_join(int members, enum joining joining, double share)
{
#ifdef __CUDA__
    constexpr int warps = TEAM_SIZE / warp_threads;
    GPU_SHARED double of_warps[warps];
    for (int distance = warp_threads / 2; distance > 0; distance /= 2) {
        uint64_t bits = real_bits(share);
        uint32_t low = __nvvm_shfl_sync_bfly_i32(whole_warp, (int)bits, distance, warp_threads - 1);
        uint32_t high =
            __nvvm_shfl_sync_bfly_i32(whole_warp, (int)(bits >> 32), distance, warp_threads - 1);
        share = join(joining, share, real_from_bits((uint64_t)high << 32 | low));
    }
    if (members == warp_threads)
        return share;
    team_wait();
    if (thread_index() % warp_threads == 0)
        of_warps[thread_index() / warp_threads] = share;
    team_wait();
    share = of_warps[0];
    for (int warp = 1; warp < warps; warp++)
        share = join(joining, share, of_warps[warp]);
#endif
    (void)members;
    (void)joining;
    return share;
}
