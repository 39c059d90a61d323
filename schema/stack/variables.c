#include "schema/stack/variables.h"

#include <string.h>

#include "schema/base/text.h"

static const struct {
    const char *pattern;
    enum backend backend;
} mattering[] = {
    {"CUBLAS_EMULATE_*", BACKEND_CUDA},
    {"CUBLAS_EMULATION_*", BACKEND_CUDA},
    {"CUBLAS_FIXEDPOINT_EMULATION_*", BACKEND_CUDA},
    {"CUBLAS_WORKSPACE_CONFIG", BACKEND_CUDA},
    {"CUDA_LAUNCH_BLOCKING", BACKEND_CUDA},
    {"CUDA_MODULE_LOADING", BACKEND_CUDA},
    {"CUDA_MPS_ACTIVE_THREAD_PERCENTAGE", BACKEND_CUDA},
    {"GOTO_NUM_THREADS", BACKEND_CPU},
    {"NVIDIA_TF32_OVERRIDE", BACKEND_CUDA},
    {"OMP_NUM_THREADS", BACKEND_CPU},
    {"OPENBLAS_CORETYPE", BACKEND_CPU},
    {"OPENBLAS_L2_SIZE", BACKEND_CPU},
    {"OPENBLAS_NUM_THREADS", BACKEND_CPU},
    {"TORCH_ALLOW_TF32_CUBLAS_OVERRIDE", BACKEND_CUDA},
};

enum backend variable_backend(const char *name)
{
    if (name[strspn(name, G_CSET_A_2_Z G_CSET_DIGITS "_")])
        return BACKENDS;
    for (size_t i = 0; i < G_N_ELEMENTS(mattering); i++)
        if (g_pattern_match_simple(mattering[i].pattern, name))
            return mattering[i].backend;
    return BACKENDS;
}

int variable_check_name(const char *name, struct error *err)
{
    if (variable_matters(name))
        return 0;
    const char *patterns[G_N_ELEMENTS(mattering)];
    for (size_t i = 0; i < G_N_ELEMENTS(mattering); i++)
        patterns[i] = mattering[i].pattern;
    return fail_unknown(err, "a matrix cannot set the variable", name, patterns,
                        G_N_ELEMENTS(patterns));
}
