#include "kernels/model/verdict.h"

#include <inttypes.h>
#include <math.h>

/* `method` says so if an element may be off by more than this share of a typical one. */
#define NOTABLE_SHARE 0.05

struct verdict verdict_new(struct arena *arena, double limit_override)
{
    return (struct verdict){.arena = arena,
                            .limit_override = limit_override,
                            .status = STATUS_PASS,
                            .reason = "",
                            .method = "full"};
}

static void fail_with(struct verdict *verdict, const char *reason)
{
    if (verdict->status != STATUS_PASS)
        return;
    verdict->status = STATUS_FAIL;
    verdict->reason = reason;
}

void verdict_fail(struct verdict *verdict, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *reason = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    verdict->unmeasurable = true;
    fail_with(verdict, arena_text(verdict->arena, reason));
}

static struct output output_unmeasured(const char *name)
{
    return (struct output){name, NAN, NAN, NAN, NAN, NAN, NAN, NAN, 0, NAN, INFINITY};
}

static double typical_size(const struct output *output)
{
    return output->rmse / output->rel_l2;
}

static bool is_overridden(const struct verdict *verdict, const struct output *output)
{
    return verdict->limit_override > 0 && !verdict->limit_is_in_bounds &&
           !isnan(output->max_abs + output->rmse + output->rel_l2);
}

static double overridden_score(const struct verdict *verdict, const struct output *output)
{
    return error_ratio(output->max_abs, verdict->limit_override * typical_size(output));
}

/* Returns whether the output passes. */
static bool append_output(struct verdict *verdict, struct output output)
{
    if (isnan(output.score))
        output.score = INFINITY;
    ARENA_APPEND(verdict->arena, verdict, outputs, output);
    return output.score <= 1;
}

static struct output measure(const char *name, const struct tally *tally)
{
    struct output output = output_unmeasured(name);
    output.nonfinite = (int64_t)tally->nonfinite;
    if (tally->measured == 0)
        return output;
    double count = (double)tally->measured;
    output.max_abs = tally->max_abs;
    output.mean_abs = tally->abs_sum / count;
    output.rmse = tally_rms(tally, tally->errors);
    output.max_rel = tally->max_rel;
    output.mean_rel = tally->rel_sum / count;
    output.rel_l2 = error_ratio(squares_root(tally->errors), squares_root(tally->values));
    output.max_ulp = tally->max_ulp;
    output.expected_rmse = tally_rms(tally, tally->expected);
    return output;
}

/* The rule that an output comes nearest to breaking, or breaks worst. */
struct finding {
    enum rule rule;
    double score;
    uint64_t count; /* of the elements that break it */
};

static struct finding worst_finding(const struct verdict *verdict, const struct output *output,
                                    const struct tally *tally)
{
    if (tally->unwritten)
        return (struct finding){RULE_WRITTEN, INFINITY, tally->unwritten};
    if (tally->wrong_special)
        return (struct finding){RULE_SPECIAL, INFINITY, tally->wrong_special};
    if (is_overridden(verdict, output))
        return (struct finding){RULE_OVERRIDE, overridden_score(verdict, output), 0};
    if (tally->wrong_exact)
        return (struct finding){RULE_EXACT, INFINITY, tally->wrong};
    uint64_t rounded = tally->measured - tally->exact;
    double rms_score = rounded ? sqrt(tally->spent / (double)rounded) : 0;
    if (tally->wrong || tally->max_score >= rms_score)
        return (struct finding){RULE_ELEMENT, tally->max_score, tally->wrong};
    return (struct finding){RULE_RMSE, rms_score, 0};
}

static const char *describe_finding(struct arena *arena, const char *name, struct finding finding,
                                    int64_t elements)
{
    static const char *const faults[] = {
        [RULE_WRITTEN] = "were never written, or came from memory that must not be read",
        [RULE_SPECIAL] = "are not finite where they should be, or the reverse",
        [RULE_EXACT] = "are wrong, where the data allow no rounding error",
        [RULE_ELEMENT] = "are further off than rounding can explain",
    };
    if (finding.rule == RULE_RMSE)
        return arena_printf(arena, "%s: precision was lost: the RMSE is %.3g times its limit", name,
                            finding.score);
    if (finding.rule == RULE_OVERRIDE)
        return arena_printf(arena, "%s: the largest error is %.3g times the given limit", name,
                            finding.score);
    return arena_printf(arena, "%s: %" PRIu64 " of %" PRId64 " elements %s", name, finding.count,
                        elements, faults[finding.rule]);
}

double method_figure(double share)
{
    double decade = pow(10, floor(log10(share)));
    return decade * (share <= 2 * decade ? 2 : share <= 5 * decade ? 5 : 10);
}

/* The least error, over a typical element's size, that a screened output could not have hidden:
 * rounding may mask as much again as the threshold or the limit. */
static const char *screened_method(struct arena *arena, const struct tally *tally)
{
    double seen = 2 * fmax(tally->screen_threshold, tally->max_limit);
    double share = error_ratio(seen, tally_rms(tally, tally->values));
    if (seen == 0)
        return "screened to the bit; metrics sampled";
    if (!isfinite(share))
        return "screened; metrics sampled";
    return arena_printf(arena, "screened to %.0e of a typical element; metrics sampled",
                        method_figure(share));
}

static void note_method(struct verdict *verdict, const char *name, const struct tally *tally)
{
    double typical = tally_rms(tally, tally->values);
    /* An output that cancels to zero has no typical size, and a screen states its own reach. */
    double share = typical > 0 && !tally->screened ? tally->max_limit / typical : 0;
    if (share > verdict->widest_share) {
        verdict->widest_share = share;
        verdict->widest_output = name;
    }
    if (tally->screened)
        verdict->method = screened_method(verdict->arena, tally);
    else if (verdict->n_outputs == 0 && tally->exact > 0 && tally->exact == tally->measured)
        verdict->method = "full, to the bit";
    else if (tally->exact < tally->measured && !strcmp(verdict->method, "full, to the bit"))
        verdict->method = "full";
}

static const char *method_in_full(const struct verdict *verdict)
{
    if (verdict->widest_share <= NOTABLE_SHARE || verdict->limit_override > 0)
        return verdict->method;
    if (verdict->widest_share > 1)
        return arena_printf(verdict->arena, "%s; parts of %s may be off by over a typical element",
                            verdict->method, verdict->widest_output);
    return arena_printf(verdict->arena, "%s; parts of %s may be off by %g of a typical element",
                        verdict->method, verdict->widest_output,
                        method_figure(verdict->widest_share));
}

void verdict_add_tallied(struct verdict *verdict, const char *name, struct tensor got,
                         const struct tally *tally, const struct faults *faults, enum rule own_rule)
{
    struct output output = measure(name, tally);
    struct finding finding = worst_finding(verdict, &output, tally);
    output.score = finding.score;
    if (append_output(verdict, output))
        return;
    fail_with(verdict, describe_finding(verdict->arena, name, finding, extent_volume(got.extent)));
    uint64_t wrong = finding.rule == RULE_OVERRIDE ? 0 : tally->wrong;
    enum rule rule = own_rule == RULES || finding.rule == RULE_OVERRIDE ? finding.rule : own_rule;
    ARENA_APPEND(verdict->arena, verdict, details,
                 detail_of_output(verdict->arena, name, rule, got, wrong, faults));
}

void verdict_add_comparison(struct verdict *verdict, const char *name, struct tensor got,
                            const struct tally *tally, const struct faults *faults)
{
    note_method(verdict, name, tally);
    verdict_add_tallied(verdict, name, got, tally, faults, RULES);
}

static const char *join_details(const struct verdict *verdict)
{
    if (verdict->n_details == 0)
        return "";
    g_autoptr(GString) json = g_string_new("{\"outputs\":[");
    for (size_t i = 0; i < verdict->n_details; i++)
        g_string_append_printf(json, "%s%s", i ? "," : "", verdict->details[i]);
    return arena_printf(verdict->arena, "%s]}", json->str);
}

struct result verdict_result(const struct verdict *verdict, int64_t job)
{
    struct result result = result_unmeasured(job, verdict->status, verdict->reason);
    if (verdict->status != STATUS_PASS && verdict->status != STATUS_FAIL)
        return result;
    bool has_score =
        !verdict->unmeasurable && (verdict->n_outputs || verdict->status == STATUS_PASS);
    result.score = has_score ? 0 : INFINITY;
    for (size_t i = 0; i < verdict->n_outputs; i++)
        result.score = fmax(result.score, verdict->outputs[i].score);
    if (verdict->limit_override > 0)
        result.limit_override = verdict->limit_override;
    result.method = method_in_full(verdict);
    if (verdict->lacked_stall)
        result.method = arena_printf(
            verdict->arena,
            "%s; with no second context, a short kernel on another stream may be missed",
            result.method);
    result.outputs = verdict->outputs;
    result.n_outputs = verdict->n_outputs;
    result.detail = join_details(verdict);
    return result;
}

bool output_max_rel_is_near_zero(const struct output *output)
{
    const double large = 100; /* times the relative error of the whole */
    const double near_zero = 0.1;
    /* The element with the largest relative error is wanted to be at most max_abs / max_rel. */
    return output->max_rel > large * output->rel_l2 &&
           output->max_abs / output->max_rel < near_zero * typical_size(output);
}
