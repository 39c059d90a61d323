#include "agent/runner/python_test.h"

#include "kernels/model/handed.h"
#include "kernels/ops/params.h"
#include "kernels/portable/random.h"
#include "schema/base/clock.h"

/* A right kernel that takes another road than the plain one may score this, on hard inputs. */
#define NEAR_MISS_SCORE 4

static int view_output(struct interpreter *interpreter, const struct python_output *given,
                       size_t call, struct handed_output *output, struct error *err)
{
    *output = (struct handed_output){
        .name = given->name, .is_stated = given->is_stated, .tolerance = given->tolerance};
    if (call >= given->n_got)
        return fail(err, ERR_HOST, "%s: the interpreter gave too few arrays", given->name);
    if (interpreter_view(interpreter, &given->got[call], &output->got, err) < 0 ||
        interpreter_view(interpreter, &given->reference, &output->reference, err) < 0 ||
        (!given->is_stated &&
         interpreter_view(interpreter, &given->plain, &output->plain, err) < 0))
        return -1;
    const struct tensor *others[] = {&output->reference, given->is_stated ? NULL : &output->plain};
    for (size_t i = 0; i < G_N_ELEMENTS(others) && others[i]; i++)
        if (memcmp(&others[i]->extent, &output->got.extent, sizeof(struct extent)) != 0)
            return fail(err, ERR_HOST, "%s: the interpreter gave arrays of two shapes",
                        given->name);
    return 0;
}

static size_t count_stated(const struct python_reply *reply)
{
    size_t stated = 0;
    for (size_t i = 0; i < reply->n_outputs; i++)
        stated += reply->outputs[i].is_stated;
    return stated;
}

static const char *describe_method(const struct python_reply *reply)
{
    size_t stated = count_stated(reply);
    if (stated == reply->n_outputs)
        return "full; stated tolerance";
    return stated ? "full; stated tolerances and a plain implementation's error"
                  : "full; limits from a plain implementation's error";
}

/* An output that cannot be judged does not hide another that is wrong. */
static struct result judge(struct interpreter *interpreter, const struct python_reply *reply,
                           size_t call, double limit_override, struct arena *arena)
{
    struct verdict verdict = verdict_new(arena, limit_override);
    const char *obstacle = NULL;
    uint64_t digest = 0;
    int64_t elements = 0;
    for (size_t i = 0; i < reply->n_outputs; i++) {
        struct handed_output output;
        struct error cause;
        if (view_output(interpreter, &reply->outputs[i], call, &output, &cause) < 0 ||
            handed_judge(&output, &verdict, &cause) < 0) {
            obstacle = obstacle ? obstacle : arena_text(arena, cause.text);
            continue;
        }
        digest = hash_mix(digest + handed_digest(&output));
        elements += extent_volume(output.got.extent);
    }
    if (verdict.status == STATUS_PASS && obstacle)
        return result_unmeasured(0, STATUS_ERROR, obstacle);
    if (verdict.status == STATUS_PASS && elements == 0)
        return result_unmeasured(0, STATUS_UNSUPPORTED,
                                 "nothing can be checked: no output has an element");
    verdict.method = describe_method(reply);
    verdict.lacked_stall = reply->lacked_stall;
    struct result result = verdict_result(&verdict, 0);
    if (result.status == STATUS_FAIL && result.score <= NEAR_MISS_SCORE && limit_override == 0 &&
        count_stated(reply) == 0)
        result.reason = arena_printf(arena,
                                     "%s; if it may be a few times less accurate than the plain "
                                     "implementation, state a tolerance=",
                                     result.reason);
    result.has_digest = true;
    result.digest = (int64_t)digest;
    return result;
}

static struct result run_once(struct interpreter *interpreter, const struct test_case *test,
                              int64_t limit_ms, struct arena *arena)
{
    struct error cause;
    if (interpreter_reset_arrays(interpreter, 0, &cause) < 0)
        return result_unmeasured(0, STATUS_ERROR, arena_text(arena, cause.text));
    json_t *request = json_pack("{ss ss so}", "do", "test", "name", strchr(test->op->name, ':') + 1,
                                "params", interpreter_params(test));
    struct python_reply reply = interpreter_ask(interpreter, request, limit_ms, arena);
    if (reply.status != STATUS_PASS)
        return result_unmeasured(0, reply.status, reply.reason);

    double limit_override = common_value(test, COMMON_LIMIT)->re;
    struct result result = judge(interpreter, &reply, 0, limit_override, arena);
    for (int64_t call = 1; call < reply.calls && result.status == STATUS_PASS; call++) {
        struct result later = judge(interpreter, &reply, (size_t)call, limit_override, arena);
        if (later.status == STATUS_PASS)
            continue;
        result = later;
        result.reason = arena_printf(arena,
                                     "%s; its first call had passed, so it may leave stale memory, "
                                     "work on another stream, or keep what belongs in state=",
                                     later.reason);
    }
    return result;
}

struct result python_test_run(struct interpreter *interpreter, const struct test_case *test,
                              int64_t limit_ms, struct arena *arena)
{
    g_autoptr(GHashTable) digests = g_hash_table_new(NULL, NULL);
    int64_t deadline_ms = clock_steady_ms() + limit_ms, runs = 0;
    struct result result;
    do {
        result =
            run_once(interpreter, test, runs ? deadline_ms - clock_steady_ms() : limit_ms, arena);
        g_hash_table_add(digests, GSIZE_TO_POINTER(result.digest));
    } while (++runs < common_value(test, COMMON_REPEAT)->i && result.status == STATUS_PASS);
    result_note_repeats(&result, runs, g_hash_table_size(digests), arena);
    return result;
}
