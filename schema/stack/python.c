#include "schema/stack/python.h"

#include "schema/base/text.h"
#include "schema/stack/spec.h"

const char *python_of_folder(const char *folder, struct arena *arena)
{
    static const char *const places[] = {"bin/python3", "bin/python"};
    for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
        const char *path = arena_printf(arena, "%s/%s", folder, places[i]);
        if (g_file_test(path, G_FILE_TEST_IS_EXECUTABLE))
            return path;
    }
    return NULL;
}

const char *python_of_stack(const struct stack *stack, struct arena *arena, struct error *err)
{
    if (stack && !text_empty(stack->python))
        return stack->python;
    g_autofree char *active = g_find_program_in_path("python3");
    if (!active)
        error_set(err, ERR_HOST, "there is no python3 on PATH; activate an environment");
    return active ? arena_text(arena, active) : NULL;
}

bool python_keeps_own_libraries(const struct stack *stack)
{
    return strcmp(stack->name, SYSTEM_STACK) == 0 ||
           (!text_empty(stack->python) && !spec_has_releases(stack->name));
}

bool python_needs_no_stack(const char *name, const struct device *device)
{
    return strcmp(name, SYSTEM_STACK) == 0 && text_empty(device->problem);
}

bool python_is_all_of(const struct stack *stack)
{
    return !text_empty(stack->python) && stack->n_libraries == 0;
}

int python_fail_no_library(const char *name, struct error *err)
{
    return fail(
        err, ERR_INPUT,
        "the stack %s is a Python environment with no libcublas.so or libopenblas.so, so it "
        "runs only Python tests; `gpufarm stack list` shows what each stack holds",
        name);
}
