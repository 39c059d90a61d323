#include "kernels/portable/tiles_gpu.cuh"

TILE_KERNEL(store_tiles_double, 2, store_tile)
