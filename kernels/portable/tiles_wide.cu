#include "kernels/portable/tiles_gpu.cuh"

TILE_KERNEL(check_tiles_wide, 2, check_tiles<true>)
