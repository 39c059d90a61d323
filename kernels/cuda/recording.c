#include "kernels/cuda/recording.h"

/* The relaxed mode forbids the least. */
bool recording_begin(const struct cuda_driver *driver, CUstream stream)
{
    return driver->cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_RELAXED) == CUDA_SUCCESS;
}

/* Copies and fills are launched as kernels are. */
static int64_t count_kernels(const struct cuda_driver *driver, CUgraph graph)
{
    size_t count = 0;
    driver->cuGraphGetNodes(graph, NULL, &count);
    g_autofree CUgraphNode *nodes = g_new(CUgraphNode, count);
    if (count == 0 || driver->cuGraphGetNodes(graph, nodes, &count) != CUDA_SUCCESS)
        return 0;
    int64_t kernels = 0;
    for (size_t i = 0; i < count; i++) {
        CUgraphNodeType type = CU_GRAPH_NODE_TYPE_EMPTY;
        driver->cuGraphNodeGetType(nodes[i], &type);
        kernels += type == CU_GRAPH_NODE_TYPE_KERNEL || type == CU_GRAPH_NODE_TYPE_MEMCPY ||
                   type == CU_GRAPH_NODE_TYPE_MEMSET;
    }
    return kernels;
}

struct recording recording_end(const struct cuda_driver *driver, CUstream stream)
{
    CUgraph graph = NULL;
    CUresult status = driver->cuStreamEndCapture(stream, &graph);
    if (status != CUDA_SUCCESS)
        return (struct recording){.left_a_fork = status == CUDA_ERROR_STREAM_CAPTURE_UNJOINED};
    struct recording recording = {.kernels = count_kernels(driver, graph)};
    driver->cuGraphDestroy(graph);
    return recording;
}
