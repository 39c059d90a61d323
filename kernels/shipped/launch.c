#include "kernels/shipped/launch.h"

#include <string.h>

static const char device_text[] = {
#include "kernels/shipped/device.h.inc"
};

static const char tile_text[] = {
#include "kernels/shipped/tile.h.inc"
};

static const char plain_text[] = {
#include "kernels/shipped/tile_plain.h.inc"
};

static const char tensor_text[] = {
#include "kernels/shipped/tile_tensor.h.inc"
};

static const char steps_text[] = {
#include "kernels/shipped/attention_steps.h.inc"
};

const struct gpufarm_header shipped_headers[] = {{"kernels/shipped/attention_steps.h", steps_text},
                                                 {"kernels/shipped/device.h", device_text},
                                                 {"kernels/shipped/tile.h", tile_text},
                                                 {"kernels/shipped/tile_plain.h", plain_text},
                                                 {"kernels/shipped/tile_tensor.h", tensor_text},
                                                 {0}};

int shipped_compile(struct gpufarm_call *call, const struct gpufarm_source *source)
{
    if (call->device == GPUFARM_CPU)
        return 0;
    call->state = gpufarm_compile(call, source);
    return call->state ? 0 : -1;
}

int shipped_launch(struct gpufarm_call *call, struct shipped_kernel kernel, index_t blocks,
                   void *args)
{
    if (blocks > INT32_MAX)
        return gpufarm_unsupported(call, "the case needs more blocks than one launch may have");
    if (call->device == GPUFARM_CUDA) {
        struct gpufarm_grid grid = {.blocks = {(unsigned)blocks}, .threads = {THREADS}};
        return gpufarm_launch(call, call->state, kernel.name, grid, &args);
    }
    for (index_t block = 0; block < blocks; block++)
        kernel.on_cpu(args, block);
    return 0;
}

enum element shipped_element(enum gpufarm_dtype dtype)
{
    if (dtype == GPUFARM_F32)
        return ELEMENT_F32;
    return dtype == GPUFARM_F16 ? ELEMENT_F16 : ELEMENT_BF16;
}

bool shipped_is(struct gpufarm_call *call, const char *param, const char *word)
{
    return !strcmp(gpufarm_text(call, param), word);
}
