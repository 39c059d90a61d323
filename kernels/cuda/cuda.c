#include "kernels/cuda/cuda.h"

#include "kernels/cuda/launcher.h"
#include "kernels/cuda/modules.h"
#include "kernels/harness/window.h"

/* The pool keeps this share of the card, up to a limit, so that other users have room. */
#define KEPT_SHARE 8
#define MOST_KEPT_BYTES ((size_t)8 << 30)
#define LEAST_THREADS 128 /* one small block */

static void *cuda_allocate(struct engine *engine, size_t bytes)
{
    CUdeviceptr memory = 0;
    CUresult status = cuda_of(engine)->driver.cuMemAlloc_v2(&memory, bytes);
    return status == CUDA_SUCCESS ? (void *)memory : NULL;
}

static void cuda_release(struct engine *engine, void *memory, size_t bytes)
{
    (void)bytes;
    cuda_of(engine)->driver.cuMemFree_v2((CUdeviceptr)memory);
}

/* The driver stages pageable memory before it returns. */
static int cuda_upload(struct engine *engine, void *to, const void *from, size_t bytes,
                       struct error *err)
{
    struct cuda *cuda = cuda_of(engine);
    return CUDA_CALL(&cuda->driver, err, cuMemcpyHtoDAsync_v2, (CUdeviceptr)to, from, bytes,
                     cuda->stream);
}

static int cuda_download(struct engine *engine, void *to, const void *from, size_t bytes,
                         struct error *err)
{
    struct cuda *cuda = cuda_of(engine);
    if (CUDA_CALL(&cuda->driver, err, cuMemcpyDtoHAsync_v2, to, (CUdeviceptr)from, bytes,
                  cuda->stream) < 0)
        return -1;
    return CUDA_CALL(&cuda->driver, err, cuStreamSynchronize, cuda->stream);
}

static int cuda_clear(struct engine *engine, void *memory, size_t bytes, struct error *err)
{
    struct cuda *cuda = cuda_of(engine);
    return CUDA_CALL(&cuda->driver, err, cuMemsetD8Async, (CUdeviceptr)memory, 0, bytes,
                     cuda->stream);
}

/* The errors by which a kernel's own fault ends its context. */
static bool is_fault_of_code(CUresult status)
{
    return status == CUDA_ERROR_ILLEGAL_ADDRESS || status == CUDA_ERROR_LAUNCH_TIMEOUT ||
           status == CUDA_ERROR_ASSERT ||
           (status >= CUDA_ERROR_HARDWARE_STACK_ERROR && status <= CUDA_ERROR_LAUNCH_FAILED);
}

/* The whole context is waited for, so that work which a call left on another stream cannot run on
 * into later jobs. */
static int cuda_wait(struct engine *engine, struct error *err)
{
    const struct cuda_driver *driver = &cuda_of(engine)->driver;
    CUresult status = driver->cuCtxSynchronize();
    launcher_note_idle(engine);
    if (status == CUDA_SUCCESS)
        return 0;
    const char *name = cuda_error_name(driver, status);
    if (is_fault_of_code(status))
        return fail(err, ERR_REFUSED, "the CUDA context was lost: %s (%d)", name, (int)status);
    return fail(err, ERR_HOST, "the card failed: %s (%d)", name, (int)status);
}

static void close_service(void *service, void *state, void *engine)
{
    ((const struct cuda_service *)service)->close(engine, state);
}

static void cuda_close(struct engine *engine)
{
    struct cuda *cuda = cuda_of(engine);
    g_hash_table_foreach(cuda->services, close_service, engine);
    g_hash_table_unref(cuda->services);
    cuda->driver.cuStreamDestroy_v2(cuda->stream);
    cuda->driver.cuDevicePrimaryCtxRelease_v2(cuda->device);
    g_free(cuda);
}

static int find_card(struct cuda *cuda, const char *uuid, struct error *err)
{
    const struct cuda_driver *driver = &cuda->driver;
    int count = 0;
    if (CUDA_CALL(driver, err, cuInit, 0) < 0 ||
        CUDA_CALL(driver, err, cuDeviceGetCount, &count) < 0)
        return -1;
    for (int i = 0; i < count; i++) {
        char found[CUDA_UUID_TEXT_SIZE];
        if (CUDA_CALL(driver, err, cuDeviceGet, &cuda->device, i) < 0 ||
            cuda_device_uuid(driver, cuda->device, found, err) < 0)
            return -1;
        if (!strcmp(found, uuid))
            return 0;
    }
    return fail(err, ERR_HOST, "CUDA does not list the card %s", uuid);
}

static int attach(struct cuda *cuda, const char *uuid, struct error *err)
{
    const struct cuda_driver *driver = &cuda->driver;
    CUcontext context = NULL;
    if (cuda_driver_load(&cuda->driver, err) < 0 || find_card(cuda, uuid, err) < 0 ||
        CUDA_CALL(driver, err, cuDevicePrimaryCtxRetain, &context, cuda->device) < 0)
        return -1;
    /* A blocking stream: what a call puts on the default stream stays in order with ours. */
    if (CUDA_CALL(driver, err, cuCtxSetCurrent, context) == 0 &&
        CUDA_CALL(driver, err, cuStreamCreate, &cuda->stream, CU_STREAM_DEFAULT) == 0)
        return 0;
    driver->cuDevicePrimaryCtxRelease_v2(cuda->device);
    return -1;
}

struct engine *cuda_open(const struct device *device, const struct stack *stack, struct error *err)
{
    static const struct engine_functions functions = {cuda_allocate,  cuda_release, cuda_upload,
                                                      cuda_download,  cuda_clear,   launcher_run,
                                                      launcher_stage, cuda_wait,    cuda_close};
#define CUDA_CALL_OF(name) &cuda_call_##name,
    static const struct call *const calls[] = {BUILTIN_OPS(CUDA_CALL_OF)};

    g_autofree struct cuda *cuda = g_new0(struct cuda, 1);
    if (attach(cuda, device->uuid, err) < 0)
        return NULL;
    cuda->engine = (struct engine){
        &functions, calls, .window_jobs = MAX_WINDOW_TRIALS, .least_threads = LEAST_THREADS,
        .kept_bytes = MIN((size_t)device->memory_bytes / KEPT_SHARE, MOST_KEPT_BYTES)};
    cuda->engine.plugin_device = &cuda_plugin_device;
    cuda->stack = stack;
    cuda->services = g_hash_table_new(NULL, NULL);
    return (struct engine *)g_steal_pointer(&cuda);
}

void *cuda_service(struct engine *engine, const struct cuda_service *service, struct error *err)
{
    GHashTable *services = cuda_of(engine)->services;
    void *state = g_hash_table_lookup(services, service);
    if (state)
        return state;
    state = service->open(engine, err);
    if (state)
        g_hash_table_insert(services, (void *)service, state);
    return state;
}

cudaDataType cuda_dtype(enum dtype dtype)
{
    static const cudaDataType types[DTYPES] = {
        [DTYPE_F64] = CUDA_R_64F,   [DTYPE_F32] = CUDA_R_32F,      [DTYPE_F16] = CUDA_R_16F,
        [DTYPE_BF16] = CUDA_R_16BF, [DTYPE_E4M3] = CUDA_R_8F_E4M3, [DTYPE_E5M2] = CUDA_R_8F_E5M2,
        [DTYPE_I8] = CUDA_R_8I,     [DTYPE_C64] = CUDA_C_32F,      [DTYPE_C128] = CUDA_C_64F,
        [DTYPE_I32] = CUDA_R_32I,
    };
    return types[dtype];
}

struct typed_function typed_function(void *library, const char *prefix, const char *name,
                                     enum dtype dtype, struct error *err)
{
    struct typed_function typed = {0};
    size_t letter = strlen(prefix);
    g_strlcpy(typed.name, name, sizeof typed.name);
    typed.name[letter] = g_ascii_toupper(dtype_letter(dtype));
    if (typed.name[letter])
        typed.address = library_function(library, typed.name);
    if (!typed.address)
        error_set(err, ERR_UNSUPPORTED, "there is no %s?%s for %s", prefix, name + letter + 1,
                  dtype_names[dtype]);
    return typed;
}

int vendor_check(int status, const struct vendor_status *statuses, size_t n_statuses,
                 const char *library, const char *call, struct error *err)
{
    if (status == 0)
        return 0;
    if ((size_t)status >= n_statuses || !statuses[status].name)
        return fail(err, ERR_REFUSED, "%s returned status %d", call, status);
    return fail(err, statuses[status].kind, "%s returned %s_STATUS_%s", call, library,
                statuses[status].name);
}
