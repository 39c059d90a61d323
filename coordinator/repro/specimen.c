#include "coordinator/repro/specimen.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "coordinator/report/summary.h"
#include "coordinator/sched/sched.h"
#include "kernels/suites/catalog.h"
#include "schema/base/text.h"

#define MS_PER_S 1000.0

int specimen_load(struct source *source, int64_t result, struct arena *arena,
                  struct specimen *specimen, struct error *err)
{
    SCOPED(query_close)
    struct query *row = QUERY(
        source,
        "SELECT case_key, status, reason, method, detail, flaky, score, environment, code_hash,"
        "  (SELECT rmse / score FROM outputs WHERE result = ?1 ORDER BY score DESC) AS rmse_limit,"
        "  (SELECT json_extract(matrix, '$.timeout_ms') FROM runs WHERE id = run) AS timeout_ms "
        "FROM results WHERE id = ?1",
        INT_CELL(result));
    if (query_expect(row, err, "this history has no result r%" PRId64, result) < 0)
        return -1;
    if (query_cell(row, "code_hash").kind != CELL_NULL)
        return fail(err, ERR_INPUT,
                    "r%" PRId64 " ran your own code, and a reproducer calls a vendor's; `gpufarm "
                    "replay` runs that build again",
                    result);
    SCOPED(environments_free) struct environments *environments = environments_new(source, arena);
    *specimen = (struct specimen){
        .id = result,
        .case_key = query_keep(row, "case_key", arena),
        .reason = query_keep(row, "reason", arena),
        .method = query_keep(row, "method", arena),
        .detail = query_keep(row, "detail", arena),
        .status = status_from_name(query_text(row, "status")),
        .flaky = query_int(row, "flaky"),
        .score = query_real(row, "score"),
        .rmse_limit = query_real(row, "rmse_limit"),
        .timeout_ms = query_int(row, "timeout_ms"),
        .env = environments_get(environments, query_int(row, "environment"), err),
    };
    if (!specimen->env)
        return -1;
    return case_parse(builtin_catalog(), specimen->case_key, arena, &specimen->test, err);
}

static void describe_libraries(const struct environment *environment, struct variables *variables)
{
    for (size_t i = 0; i < environment->n_libraries; i++) {
        const struct library *library = &environment->libraries[i];
        const char *item = arena_printf(variables->arena, "library%zu", i);
        g_autofree char *file = g_path_get_basename(library->path);
        variable_set_text(variables, item, "name", library->name);
        variable_set_text(variables, item, "version", library->version);
        variable_set_text(variables, item, "file", file);
        variable_set_text(variables, item, "sha256", library->sha256);
        variable_add_item(variables, "libraries", item);
    }
}

static void describe_environment(const struct env_record *record, struct variables *variables)
{
    const struct environment *environment = &record->environment;
    const struct device *device = &environment->device;
    variable_set_text(variables, NULL, "backend", backend_names[device->backend]);
    variable_set_text(variables, NULL, "product", device->product);
    variable_set_text(variables, NULL, "arch", device->arch);
    variable_set_text(variables, NULL, "driver", device->driver);
    variable_set_text(variables, NULL, "toolkit", environment->cuda);
    describe_libraries(environment, variables);
    static const char *const tested[] = {"cublas", "cusolver", "openblas"};
    for (size_t i = 0; i < G_N_ELEMENTS(tested); i++)
        variable_set_text(variables, "version", tested[i], env_factor(record, tested[i]));

    g_autoptr(GString) settings = g_string_new(NULL);
    for (size_t i = 0; i < environment->n_variables; i++) {
        g_autofree char *value = text_shell_word(environment->variables[i].value);
        g_autofree char *name = text_shell_word(environment->variables[i].name);
        g_string_append_printf(settings, "%s=%s ", name, value);
    }
    variable_set_text(variables, NULL, "settings", settings->str);
}

/* The first output that failed, and its first wrong element. */
static void describe_detail(const struct specimen *specimen, struct variables *variables)
{
    json_auto_t *detail = json_loads(specimen->detail, 0, NULL);
    json_t *output = json_array_get(json_object_get(detail, "outputs"), 0);
    variable_set_text(variables, NULL, "output",
                      json_string_value(json_object_get(output, "name")));
    variable_set_text(variables, NULL, "rule", json_string_value(json_object_get(output, "rule")));

    json_int_t row, col, member;
    const char *got, *wanted;
    if (json_unpack(json_array_get(json_object_get(output, "examples"), 0), "{s[III] ss ss}", "at",
                    &row, &col, &member, "got", &got, "wanted", &wanted) < 0)
        return;
    variable_set(variables, "example", "at", "(%lld, %lld)", (long long)row, (long long)col);
    variable_set(variables, "example", "member", "%lld", (long long)member);
    variable_set_text(variables, "example", "got", got);
    variable_set_text(variables, "example", "wanted", wanted);
    variable_set(variables, "example", "integer", "%" PRId64, g_ascii_strtoll(wanted, NULL, 10));
}

/* The faults for which a program needs more than its usual check. */
static const char *fault_of(const struct specimen *specimen)
{
    if (strstr(specimen->reason, "the call wrote outside"))
        return "outside";
    if (strstr(specimen->reason, "the call changed its input"))
        return "input";
    if (strstr(specimen->reason, "which is the reference, failed"))
        return "witness";
    return status_names[specimen->status];
}

void specimen_describe(const struct specimen *specimen, struct variables *variables)
{
    variable_set_text(variables, NULL, "case", specimen->case_key);
    variable_set_text(variables, NULL, "reason", specimen->reason);
    variable_set_text(variables, NULL, "fault", fault_of(specimen));
    variable_set(variables, NULL, "flaky", "%d", specimen->flaky);
    variable_set(variables, NULL, "exact", "%d", g_str_has_suffix(specimen->method, "to the bit"));
    int64_t timeout_ms = specimen->timeout_ms > 0 ? specimen->timeout_ms : DEFAULT_JOB_TIMEOUT_MS;
    variable_set(variables, NULL, "hang_s", "%.0f", ceil(timeout_ms / MS_PER_S));
    if (isfinite(specimen->rmse_limit))
        variable_set(variables, NULL, "rmse_limit", "%.3g", specimen->rmse_limit);
    describe_detail(specimen, variables);
    describe_environment(specimen->env, variables);
}
