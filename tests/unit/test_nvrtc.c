/* The shipped kernels compile for every card that an NVRTC knows, which needs no GPU. The compiler
 * is the file that $GPUFARM_TEST_NVRTC names, or the toolkit's; without one the tests are skipped.
 */
#include "kernels/cuda/nvrtc.h"

#include <stdio.h>

#include "kernels/cuda/config.h"
#include "kernels/shipped/launch.h"
#include "tests/support/check.h"
#include "tests/support/scratch.h"

#if HAVE_CUDA

#define TOOLKIT_NVRTC "/usr/local/cuda/lib64/libnvrtc.so"
#define KNOWN_TO_ALL 75

static GBytes *compile(const struct gpufarm_source *source, int sm, const char *cache,
                       struct error *err)
{
    const char *chosen = g_getenv("GPUFARM_TEST_NVRTC");
    struct library nvrtc = {.name = "nvrtc", .path = chosen ? chosen : TOOLKIT_NVRTC};
    if (!chosen && !g_file_test(nvrtc.path, G_FILE_TEST_EXISTS))
        skip();
    struct stack stack = {.name = "test", .libraries = &nvrtc, .n_libraries = 1};
    return nvrtc_compile(&stack, source, sm, cache, err);
}

static bool holds(GBytes *code, const char *kernel)
{
    return memmem(g_bytes_get_data(code, NULL), g_bytes_get_size(code), kernel, strlen(kernel));
}

static void expect_kernel(const struct gpufarm_source *source, int sm, const char *cache,
                          const char *kernel)
{
    struct error err;
    g_autoptr(GBytes) code = compile(source, sm, cache, &err);
    if (!code && err.kind == ERR_UNSUPPORTED && sm < KNOWN_TO_ALL)
        return; /* CUDA 13 dropped it */
    check_that(code, "%s\n", err.text);
    assert_true(holds(code, kernel));
}

static void the_shipped_kernels_compile(void **state)
{
    (void)state;
    const int cards[] = {[ELEMENT_F32] = 90, [ELEMENT_F16] = 75, [ELEMENT_BF16] = 60};
    for (size_t i = 0; i < G_N_ELEMENTS(cards); i++) {
        expect_kernel(&shipped_attention_sources[i], cards[i], NULL, "attention_backward");
        expect_kernel(&shipped_qmatvec_source, cards[i], NULL, "qmatvec_sum");
    }
}

static void failures_have_their_kind(void **state)
{
    (void)state;
    struct error err;
    struct gpufarm_source source = {.text = "__global__ void f() { misspelt(); }"};
    assert_null(compile(&source, KNOWN_TO_ALL, NULL, &err));
    assert_int_equal(err.kind, ERR_REFUSED);
    assert_contains(err.text, "misspelt");
    assert_null(compile(&source, 10, NULL, &err));
    assert_int_equal(err.kind, ERR_UNSUPPORTED);
    assert_null(nvrtc_compile(&(struct stack){.name = "bare"}, &source, KNOWN_TO_ALL, NULL, &err));
    assert_int_equal(err.kind, ERR_UNSUPPORTED);
}

static void the_cache_tells_sources_apart(void **state)
{
    (void)state;
    struct gpufarm_header headers[] = {{"name.h", "#define NAME kernel_one"}, {0}};
    struct gpufarm_source source = {"#include \"name.h\"\nextern \"C\" __global__ void NAME() {}",
                                    NULL, headers};
    expect_kernel(&source, KNOWN_TO_ALL, NULL, "kernel_one");
    char *cache = scratch_new();
    expect_kernel(&source, KNOWN_TO_ALL, cache, "kernel_one");
    headers[0].text = "#define NAME kernel_two";
    expect_kernel(&source, KNOWN_TO_ALL, cache, "kernel_two");
    source.options = " -Dkernel_two=kernel_three  -lineinfo ";
    expect_kernel(&source, KNOWN_TO_ALL, cache, "kernel_three");

    g_autoptr(GDir) folder = g_dir_open(cache, 0, NULL);
    for (const char *name; (name = g_dir_read_name(folder));) {
        g_autofree char *path = g_build_filename(cache, name, NULL);
        assert_true(g_file_set_contents(path, "from the cache", -1, NULL));
    }
    expect_kernel(&source, KNOWN_TO_ALL, cache, "from the cache");
    expect_kernel(&source, 80, cache, "kernel_three");
    scratch_remove(cache);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_shipped_kernels_compile),
        cmocka_unit_test(failures_have_their_kind),
        cmocka_unit_test(the_cache_tells_sources_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#else

int main(void)
{
    puts("CUDA is left out of this build, so NVRTC is not tested");
    return 0;
}

#endif
