#include "coordinator/analysis/bisection_use.h"

#include "schema/base/text.h"

/* Releases that went unused; one alone may have crashed before its first call. */
#define ENOUGH_TO_STOP 2

/* Whether a library of the stack's, whose name starts so, was bound. */
static bool uses(const struct evidence *evidence, const char *prefix)
{
    const struct environment *environment = evidence->environment;
    for (size_t i = 0; environment && i < environment->n_libraries; i++) {
        const struct library *library = &environment->libraries[i];
        bool is_driver = strcmp(library->name, "libcuda") == 0;
        bool is_package = text_empty(library->sha256);
        if (!library->unbound && !is_package && g_str_has_prefix(library->name, prefix) &&
            (*prefix || !is_driver) && !g_str_has_prefix(library->name, FOREIGN_LIBRARY_PREFIX))
            return true;
    }
    return false;
}

/* Other components change along with the one that names the releases, and a change is traced to
 * whichever made it. But finding no change says something only of what was used. */
static const char *swapped_prefix(const struct bisection *bisection, const struct search_step *next)
{
    const char *lead = bisection->plan.lead;
    if (bisection->request.over == OVER_DRIVER)
        return "libcuda";
    bool any_will_do = next->n_probes > 0 || next->outcome == OUTCOME_CHANGED ||
                       strcmp(lead, component_names[COMPONENT_CUDA]) == 0;
    return any_will_do ? "" : lead;
}

const char *bisection_blindness(const struct bisection *bisection, const struct evidence *evidence,
                                const struct search_step *next, struct arena *arena)
{
    static const char *const subjects[CODE_KINDS] = {
        [CODE_LIBRARY] = "plugin", [CODE_PYTHON] = "test", [CODE_COMMAND] = "command"};
    const struct matrix *matrix = &bisection->request.matrix;
    const struct bisection_plan *plan = &bisection->plan;
    if (matrix->n_codes == 0)
        return NULL;
    const char *subject = subjects[matrix->codes->kind];
    const char *prefix = swapped_prefix(bisection, next);
    const char *idle_pass = NULL;
    size_t used = 0, unused = 0;
    for (size_t i = 0; i < plan->n_candidates; i++) {
        if (!point_is_tested(&evidence[i].point) || candidate_is_environment(&plan->candidates[i]))
            continue;
        enum status status = point_status(&evidence[i].point);
        if (status == STATUS_UNSUPPORTED)
            continue;
        bool was_used = uses(&evidence[i], prefix);
        used += was_used;
        unused += !was_used;
        if (!was_used && status == STATUS_PASS)
            idle_pass = plan->candidates[i].label;
    }
    if (used == 0 && unused >= ENOUGH_TO_STOP)
        return arena_printf(arena,
                            "the %s never used the %s that was swapped in: it called none of "
                            "its functions, and may link its own statically",
                            subject, plan->lead);
    if (idle_pass && next->n_probes == 0)
        return arena_printf(arena, "the %s passed on %s, but never used that %s", subject,
                            idle_pass, plan->lead);
    return NULL;
}
