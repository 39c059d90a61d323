#include "kernels/shipped/attention.h"

#include "kernels/shipped/launch.h"

static const char text[] = {
#include "kernels/shipped/attention.h.inc"
};

const struct gpufarm_source shipped_attention_sources[] = {
    [ELEMENT_F32] = {text, "-DONLY_TYPE=ELEMENT_F32", shipped_headers},
    [ELEMENT_F16] = {text, "-DONLY_TYPE=ELEMENT_F16", shipped_headers},
    [ELEMENT_BF16] = {text, "-DONLY_TYPE=ELEMENT_BF16", shipped_headers},
};

static int prepare(struct gpufarm_call *call)
{
    struct gpufarm_tensor q = gpufarm_operand(call, "q");
    call->workspace_bytes = 2 * sizeof(float) * (size_t)(q.batch * q.rows);
    return shipped_compile(call, &shipped_attention_sources[shipped_element(q.dtype)]);
}

static struct attention_args read_args(struct gpufarm_call *call)
{
    struct gpufarm_tensor q = gpufarm_operand(call, "q"), k = gpufarm_operand(call, "k");
    float *statistics = call->workspace;
    return (struct attention_args){
        .type = shipped_element(q.dtype),
        .q = q.data,
        .k = k.data,
        .v = gpufarm_operand(call, "v").data,
        .d_o = gpufarm_operand(call, "do").data,
        .bias = gpufarm_operand(call, "bias").data,
        .blocks = gpufarm_operand(call, "blocks").data,
        .o = gpufarm_operand(call, "o").data,
        .dq = gpufarm_operand(call, "dq").data,
        .dk = gpufarm_operand(call, "dk").data,
        .dv = gpufarm_operand(call, "dv").data,
        .log_sum = statistics,
        .mean_dp = statistics ? statistics + q.batch * q.rows : NULL,
        .matrices = q.batch,
        .queries = (int)q.rows,
        .keys = (int)k.rows,
        .width = (int)q.cols,
        .heads = (int)gpufarm_int(call, "heads"),
        .causal = shipped_is(call, "mask", "causal"),
        .window = shipped_is(call, "mask", "window") ? (int)gpufarm_int(call, "window") : 0,
        .block = shipped_is(call, "mask", "sparse") ? (int)gpufarm_int(call, "block") : 0,
        .scale = (float)(gpufarm_real(call, "gain") / sqrt((double)q.cols)),
    };
}

static int run(struct gpufarm_call *call)
{
    struct attention_args args = read_args(call);
    index_t query_blocks = blocks_for(&args, args.queries);
    int status = shipped_launch(call, SHIPPED_KERNEL(attention_forward), query_blocks, &args);
    if (!args.d_o)
        return status;
    index_t mean_blocks = (args.matrices * args.queries + MEAN_ROWS - 1) / MEAN_ROWS;
    shipped_launch(call, SHIPPED_KERNEL(attention_means), mean_blocks, &args);
    return shipped_launch(call, SHIPPED_KERNEL(attention_backward),
                          blocks_for(&args, args.keys) + query_blocks, &args);
}

const struct gpufarm_impl shipped_attention = {GPUFARM_ABI, "attention", GPUFARM_CPU | GPUFARM_CUDA,
                                               .run = run, .prepare = prepare};
