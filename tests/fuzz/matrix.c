/* Matrices, as YAML and as words; case keys; and files of known failures. */
#include <string.h>

#include "kernels/suites/catalog.h"
#include "kernels/suites/vendor_faults.h"
#include "schema/case/grid.h"
#include "schema/case/known.h"
#include "tests/fuzz/fuzz.h"

#define MAX_SELECTED_CASES 500 /* a larger grid is only sampled, to keep each input quick */
#define MAX_SEED_BYTES 2048

static const char *const YAML_SEEDS[] = {
    "name: nightly\n"
    "device: [A100, T4+driver=550]\n"
    "stack: [system, cuda@12.4]\n"
    "timeout: 30\n"
    "env: {NVIDIA_TF32_OVERRIDE: [0, 1]}\n"
    "exclude: [{device: P100, stack: system}]\n"
    "cases:\n"
    "  - op: gemm\n"
    "    dtype: [f16, bf16]\n"
    "    shape:\n"
    "      - {m: 8, n: 7, k: 8..32+8}\n"
    "      - {m: 16, n: 3, k: 1..64*2}\n"
    "    exclude: [{dtype: bf16, device: P100}]\n",
    "cases: [{op: syevd, n: &sizes [1, 2, 33]}, {op: gemm, m: 2, n: *sizes, k: 4}]\n",
    "cases:\n  - suite: smoke\n",
};

static const char *const WORD_SEEDS[] = {
    "gemm dtype=f32,f16 m=64 n=64 k=8..64+8 input=exact",
    "gemm n=16..4096*2 k=1..3 alpha=0,-1.5,2^-1030 transa=n,t",
    "syevd dtype=f64 n=1,2,33 input=ones seed=7",
};

static const char *const KEY_SEEDS[] = {
    "gemm alpha=0.1 batch=3 beta=-2 dtype=f16 k=5 lda=70 m=64 n=7 transb=t",
    "gemm alpha=nan impl=cublaslt k=1 m=0 n=2147483647 workspace=32MiB",
    "syevd dtype=f64 input=rank1 n=33 seed=9",
};

/* A valid case's key names that same case: the history and the runners rely on it. */
static void assert_key_reads_back(const struct test_case *test, struct arena *arena)
{
    struct error err;
    struct test_case again;
    g_autoptr(GString) key = g_string_new("");
    case_key(test, key);
    if (case_parse(builtin_catalog(), key->str, arena, &again, &err) < 0)
        g_error("%s: %s", key->str, err.text);
    for (size_t i = 0; i < test->op->n_params; i++)
        g_assert_true(param_equal(&test->op->params[i], &test->values[i], &again.values[i]));

    struct case_cost cost = case_cost(test);
    g_assert_true(cost.flops >= 0 && cost.bytes >= 0 && cost.spanned >= 0);
    g_autoptr(GString) json = g_string_new("");
    case_params_json(test, json);
    json_t *params = json_loads(json->str, 0, NULL);
    g_assert_cmpuint(json_object_size(params), ==, test->op->n_params);
    json_decref(params);
}

static int check_grid(const struct matrix *matrix, struct arena *arena, struct error *err)
{
    SCOPED(grid_free) struct grid *grid = grid_new(matrix, builtin_catalog(), err);
    if (!grid)
        return -1;
    int64_t size = grid_size(grid);
    g_assert_true(size > 0 && size <= MAX_JOBS);
    const int64_t samples[] = {0, size / 2, size - 1};
    for (size_t i = 0; i < G_N_ELEMENTS(samples); i++) {
        struct test_case test;
        grid_case(grid, samples[i], &test);
        if (case_validate(&test, err) == 0)
            assert_key_reads_back(&test, arena);
    }
    if (size > MAX_SELECTED_CASES)
        return 0;
    g_autoptr(GArray) ranges = g_array_new(FALSE, FALSE, sizeof(struct index_range));
    struct grid_target target = {.selector = "P100", .stack = "system"};
    int64_t selected = grid_select(grid, &target, ranges, err);
    g_assert_cmpint(selected, <=, size);
    return selected < 0 ? -1 : 0;
}

/* In a long suite, or one that takes in others, nearly all the time would go to unchanged text. */
static void add_yaml(struct corpus *corpus)
{
    const struct catalog *catalog = builtin_catalog();
    corpus_add_texts(corpus, YAML_SEEDS, G_N_ELEMENTS(YAML_SEEDS));
    for (size_t i = 0; i < catalog->n_suites; i++) {
        const char *yaml = catalog->suites[i].yaml;
        if (strlen(yaml) <= MAX_SEED_BYTES && !strstr(yaml, "- suite:"))
            corpus_add_text(corpus, yaml);
    }
}

static int check_yaml(struct bytes input, struct arena *arena, struct error *err)
{
    struct matrix matrix;
    if (matrix_from_yaml(&matrix, input, "fuzz.yaml", builtin_catalog(), arena, err) < 0)
        return -1;
    return check_grid(&matrix, arena, err);
}

const struct fuzz_target fuzz_yaml = {.name = "yaml", .add_seeds = add_yaml, .check = check_yaml};

static void add_words(struct corpus *corpus)
{
    corpus_add_texts(corpus, WORD_SEEDS, G_N_ELEMENTS(WORD_SEEDS));
}

static int check_words(struct bytes input, struct arena *arena, struct error *err)
{
    struct matrix matrix;
    g_auto(GStrv) words = g_strsplit(input.data, " ", -1);
    if (matrix_from_words(&matrix, words, g_strv_length(words), builtin_catalog(), arena, err) < 0)
        return -1;
    return check_grid(&matrix, arena, err);
}

const struct fuzz_target fuzz_words = {
    .name = "words", .add_seeds = add_words, .check = check_words};

static void add_keys(struct corpus *corpus)
{
    corpus_add_texts(corpus, KEY_SEEDS, G_N_ELEMENTS(KEY_SEEDS));
}

static int check_key(struct bytes input, struct arena *arena, struct error *err)
{
    struct test_case test;
    if (case_parse(builtin_catalog(), input.data, arena, &test, err) < 0)
        return -1;
    assert_key_reads_back(&test, arena);
    return 0;
}

const struct fuzz_target fuzz_case_key = {
    .name = "case_key", .add_seeds = add_keys, .check = check_key};

static void add_known(struct corpus *corpus)
{
    corpus_add_text(corpus, vendor_faults_yaml());
}

static int check_known(struct bytes input, struct arena *arena, struct error *err)
{
    struct matrix matrix = {0};
    if (known_from_yaml(&matrix, input, "known.yaml", arena, err) < 0)
        return -1;
    return known_new(&matrix, builtin_catalog(), arena, err) ? 0 : -1;
}

const struct fuzz_target fuzz_known = {
    .name = "known", .add_seeds = add_known, .check = check_known};
