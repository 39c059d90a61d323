#include "kernels/cuda/cusolver.h"

#define ROW(name) {#name, offsetof(struct cusolver, name)},
static const struct symbol cusolver_symbols[] = {CUSOLVER_SYMBOLS(ROW)};
static const struct symbol generic_symbols[] = {CUSOLVER_GENERIC_SYMBOLS(ROW)};

int cusolver_check(cusolverStatus_t status, const char *call, struct error *err)
{
#define STATUS(name, kind) [CUSOLVER_STATUS_##name] = { #name, kind }
    static const struct vendor_status statuses[] = {
        STATUS(NOT_INITIALIZED, ERR_HOST),   STATUS(ALLOC_FAILED, ERR_HOST),
        STATUS(INVALID_VALUE, ERR_REFUSED),  STATUS(ARCH_MISMATCH, ERR_UNSUPPORTED),
        STATUS(MAPPING_ERROR, ERR_REFUSED),  STATUS(EXECUTION_FAILED, ERR_REFUSED),
        STATUS(INTERNAL_ERROR, ERR_REFUSED), STATUS(NOT_SUPPORTED, ERR_UNSUPPORTED),
    };
    return vendor_check((int)status, statuses, G_N_ELEMENTS(statuses), "CUSOLVER", call, err);
}

static void cusolver_close(struct engine *engine, void *state)
{
    (void)engine;
    struct cusolver *cusolver = state;
    if (cusolver->gesvdj)
        cusolver->cusolverDnDestroyGesvdjInfo(cusolver->gesvdj);
    if (cusolver->syevj)
        cusolver->cusolverDnDestroySyevjInfo(cusolver->syevj);
    if (cusolver->params)
        cusolver->cusolverDnDestroyParams(cusolver->params);
    if (cusolver->handle)
        cusolver->cusolverDnDestroy(cusolver->handle);
    g_free(cusolver);
}

static int cusolver_start(struct cusolver *cusolver, CUstream stream, struct error *err)
{
    symbols_bind_optional(cusolver->library, generic_symbols, G_N_ELEMENTS(generic_symbols),
                          cusolver);
    if (symbols_bind(cusolver->library, cusolver_symbols, G_N_ELEMENTS(cusolver_symbols), cusolver,
                     err) < 0 ||
        CUSOLVER_CALL(cusolver, err, cusolverDnCreate, &cusolver->handle) < 0 ||
        CUSOLVER_CALL(cusolver, err, cusolverDnCreateParams, &cusolver->params) < 0 ||
        CUSOLVER_CALL(cusolver, err, cusolverDnCreateSyevjInfo, &cusolver->syevj) < 0 ||
        CUSOLVER_CALL(cusolver, err, cusolverDnCreateGesvdjInfo, &cusolver->gesvdj) < 0)
        return -1;
    return CUSOLVER_CALL(cusolver, err, cusolverDnSetStream, cusolver->handle, stream);
}

static void *cusolver_open(struct engine *engine, struct error *err)
{
    struct cuda *cuda = cuda_of(engine);
    struct cusolver *cusolver = g_new0(struct cusolver, 1);
    cusolver->library = stack_open_library(cuda->stack, "cusolver", err);
    if (cusolver->library && cusolver_start(cusolver, cuda->stream, err) == 0)
        return cusolver;
    /* No case is to blame: on a full card, cusolverDnCreate gives an internal error. */
    if (err->kind == ERR_REFUSED)
        err->kind = ERR_HOST;
    cusolver_close(engine, cusolver);
    return NULL;
}

struct cusolver *cusolver_get(struct engine *engine, struct error *err)
{
    static const struct cuda_service service = {cusolver_open, cusolver_close};
    return cuda_service(engine, &service, err);
}
