/* cuBLAS's and cuBLASLt's logs, as far as the cases that they become. */
#include "coordinator/import/call_case.h"
#include "kernels/suites/catalog.h"
#include "tests/fuzz/fuzz.h"

struct visit {
    const struct translator *translator;
    struct arena *arena;
    int cases;
};

static void add_logs(struct corpus *corpus)
{
    static const char *const seeds[] = {
        "I! cuBLAS (v13.1.0) function cublasStatus_t cublasSgemv_v2(cublasHandle_t) called:\n"
        "i!  trans: type=cublasOperation_t; val=CUBLAS_OP_T(1)\n"
        "i!  m: type=int; val=48\n"
        "i!  n: type=int; val=64\n"
        "i!  lda: type=int; val=48\n"
        "i!  incx: type=int; val=1\n"
        "i!  incy: type=int; val=1\n"
        "i! Time: 2027-01-02T13:04:57\n"
        "i!Process=666; Thread=1; GPU=0; MathMode=CUBLAS_DEFAULT_MATH\n",
        "[2027-01-02 13:04:58][cublasLt][666][Trace][cublasLtSSSMatmul] "
        "Adesc=[type=R_32F rows=48 cols=64 ld=48] Bdesc=[type=R_32F rows=48 cols=64 ld=48] "
        "Cdesc=[type=R_32F rows=64 cols=64 ld=64] Ddesc=[type=R_32F rows=64 cols=64 ld=64] "
        "computeDesc=[computeType=COMPUTE_32F scaleType=R_32F transa=OP_T] "
        "workSpaceSizeInBytes=196608 beta=0 outOfPlace=0\n",
    };
    corpus_add_texts(corpus, seeds, G_N_ELEMENTS(seeds));
}

/* Whatever a log says, a case made from it can be run. */
static void check_call(const struct logged_call *call, void *context)
{
    struct visit *visit = context;
    struct translation translation = call_translate(visit->translator, call, visit->arena);
    if (!translation.key)
        return;
    struct test_case test;
    struct error err;
    if (case_parse(builtin_catalog(), translation.key, visit->arena, &test, &err) < 0)
        g_error("%s: %s", translation.key, err.text);
    visit->cases++;
}

static int check_log(struct bytes input, struct arena *arena, struct error *err)
{
    SCOPED(translator_free) struct translator *translator = translator_new(builtin_catalog());
    struct visit visit = {translator, arena, 0};
    FILE *log = fmemopen((void *)input.data, input.size, "r");
    g_assert_nonnull(log);
    int rc = call_log_read(log, check_call, &visit, err);
    fclose(log);
    return rc < 0 || visit.cases > 0 ? rc : fail(err, ERR_INPUT, "no case");
}

const struct fuzz_target fuzz_call_log = {
    .name = "call_log", .add_seeds = add_logs, .check = check_log};
