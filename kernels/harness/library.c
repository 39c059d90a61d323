#include "kernels/harness/library.h"

#include <dlfcn.h>

#include "kernels/harness/own_op.h"
#include "kernels/suites/catalog.h"

struct export
{
    const struct op_spec *op;
    struct call call;
};

struct user_library {
    struct arena *arena;
    const char *name;
    struct catalog catalog;
    struct offering offering;
    struct export *exports;
    size_t n_exports;
    bool has_compiled;
    const struct call *sole_call; /* NULL unless it has that in place of exports */
};

static const struct gpufarm_impl *const *load_exports(const char *path, struct error *err)
{
    void *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (handle) {
        const struct gpufarm_impl *const *exports = dlsym(handle, "gpufarm_exports");
        if (!exports)
            error_set(err, ERR_INPUT,
                      "it is no gpufarm plugin: name its implementations with GPUFARM_EXPORT");
        return exports;
    }
    /* The loader's message starts with the file that is at fault. */
    const char *message = dlerror();
    g_autofree char *own_fault = g_strconcat(path, ": ", NULL);
    if (g_str_has_prefix(message, own_fault))
        error_set(err, ERR_INPUT, "it cannot be loaded as a shared library for this machine: %s",
                  message + strlen(own_fault));
    else
        error_set(err, ERR_UNSUPPORTED,
                  "%s; send what it needs along with --with, or link it statically", message);
    return NULL;
}

static const struct op_spec *find_builtin(struct user_library *library,
                                          const struct gpufarm_impl *impl, struct error *err)
{
    const struct op_spec *op = catalog_op(builtin_catalog(), impl->op, err);
    if (op && strcmp(op->name, impl->op) != 0) {
        error_set(err, ERR_INPUT, "the operation is spelt %s", op->name);
        return NULL;
    }
    if (op)
        ARENA_APPEND(library->arena, &library->offering, implemented, op->name);
    return op;
}

/* Two implementations, as for two kinds of device, may share one operation. */
static const struct op_spec *define_own(struct user_library *library,
                                        const struct gpufarm_impl *impl, struct error *err)
{
    struct arena *arena = library->arena;
    struct catalog *catalog = &library->catalog;
    const char *name = arena_printf(arena, "%s:%s", library->name, impl->op);
    const struct op_spec *op = catalog_op(catalog, name, err);
    if (op && own_op_definition(op) != impl->operation) {
        error_set(err, ERR_INPUT, "two operations have this name");
        return NULL;
    }
    if (op)
        return op;
    op = code_check_name(impl->op, err) < 0 ? NULL : own_op_new(name, impl->operation, arena, err);
    if (!op)
        return NULL;
    catalog->ops =
        arena_join(arena, catalog->ops, catalog->n_ops++, &op, 1, sizeof(const struct op_spec *));
    ARENA_APPEND(arena, &library->offering, ops, op_declare(op, arena));
    return op;
}

static int add_export(struct user_library *library, const struct gpufarm_impl *impl,
                      struct error *err)
{
    if (plugin_check_abi(impl, err) < 0)
        return -1;
    if (!impl->op || !impl->run || !(impl->devices & (GPUFARM_CPU | GPUFARM_CUDA)))
        return fail(err, ERR_INPUT, "each implementation needs `op`, `devices` and `run`");
    struct plugin *plugin = ARENA_NEW(library->arena, struct plugin, 1);
    *plugin = (struct plugin){impl, &library->has_compiled};
    struct export export = {.op = (impl->operation ? define_own : find_builtin)(library, impl, err),
                            .call = PLUGIN_CALL_OF(plugin)};
    if (!export.op)
        return error_prefix(err, "its implementation of %s", impl->op);
    ARENA_APPEND(library->arena, library, exports, export);
    return 0;
}

struct user_library *user_library_open(const char *path, struct error *err)
{
    const struct gpufarm_impl *const *exports = load_exports(path, err);
    if (!exports)
        return NULL;
    struct arena *arena = arena_new();
    SCOPED(user_library_close)
    struct user_library *library = ARENA_NEW(arena, struct user_library, 1);
    g_autofree char *name = g_path_get_basename(path);
    *library = (struct user_library){arena, arena_text(arena, name), .catalog = *builtin_catalog()};
    for (; *exports; exports++)
        if (add_export(library, *exports, err) < 0)
            return NULL;
    return g_steal_pointer(&library);
}

struct user_library *user_library_of_call(struct call call)
{
    struct arena *arena = arena_new();
    struct user_library *library = ARENA_NEW(arena, struct user_library, 1);
    *library = (struct user_library){arena, .catalog = *builtin_catalog(),
                                     .sole_call = arena_copy(arena, &call, 1, sizeof call)};
    return library;
}

bool user_library_is_loaded(const struct user_library *library)
{
    return !library->sole_call;
}

bool user_library_has_compiled(const struct user_library *library)
{
    return library->has_compiled;
}

void user_library_close(struct user_library *library)
{
    arena_free(library->arena);
}

const struct offering *user_library_offering(const struct user_library *library)
{
    return &library->offering;
}

const struct catalog *user_library_catalog(const struct user_library *library)
{
    return &library->catalog;
}

const struct call *user_library_call(const struct user_library *library, const struct op_spec *op,
                                     enum backend backend)
{
    const struct call *found = library->sole_call;
    for (size_t i = 0; i < library->n_exports; i++) {
        const struct export *export = &library->exports[i];
        const struct plugin *plugin = export->call.context;
        if (export->op != op)
            continue;
        found = &export->call;
        if (plugin->impl->devices & (backend == BACKEND_CPU ? GPUFARM_CPU : GPUFARM_CUDA))
            break;
    }
    return found;
}
