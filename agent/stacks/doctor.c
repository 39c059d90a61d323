/* `doctor`: whether this host can run jobs, and if not, why not and what to do. */
#include <errno.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "agent/stacks/commands.h"
#include "agent/stacks/inventory.h"
#include "agent/stacks/sources.h"
#include "schema/base/log.h"
#include "schema/base/rows.h"
#include "schema/base/text.h"
#include "schema/stack/files.h"
#include "schema/stack/fit.h"
#include "schema/stack/python.h"
#include "schema/stack/variables.h"

#define BYTES_PER_GIB (1024.0 * 1024 * 1024)
#define LEAST_FREE_BYTES (1 << 20) /* what a small run adds to the history's log */

enum finding { FINDING_OK, FINDING_NOTE, FINDING_PROBLEM, FINDINGS };
static const char *const finding_names[FINDINGS] = {"ok", "note", "problem"};

struct checkup {
    const struct host *host;
    struct printer *printer;
    struct arena *arena;
    int problems;
};

static void report(struct checkup *checkup, enum finding finding, const char *subject,
                   const char *detail)
{
    struct cell cells[] = {TEXT_CELL(finding_names[finding]), TEXT_CELL(subject),
                           TEXT_CELL(detail)};
    printer_row(checkup->printer, cells);
    checkup->problems += finding == FINDING_PROBLEM;
}

static void check_home(struct checkup *checkup, const struct home *home)
{
    struct statvfs disk;
    const char *trouble = NULL;
    if (access(home->path, W_OK) < 0 || statvfs(home->path, &disk) < 0)
        trouble = g_strerror(errno);
    else if (disk.f_blocks > 0 && disk.f_bavail * disk.f_frsize < LEAST_FREE_BYTES)
        trouble = "its disk is full";
    if (trouble)
        report(checkup, FINDING_PROBLEM, "home",
               arena_printf(checkup->arena,
                            "%s cannot be written: %s; mend that, or set GPUFARM_HOME", home->path,
                            trouble));
    else
        report(checkup, FINDING_OK, "home",
               arena_printf(checkup->arena, "%s%s", home->path,
                            home->on_network ? ", on a network disk" : ""));
}

static void check_settings(struct checkup *checkup, const struct home *home)
{
    struct config config;
    struct settings settings;
    struct error why;
    int rc = config_load(home, NULL, checkup->arena, &config, &why);
    if (rc == 0) {
        settings_adopt(&config);
        rc = settings_read(&settings, checkup->arena, &why);
    }
    if (rc < 0)
        report(checkup, FINDING_PROBLEM, "settings", why.text);
}

static void check_device(struct checkup *checkup, const struct device *device)
{
    struct arena *arena = checkup->arena;
    const char *subject = arena_printf(arena, "device %s", device->model);
    if (!text_empty(device->problem)) {
        report(checkup, FINDING_PROBLEM, subject, device->problem);
        return;
    }
    const char *detail = arena_printf(arena, "%s, %s, %.0f GiB", device->product, device->arch,
                                      device->memory_bytes / BYTES_PER_GIB);
    if (device->backend == BACKEND_CUDA)
        detail = arena_printf(arena, "%s, %s, driver %s for CUDA %d.%d (%s)", detail, device->uuid,
                              device->driver, (int)(device->cuda_api / CUDA_API_PER_MAJOR),
                              (int)(device->cuda_api % CUDA_API_PER_MAJOR / CUDA_API_PER_MINOR),
                              device->libcuda_path);
    report(checkup, FINDING_OK, subject, detail);
}

/* The back end that a run uses unless it is told otherwise. */
static enum backend default_backend(const struct host *host)
{
    return host_has_backend(host, BACKEND_CUDA) ? BACKEND_CUDA : BACKEND_CPU;
}

static bool is_first_of_model(const struct host *host, const struct device *device)
{
    for (const struct device *earlier = host->devices; earlier < device; earlier++) {
        if (strcmp(earlier->model, device->model) == 0)
            return false;
    }
    return true;
}

/* A toolkit that is merely installed here need not suit the cards. */
static void check_fit(struct checkup *checkup, const struct stack *stack, const char *subject,
                      enum finding if_unfit)
{
    const struct host *host = checkup->host;
    for (const struct device *device = host->devices; device < host->devices + host->n_devices;
         device++) {
        struct error why;
        if (device->backend == stack->backend && text_empty(device->problem) &&
            is_first_of_model(host, device) && stack_fit(stack, device, &why) < 0)
            report(checkup, if_unfit, subject, why.text);
    }
}

static void check_stack(struct checkup *checkup, const struct stack *stack,
                        enum provenance provenance)
{
    struct arena *arena = checkup->arena;
    bool has_device = host_has_backend(checkup->host, stack->backend);
    if (provenance == STACK_SYSTEM && stack->n_libraries == 0 && !has_device)
        return;
    bool is_wanted = provenance == STACK_SYSTEM ? stack->backend == default_backend(checkup->host)
                                                : provenance != STACK_FOUND && has_device;
    enum finding if_unusable = is_wanted ? FINDING_PROBLEM : FINDING_NOTE;
    const char *subject =
        arena_printf(arena, "stack %s (%s)", stack->name, backend_names[stack->backend]);
    if (!text_empty(stack->problem)) {
        report(checkup, if_unusable, subject, stack->problem);
        return;
    }
    g_autofree char *versions = stack_versions(stack);
    if (python_is_all_of(stack)) {
        report(checkup, FINDING_OK, subject,
               arena_printf(arena, "%s in %s; for Python tests only", versions, stack->python));
        return;
    }
    g_autofree char *folder = g_path_get_dirname(stack_main_library(stack)->path);
    report(checkup, FINDING_OK, subject,
           arena_printf(arena, "%s in %s%s", versions, folder,
                        has_device ? "" : "; this host has no NVIDIA card to run it"));
    check_fit(checkup, stack, subject, if_unusable);
}

/* gpufarm loads by absolute path, but the programs that it stands in for may not. */
static void check_shadowing(struct checkup *checkup, const struct library *library)
{
    const char *search_path = g_getenv("LD_LIBRARY_PATH");
    g_autofree char *name = g_path_get_basename(library->path);
    char *version = strstr(name, ".so.");
    if (!search_path || !version)
        return;
    version += strlen(".so.");
    version[strcspn(version, ".")] = '\0';
    g_auto(GStrv) folders = g_strsplit(search_path, ":", -1);
    for (char **folder = folders; *folder; folder++) {
        g_autofree char *other = g_build_filename(*folder, name, NULL);
        if (!g_file_test(other, G_FILE_TEST_EXISTS))
            continue;
        if (strcmp(path_resolved(other, checkup->arena), library->path) != 0)
            report(checkup, FINDING_NOTE, "LD_LIBRARY_PATH",
                   arena_printf(checkup->arena,
                                "other programs get %s, mixed with the system stack, in place of "
                                "%s; take its folder out, or test it with `gpufarm stack add`",
                                other, library->path));
        return;
    }
}

static void check_environment(struct checkup *checkup)
{
    const struct stack *system = host_stack(checkup->host, SYSTEM_STACK, BACKEND_CUDA);
    for (size_t i = 0; system && i < system->n_libraries; i++)
        check_shadowing(checkup, &system->libraries[i]);
    g_auto(GStrv) names = g_listenv();
    for (char **name = names; *name; name++) {
        if (variable_matters(*name))
            report(checkup, FINDING_NOTE, *name,
                   arena_printf(checkup->arena,
                                "\"%s\" can change results on %s, and is recorded with them",
                                g_getenv(*name), backend_names[variable_backend(*name)]));
    }
}

static int run_doctor(const struct invocation *call, struct error *err)
{
    static const char *const columns[] = {"status", "check", "detail"};
    enum row_format format;
    if (row_format_parse(option_text(call, "format"), &format, err) < 0)
        return -1;
    SCOPED(home_close) struct home *home = home_open(err);
    SCOPED(inventory_free)
    struct inventory *inventory = home ? inventory_take(home, INVENTORY_FRESH, err) : NULL;
    if (!inventory)
        return -1;
    SCOPED(arena_free) struct arena *arena = arena_new();
    const struct host *host = inventory_host(inventory);
    struct checkup checkup = {host, printer_new(stdout, format, columns, G_N_ELEMENTS(columns)),
                              arena, 0};
    check_home(&checkup, home);
    check_settings(&checkup, home);
    for (size_t i = 0; i < host->n_devices; i++)
        check_device(&checkup, &host->devices[i]);
    for (size_t i = 0; i < host->n_stacks; i++) {
        const struct stack *stack = &host->stacks[i];
        check_stack(
            &checkup, stack,
            registry_find(inventory_registry(inventory), stack->name, stack->backend)->provenance);
    }
    check_environment(&checkup);
    printer_finish(checkup.printer);
    fflush(stdout);
    if (checkup.problems > 0)
        log_note("%s has %d problem%s", host->name, checkup.problems,
                 checkup.problems == 1 ? "" : "s");
    return checkup.problems > 0 ? EXIT_FAILED : EXIT_PASSED;
}

const struct command command_doctor = {
    .name = "doctor",
    .summary = "Check this host's devices, driver and stacks",
    .details = "Each problem is named with its path and its cure, and makes the exit status 1. "
               "Nothing is taken from the cache.",
    .examples = "gpufarm doctor",
    .options = {stack_format_options},
    .run = run_doctor,
};
