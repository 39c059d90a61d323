/* stack add, list and remove. */
#include "agent/stacks/commands.h"

#include <unistd.h>

#include "agent/stacks/inventory.h"
#include "agent/stacks/packages.h"
#include "agent/stacks/probing.h"
#include "schema/base/log.h"
#include "schema/base/rows.h"
#include "schema/base/text.h"
#include "schema/stack/files.h"
#include "schema/stack/python.h"

const struct command_option stack_format_options[] = {FORMAT_OPTION, {0}};

static int check_folder(const char *folder, struct error *err)
{
    if (!g_utf8_validate(folder, -1, NULL))
        return fail(err, ERR_INPUT, "%s: the folder's name is not UTF-8; rename it", folder);
    if (!g_file_test(folder, G_FILE_TEST_EXISTS))
        return fail(err, ERR_INPUT, "%s: no such folder", folder);
    if (!g_file_test(folder, G_FILE_TEST_IS_DIR))
        return fail(err, ERR_INPUT, "%s is a file; give the folder that holds the libraries",
                    folder);
    if (g_str_has_suffix(folder, "/stubs"))
        return fail(err, ERR_INPUT,
                    "%s holds stubs, which are for linking and can run nothing; give the folder "
                    "above it",
                    folder);
    return 0;
}

/* Adding the same folder again is harmless; giving a name a new meaning is not. */
static int check_name_is_free(const struct home *home, const char *name, const char *folder,
                              struct arena *arena, struct error *err)
{
    struct registry registry;
    registry_read(home, &registry, arena);
    for (enum backend backend = 0; backend < BACKENDS; backend++) {
        const struct entry *entry = registry_find(&registry, name, backend);
        if (entry && entry->provenance == STACK_ADDED && entry->recipe.n_origins > 0 &&
            strcmp(entry->recipe.origins[0].folder, folder) != 0)
            return fail(err, ERR_INPUT,
                        "there is already a stack %s, at %s; run `gpufarm stack remove %s` first",
                        name, entry->recipe.origins[0].folder, name);
    }
    return 0;
}

/* Returns whether the folder has a stack for this back end, or -1. */
static int examine_folder(const struct home *home, const struct recipe *recipe, struct stack *stack,
                          struct arena *arena, struct error *err)
{
    SCOPED(probe_free) struct probe *probe = probe_start(home, recipe, false);
    *stack = *(struct stack *)record_copy(&stack_type, &probe_finish(probe)->stack, arena);
    if (!text_empty(stack->problem))
        return fail(err, ERR_INPUT, "%s: %s", recipe->origins[0].folder, stack->problem);
    return stack->n_libraries > 0;
}

static int run_add(const struct invocation *call, struct error *err)
{
    const char *name = call->words[0];
    if (text_empty(call->words[1]))
        return fail(err, ERR_INPUT, "the folder's name is empty");
    g_autofree char *folder = g_canonicalize_filename(call->words[1], NULL);
    if (stack_name_check(name, err) < 0 || check_folder(folder, err) < 0)
        return -1;
    SCOPED(arena_free) struct arena *arena = arena_new();
    SCOPED(home_close) struct home *home = home_open(err);
    if (!home || check_name_is_free(home, name, folder, arena, err) < 0)
        return -1;
    const char *python = python_of_folder(folder, arena);
    struct recipe recipes[BACKENDS];
    struct stack stacks[BACKENDS];
    for (enum backend backend = 0; backend < BACKENDS; backend++) {
        recipes[backend] = recipe_of_folder(backend, folder, arena);
        recipes[backend].python = python;
        if (examine_folder(home, &recipes[backend], &stacks[backend], arena, err) < 0)
            return -1;
    }
    if (!python && stacks[BACKEND_CPU].n_libraries + stacks[BACKEND_CUDA].n_libraries == 0)
        return fail(
            err, ERR_INPUT,
            "%s has no libcublas.so or libopenblas.so, stubs aside, and no bin/python; give a "
            "toolkit, a conda or Python environment, or a folder of libraries",
            folder);
    for (enum backend backend = 0; backend < BACKENDS; backend++) {
        if (!python && stacks[backend].n_libraries == 0)
            continue;
        if (registry_put(home, name, &recipes[backend], err) < 0)
            return -1;
        g_autofree char *versions = stack_versions(&stacks[backend]);
        printf("added %s (%s): %s\n", name, backend_names[backend], versions);
    }
    return EXIT_PASSED;
}

static struct cell version_cell(const struct stack *stack, const char *name)
{
    const struct library *library = stack_library(stack, name);
    return cell_of_text(library ? library->version : NULL);
}

static void print_stack(struct printer *printer, const struct stack *stack,
                        const struct entry *entry)
{
    const struct library *library = stack_main_library(stack);
    struct cell cells[] = {
        TEXT_CELL(stack->name),
        TEXT_CELL(backend_names[stack->backend]),
        TEXT_CELL(provenance_names[entry->provenance]),
        cell_of_text(stack->cuda),
        version_cell(stack, "cublas"),
        version_cell(stack, "cusolver"),
        version_cell(stack, "openblas"),
        cell_of_text(library ? library->path : stack->python),
        cell_of_text(stack->problem),
    };
    printer_row(printer, cells);
}

static int run_list(const struct invocation *call, struct error *err)
{
    static const char *const columns[] = {"name",     "backend",  "origin", "cuda",   "cublas",
                                          "cusolver", "openblas", "path",   "problem"};
    enum row_format format;
    if (row_format_parse(option_text(call, "format"), &format, err) < 0)
        return -1;
    SCOPED(home_close) struct home *home = home_open(err);
    SCOPED(inventory_free)
    struct inventory *inventory = home ? inventory_take(home, INVENTORY_ALL, err) : NULL;
    if (!inventory)
        return -1;
    const struct host *host = inventory_host(inventory);
    struct printer *printer = printer_new(stdout, format, columns, G_N_ELEMENTS(columns));
    for (size_t i = 0; i < host->n_stacks; i++) {
        const struct stack *stack = &host->stacks[i];
        const struct entry *entry =
            registry_find(inventory_registry(inventory), stack->name, stack->backend);
        if (entry->provenance != STACK_SYSTEM || stack->n_libraries > 0 ||
            host_has_backend(host, stack->backend))
            print_stack(printer, stack, entry);
    }
    printer_finish(printer);
    return EXIT_PASSED;
}

static int fail_not_kept(const struct registry *registry, const char *name, struct arena *arena,
                         struct error *err)
{
    const char **names = ARENA_NEW(arena, const char *, registry->n_entries);
    size_t n_names = 0;
    for (size_t i = 0; i < registry->n_entries; i++) {
        const struct entry *entry = &registry->entries[i];
        if (entry_is_kept(entry) && text_find(entry->name, names, n_names) < 0)
            names[n_names++] = entry->name;
        else if (strcmp(entry->name, name) == 0)
            return fail(
                err, ERR_INPUT,
                "%s is installed on this host; only added and fetched stacks can be removed", name);
    }
    if (n_names == 0)
        return fail(err, ERR_INPUT, "there is no stack \"%s\": none was added or fetched", name);
    return fail_unknown(err, "there is no stack", name, names, n_names);
}

static int run_remove(const struct invocation *call, struct error *err)
{
    SCOPED(arena_free) struct arena *arena = arena_new();
    SCOPED(home_close) struct home *home = home_open(err);
    if (!home)
        return -1;
    struct registry registry;
    registry_read(home, &registry, arena);
    bool removed = false, was_fetched = false;
    for (size_t i = 0; i < registry.n_entries; i++) {
        const struct entry *entry = &registry.entries[i];
        if (!entry_is_kept(entry) || !spec_matches(call->words[0], entry->name))
            continue;
        if (registry_remove(home, entry->name, entry->recipe.backend, err) < 0)
            return -1;
        printf("removed %s (%s)\n", entry->name, backend_names[entry->recipe.backend]);
        removed = true;
        was_fetched |= entry->provenance == STACK_FETCHED;
    }
    if (!removed)
        return fail_not_kept(&registry, call->words[0], arena, err);
    if (!was_fetched)
        return EXIT_PASSED;
    int lock = packages_lock(home, err);
    if (lock < 0)
        return -1;
    packages_collect(home);
    close(lock);
    return EXIT_PASSED;
}

const struct command command_stack_add = {
    .name = "stack add",
    .usage = "NAME DIR",
    .summary = "Register the libraries in a folder as a stack",
    .details = "DIR is a CUDA Toolkit, a conda environment, a Python environment, or a folder of "
               "libraries. Python tests run in the interpreter of a stack that has one. Nothing is "
               "copied. A running agent takes the stack up by itself.",
    .examples = "gpufarm stack add cuda121 /opt/toolkits/12.1\n"
                "gpufarm stack add torch27 ~/venvs/torch27",
    .min_words = 2,
    .max_words = 2,
    .run = run_add,
};

const struct command command_stack_list = {
    .name = "stack list",
    .summary = "List this host's stacks, with their versions",
    .examples = "gpufarm stack list --format json",
    .options = {stack_format_options},
    .run = run_list,
};

const struct command command_stack_remove = {
    .name = "stack remove",
    .usage = "NAME",
    .summary = "Forget a stack that was added or fetched",
    .details = "An added stack's folder is left alone. A fetched stack's files are deleted, unless "
               "another stack shares them.",
    .examples = "gpufarm stack remove cuda121\ngpufarm stack remove openblas@0.3.21",
    .min_words = 1,
    .max_words = 1,
    .run = run_remove,
};
