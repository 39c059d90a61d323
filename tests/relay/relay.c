/* An implementation on the public header whose arithmetic is done by the process at the other end
 * of its standard input and output: tests/support/relay.py.
 *
 *     relay cpu | relay GPU-UUID [MAJOR]
 *
 * With MAJOR, the oracle uses the kernels that it has for a card of that compute capability.
 *
 * It reads a case's key, and prints "run". It then serves these lines, up to "done":
 *
 *     text NAME     prints the parameter
 *     read NAME     prints the operand's dtype, shape and strides, then its bytes
 *     write NAME    reads the operand's bytes
 *
 * Last it prints the result as JSON. The operands must be dense. */
#include <inttypes.h>
#include <stdio.h>

#include "kernels/cpu/cpu.h"
#include "kernels/cuda/config.h"
#include "kernels/harness/plugin.h"
#include "kernels/harness/window.h"
#include "kernels/suites/catalog.h"
#if HAVE_CUDA
#include "kernels/cuda/cuda.h"
#endif

#define LINE_SIZE 1024

/* The call finds its engine here: the public header has no way to copy from a device. */
static struct engine *engine;

static bool next_line(char line[LINE_SIZE])
{
    fflush(stdout);
    return fgets(line, LINE_SIZE, stdin) && *g_strchomp(line);
}

static size_t bytes_of(struct gpufarm_tensor tensor)
{
    return (size_t)(tensor.batch * tensor.rows * tensor.cols) *
           dtype_size((enum dtype)tensor.dtype);
}

static bool send_operand(struct gpufarm_tensor tensor)
{
    size_t size = bytes_of(tensor);
    g_autofree void *bytes = g_malloc(size + 1);
    struct error err;
    printf("%s %" PRId64 " %" PRId64 " %" PRId64 " %" PRId64 "\n", dtype_names[tensor.dtype],
           tensor.batch, tensor.rows, tensor.cols, tensor.row_stride);
    return engine->functions->download(engine, bytes, tensor.data, size, &err) == 0 &&
           fwrite(bytes, 1, size, stdout) == size;
}

static bool receive_operand(struct gpufarm_tensor tensor)
{
    size_t size = bytes_of(tensor);
    g_autofree void *bytes = g_malloc(size + 1);
    struct error err;
    return fread(bytes, 1, size, stdin) == size &&
           engine->functions->upload(engine, tensor.data, bytes, size, &err) == 0;
}

static int run(struct gpufarm_call *call)
{
    char line[LINE_SIZE];
    bool served = puts("run") >= 0;
    while (served && next_line(line) && strchr(line, ' ')) {
        const char *name = strchr(line, ' ') + 1;
        if (g_str_has_prefix(line, "text"))
            puts(gpufarm_text(call, name));
        else if (g_str_has_prefix(line, "read"))
            served = send_operand(gpufarm_operand(call, name));
        else
            served = receive_operand(gpufarm_operand(call, name));
    }
    return served ? 0 : gpufarm_fail(call, "an operand could not be copied");
}

/* Python's JSON has these words. */
static void print_real(const char *name, double x)
{
    if (real_is_finite(x))
        printf("\"%s\": %.17g, ", name, x);
    else
        printf("\"%s\": %s, ", name, real_is_nan(x) ? "NaN" : "Infinity");
}

static void print_result(struct result result)
{
    g_autofree char *reason = g_strescape(result.reason, NULL);
    printf("{\"status\": \"%s\", \"reason\": \"%s\", \"outputs\": [", status_names[result.status],
           reason);
    for (size_t i = 0; i < result.n_outputs; i++) {
        const struct output *output = &result.outputs[i];
        printf("%s{", i ? ", " : "");
        print_real("score", output->score);
        print_real("rmse", output->rmse);
        print_real("expected_rmse", output->expected_rmse);
        printf("\"name\": \"%s\"}", output->name);
    }
    puts("]}");
}

static int serve(struct window *window, struct error *err)
{
    char key[LINE_SIZE];
    while (next_line(key)) {
        struct test_case test;
        if (case_parse(builtin_catalog(), key, window_arena(window), &test, err) < 0)
            return -1;
        struct gpufarm_impl impl = {GPUFARM_ABI, test.op->name, GPUFARM_CPU | GPUFARM_CUDA,
                                    .run = run};
        struct call call = PLUGIN_CALL(&impl);
        window_add(window, &test, &call);
        window_run(window);
        print_result(window_result(window, 0, 0));
        window_clear(window);
    }
    return 0;
}

#if HAVE_CUDA
static __typeof__(cuDeviceGetAttribute) *true_attribute;
static int claimed_major;

static CUresult claimed_attribute(int *value, CUdevice_attribute attribute, CUdevice device)
{
    CUresult status = true_attribute(value, attribute, device);
    if (attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)
        *value = MIN(*value, claimed_major);
    return status;
}

static struct engine *open_card(const char *uuid, const char *major, const struct stack *stack,
                                struct error *err)
{
    struct engine *card = cuda_open(&(struct device){.uuid = uuid}, stack, err);
    if (card && major) {
        claimed_major = g_ascii_digit_value(*major);
        true_attribute = cuda_of(card)->driver.cuDeviceGetAttribute;
        cuda_of(card)->driver.cuDeviceGetAttribute = claimed_attribute;
    }
    return card;
}
#endif

static struct engine *open_device(char **arguments, const struct stack *stack, struct error *err)
{
#if HAVE_CUDA
    if (arguments[0] && strcmp(arguments[0], "cpu") != 0)
        return open_card(arguments[0], arguments[1], stack, err);
#else
    (void)arguments;
#endif
    return cpu_open(stack, err);
}

int main(int argc, char **argv)
{
    struct library openblas = {.name = "openblas", .path = "libopenblas.so.0"};
    struct stack stack = {.name = "relay", .libraries = &openblas, .n_libraries = 1};
    struct error err;
    engine = open_device(argv + MIN(argc, 1), &stack, &err);
    struct window *window = engine ? window_new(engine, &err) : NULL;
    int rc = window ? serve(window, &err) : -1;
    if (rc < 0)
        fprintf(stderr, "relay: %s\n", err.text);
    if (window)
        window_free(window);
    if (engine)
        engine->functions->close(engine);
    return rc < 0;
}
