#include "kernels/cuda/nvrtc.h"

#include <nvrtc.h>
#include <sys/stat.h>

#include "kernels/harness/engine.h"
#include "kernels/harness/symbols.h"
#include "schema/base/file.h"
#include "schema/stack/folder.h"

#define CACHE_BUDGET_BYTES (256 << 20)

/* clang-format off */
#define NVRTC_SYMBOLS(X) \
    X(nvrtcCreateProgram) X(nvrtcDestroyProgram) X(nvrtcCompileProgram) X(nvrtcGetErrorString) \
    X(nvrtcGetProgramLogSize) X(nvrtcGetProgramLog) X(nvrtcGetCUBINSize) X(nvrtcGetCUBIN) \
    X(nvrtcGetNumSupportedArchs) X(nvrtcGetSupportedArchs)
/* clang-format on */

struct nvrtc {
    NVRTC_SYMBOLS(SYMBOL_FIELD)
};

#define ROW(name) {#name, offsetof(struct nvrtc, name)},
static const struct symbol nvrtc_symbols[] = {NVRTC_SYMBOLS(ROW)};

static void append_part(GString *key, const char *text)
{
    g_string_append_printf(key, "%zu:", strlen(text));
    g_string_append(key, text);
}

char *nvrtc_source_key(const struct gpufarm_source *source)
{
    GString *key = g_string_new(NULL);
    append_part(key, source->text);
    append_part(key, source->options ? source->options : "");
    for (const struct gpufarm_header *header = source->headers; header && header->name; header++) {
        append_part(key, header->name);
        append_part(key, header->text);
    }
    return g_string_free(key, false);
}

static bool knows_card(const struct nvrtc *nvrtc, int sm)
{
    int count = 0;
    nvrtc->nvrtcGetNumSupportedArchs(&count);
    g_autofree int *known = g_new0(int, count);
    nvrtc->nvrtcGetSupportedArchs(known);
    for (int i = 0; i < count; i++)
        if (known[i] == sm)
            return true;
    return false;
}

static nvrtcResult create_program(const struct nvrtc *nvrtc, const struct gpufarm_source *source,
                                  nvrtcProgram *program)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    g_autoptr(GPtrArray) texts = g_ptr_array_new();
    for (const struct gpufarm_header *header = source->headers; header && header->name; header++) {
        g_ptr_array_add(names, (char *)header->name);
        g_ptr_array_add(texts, (char *)header->text);
    }
    return nvrtc->nvrtcCreateProgram(program, source->text, "source.cu", (int)names->len,
                                     (const char *const *)texts->pdata,
                                     (const char *const *)names->pdata);
}

static nvrtcResult compile_program(const struct nvrtc *nvrtc, nvrtcProgram program,
                                   const char *given, int sm)
{
    g_autofree char *line = g_strdup_printf("--gpu-architecture=sm_%d %s", sm, given ? given : "");
    g_auto(GStrv) options = g_regex_split_simple("\\s+", g_strchomp(line), 0, 0);
    return nvrtc->nvrtcCompileProgram(program, (int)g_strv_length(options),
                                      (const char *const *)options);
}

static GBytes *take_code(const struct nvrtc *nvrtc, nvrtcProgram program)
{
    size_t size = 0;
    nvrtc->nvrtcGetCUBINSize(program, &size);
    char *code = g_malloc0(size);
    nvrtc->nvrtcGetCUBIN(program, code);
    return g_bytes_new_take(code, size);
}

static void explain_failure(const struct nvrtc *nvrtc, nvrtcProgram program, nvrtcResult status,
                            struct error *err)
{
    size_t size = 0;
    nvrtc->nvrtcGetProgramLogSize(program, &size);
    g_autofree char *log = g_malloc0(size + 1);
    nvrtc->nvrtcGetProgramLog(program, log);
    /* The second says that libnvrtc-builtins is missing. */
    bool of_host =
        status == NVRTC_ERROR_OUT_OF_MEMORY || status == NVRTC_ERROR_BUILTIN_OPERATION_FAILURE;
    error_set(err, of_host ? ERR_HOST : ERR_REFUSED, "%s: %s", nvrtc->nvrtcGetErrorString(status),
              g_strstrip(log));
}

static GBytes *compile(void *library, const struct gpufarm_source *source, int sm,
                       struct error *err)
{
    struct nvrtc nvrtc;
    if (symbols_bind(library, nvrtc_symbols, G_N_ELEMENTS(nvrtc_symbols), &nvrtc, err) < 0) {
        err->kind = ERR_UNSUPPORTED;
        error_add_prefix(err, "the stack's NVRTC is older than 11.2");
        return NULL;
    }
    if (!knows_card(&nvrtc, sm)) {
        error_set(err, ERR_UNSUPPORTED, "the stack's NVRTC cannot compile for sm_%d", sm);
        return NULL;
    }
    nvrtcProgram program = NULL;
    nvrtcResult status = create_program(&nvrtc, source, &program);
    if (status == NVRTC_SUCCESS)
        status = compile_program(&nvrtc, program, source->options, sm);
    GBytes *code = NULL;
    if (status == NVRTC_SUCCESS)
        code = take_code(&nvrtc, program);
    else
        explain_failure(&nvrtc, program, status, err);
    nvrtc.nvrtcDestroyProgram(&program);
    return code;
}

/* NULL if the code must not be kept: an option may name a folder of headers, which can change. */
static char *cached_path(const struct library *compiler, const struct gpufarm_source *source,
                         int sm, const char *cache)
{
    struct stat file;
    if (!cache || (source->options && strchr(source->options, '/')) ||
        stat(compiler->path, &file) < 0)
        return NULL;
    g_autofree char *key = nvrtc_source_key(source);
    g_autofree char *identity =
        g_strdup_printf("%s %jd %jd sm_%d %s", compiler->path, (intmax_t)file.st_size,
                        (intmax_t)file.st_ctime, sm, key);
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, identity, -1);
    return g_strdup_printf("%s/%s.cubin", cache, hash);
}

GBytes *nvrtc_compile(const struct stack *stack, const struct gpufarm_source *source, int sm,
                      const char *cache, struct error *err)
{
    void *library = stack_open_library(stack, "nvrtc", err);
    if (!library)
        return NULL;
    g_autofree char *path = cached_path(stack_library(stack, "nvrtc"), source, sm, cache);
    char *kept = NULL;
    size_t size = 0;
    if (path && g_file_get_contents(path, &kept, &size, NULL))
        return g_bytes_new_take(kept, size);

    GBytes *code = compile(library, source, sm, err);
    struct error ignored; /* a cache that cannot be written only costs time */
    if (code && path) {
        folder_trim(cache, CACHE_BUDGET_BYTES, NULL);
        file_write_private(
            path, (struct bytes){g_bytes_get_data(code, NULL), g_bytes_get_size(code)}, &ignored);
    }
    return code;
}
