#include "coordinator/import/call_case.h"

#include <string.h>

#include "schema/base/record.h"
#include "schema/base/text.h"

#define UNREADABLE "its entry is cut short, or mixed with another thread's"

/* A log's word, without its prefix, and ours. A table ends with an empty row. */
static const struct pair dtypes[] = {{"R_64F", "f64"},
                                     {"R_32F", "f32"},
                                     {"R_16F", "f16"},
                                     {"R_16BF", "bf16"},
                                     {"R_8F_E4M3", "e4m3"},
                                     {"R_8F_E5M2", "e5m2"},
                                     {"R_8I", "i8"},
                                     {"R_32I", "i32"},
                                     {"C_32F", "c64"},
                                     {"C_64F", "c128"},
                                     {0}};
static const struct pair letters[] = {{"S", "f32"},  {"D", "f64"}, {"C", "c64"},
                                      {"Z", "c128"}, {"H", "f16"}, {0}};
/* Before cuBLAS 11, and in its older calls, a data type stands for the compute type. */
static const struct pair computes[] = {{"COMPUTE_64F", "f64"},
                                       {"COMPUTE_64F_PEDANTIC", "f64"},
                                       {"COMPUTE_32F", "f32"},
                                       {"COMPUTE_32F_PEDANTIC", "f32"},
                                       {"COMPUTE_32F_FAST_TF32", "tf32"},
                                       {"COMPUTE_16F", "f16"},
                                       {"COMPUTE_16F_PEDANTIC", "f16"},
                                       {"COMPUTE_32I", "i32"},
                                       {"COMPUTE_32I_PEDANTIC", "i32"},
                                       {"R_64F", "f64"},
                                       {"R_32F", "f32"},
                                       {"R_16F", "f16"},
                                       {"R_32I", "i32"},
                                       {0}};
static const struct pair transposes[] = {{"OP_N", "n"}, {"OP_T", "t"}, {"OP_C", "c"}, {0}};
static const struct pair sides[] = {{"SIDE_LEFT", "l"}, {"SIDE_RIGHT", "r"}, {0}};
static const struct pair triangles[] = {{"FILL_MODE_LOWER", "l"}, {"FILL_MODE_UPPER", "u"}, {0}};
static const struct pair diagonals[] = {{"DIAG_NON_UNIT", "n"}, {"DIAG_UNIT", "u"}, {0}};
static const struct pair epilogues[] = {{"EPILOGUE_DEFAULT", "none"},
                                        {"EPILOGUE_RELU", "relu"},
                                        {"EPILOGUE_GELU", "gelu"},
                                        {"EPILOGUE_BIAS", "bias"},
                                        {"EPILOGUE_RELU_BIAS", "relu_bias"},
                                        {"EPILOGUE_GELU_BIAS", "gelu_bias"},
                                        {0}};

/* The first obstacle stands, so the steps below need not check for one. */
struct builder {
    const struct logged_call *call;
    GString *words;
    GString *strides; /* more words, which the case may have to do without */
    struct translation result;
    struct arena *arena;
};

static void refuse(struct builder *builder, const char *obstacle)
{
    if (!builder->result.obstacle)
        builder->result.obstacle = obstacle;
}

static const char *field(const struct builder *builder, const char *name)
{
    return g_hash_table_lookup(builder->call->fields, name);
}

static bool field_has(const struct builder *builder, const char *name, const char *part)
{
    return field(builder, name) && strstr(field(builder, name), part);
}

static int64_t number(struct builder *builder, const char *name)
{
    int64_t value = 0;
    struct error ignored;
    if (!field(builder, name) || text_to_int(field(builder, name), &value, &ignored) < 0)
        refuse(builder, UNREADABLE);
    return value;
}

static const char *translate_word(struct builder *builder, const char *logged,
                                  const struct pair *table)
{
    static const char *const prefixes[] = {"CUBLAS_", "CUDA_"};
    if (!logged) {
        refuse(builder, UNREADABLE);
        return "";
    }
    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++)
        if (g_str_has_prefix(logged, prefixes[i]))
            logged += strlen(prefixes[i]);
    for (; table->name; table++)
        if (strcmp(table->name, logged) == 0)
            return table->value;
    refuse(builder, arena_printf(builder->arena, "there is no case with %.40s", logged));
    return "";
}

static const char *word(struct builder *builder, const char *name, const struct pair *table)
{
    return translate_word(builder, field(builder, name), table);
}

static void put(struct builder *builder, const char *param, const char *value)
{
    g_string_append_printf(builder->words, " %s=%s", param, value);
}

static void put_number(struct builder *builder, const char *param, int64_t value)
{
    g_string_append_printf(builder->words, " %s=%" G_GINT64_FORMAT, param, value);
}

/* Arguments that have our parameters' names, with blanks between. */
static void copy_numbers(struct builder *builder, const char *names)
{
    g_auto(GStrv) each = g_strsplit(names, " ", -1);
    for (char **name = each; *name; name++)
        put_number(builder, *name, number(builder, *name));
}

static const char *input_dtype(struct builder *builder, const char *a, const char *b)
{
    const char *dtype = word(builder, a, dtypes);
    /* No card multiplies e5m2 by e5m2, so such a case's B is e4m3. */
    if (strcmp(strcmp(dtype, "e5m2") == 0 ? "e4m3" : dtype, word(builder, b, dtypes)) != 0)
        refuse(builder, "A and B have different types");
    return dtype;
}

static bool is_half(const char *dtype)
{
    return strcmp(dtype, "f16") == 0 || strcmp(dtype, "bf16") == 0;
}

/* cuBLASLt does not log a stride of 0. */
static void put_stride(struct builder *builder, char operand, const char *name, int64_t ld,
                       int64_t cols)
{
    int64_t stride = field(builder, name) ? number(builder, name) : 0;
    if ((double)stride != (double)ld * (double)cols)
        g_string_append_printf(builder->strides, " stride%c=%" G_GINT64_FORMAT, operand, stride);
}

/* cuBLAS */

static void put_batch(struct builder *builder, const char *form)
{
    int64_t batch = strstr(form, "Batched") ? number(builder, "batchcount") : 1;
    put_number(builder, "batch", batch);
}

/* CUBLAS_GEMM_ALGO5 is 5, CUBLAS_GEMM_DEFAULT_TENSOR_OP 99 and CUBLAS_GEMM_ALGO5_TENSOR_OP 105. */
static void put_algo(struct builder *builder, bool is_single)
{
    enum { DEFAULT_TENSOR_OP = 99, ALGO0_TENSOR_OP = 100 };
    bool is_tensor_op = field_has(builder, "algo", "_TENSOR_OP");
    if (is_tensor_op && is_single) {
        builder->result.caveat = "its algorithm may round f32 to f16, and the case's may not";
    } else if (field_has(builder, "algo", "_ALGO")) {
        const char *digits = strstr(field(builder, "algo"), "_ALGO") + strlen("_ALGO");
        int64_t index = CLAMP(g_ascii_strtoll(digits, NULL, 10), 0, INT16_MAX);
        put_number(builder, "algo", index + (is_tensor_op ? ALGO0_TENSOR_OP : 0));
    } else if (is_tensor_op) {
        put_number(builder, "algo", DEFAULT_TENSOR_OP);
    }
}

static void put_gemm_types(struct builder *builder, const char *typed, const char *form)
{
    bool is_extended = strstr(form, "Ex") != NULL;
    const char *dtype = is_extended ? input_dtype(builder, "atype", "btype") : typed;
    const char *out = is_extended ? word(builder, "ctype", dtypes) : typed;
    const char *compute = *typed ? typed : word(builder, "computetype", computes);
    if (*compute == 'c')
        compute = strcmp(compute, "c64") == 0 ? "f32" : "f64";
    bool is_single = strcmp(dtype, "f32") == 0 || strcmp(dtype, "c64") == 0;
    if (is_single && strcmp(compute, "f32") == 0 && field_has(builder, "mathmode", "TF32") &&
        !field_has(builder, "computetype", "PEDANTIC"))
        compute = "tf32";
    put_algo(builder, is_single && strcmp(compute, "tf32") != 0);
    put(builder, "dtype", dtype);
    put(builder, "out", out);
    put(builder, "compute", compute);
    put(builder, "impl", is_extended || is_half(dtype) ? "cublas" : "typed");
    if (is_half(out) && !field_has(builder, "mathmode", "DISALLOW_REDUCED"))
        put(builder, "reduce", "out");
}

static void translate_gemm(struct builder *builder, const char *typed, const char *form)
{
    const char *transa = word(builder, "transa", transposes);
    const char *transb = word(builder, "transb", transposes);
    put_gemm_types(builder, typed, form);
    put(builder, "transa", transa);
    put(builder, "transb", transb);
    copy_numbers(builder, "m n k lda ldb ldc");
    put_batch(builder, form);
    if (g_str_has_prefix(form, "Batched"))
        put(builder, "batching", "pointers");
    if (!g_str_has_prefix(form, "Strided") || number(builder, "batchcount") < 2)
        return;
    put_stride(builder, 'a', "stridea", number(builder, "lda"),
               number(builder, *transa == 'n' ? "k" : "m"));
    put_stride(builder, 'b', "strideb", number(builder, "ldb"),
               number(builder, *transb == 'n' ? "n" : "k"));
    put_stride(builder, 'c', "stridec", number(builder, "ldc"), number(builder, "n"));
}

static void translate_gemv(struct builder *builder, const char *typed, const char *form)
{
    (void)form;
    put(builder, "dtype", typed);
    put(builder, "transa", word(builder, "trans", transposes));
    copy_numbers(builder, "m n lda incx incy");
}

static void translate_trsm(struct builder *builder, const char *typed, const char *form)
{
    put(builder, "dtype", typed);
    put(builder, "side", word(builder, "side", sides));
    put(builder, "uplo", word(builder, "uplo", triangles));
    put(builder, "transa", word(builder, "trans", transposes));
    put(builder, "diag", word(builder, "diag", diagonals));
    copy_numbers(builder, "m n lda ldb");
    put_batch(builder, form);
    put(builder, "impl", *form ? "batched" : "auto");
}

static void translate_vector(struct builder *builder, const char *typed, const char *form)
{
    (void)form;
    put(builder, "dtype", typed);
    copy_numbers(builder, "n incx");
}

/* Each pattern gives the letter of a typed call, if it is one, and the rest of the name. */
static const struct routine {
    const char *op, *pattern;
    void (*translate)(struct builder *builder, const char *typed, const char *form);
} routines[] = {
    {"gemm", "([SDCZH])gemm(Batched|StridedBatched|)", translate_gemm},
    {"gemm", "([SC])gemm(Ex)", translate_gemm},
    {"gemm", "()Gemm(Ex|BatchedEx|StridedBatchedEx)", translate_gemm},
    {"gemv", "([SDCZ])gemv()", translate_gemv},
    {"trsm", "([SDCZ])trsm(Batched|)", translate_trsm},
    {"scal", "([SDCZ])scal()", translate_vector},
    {"nrm2", "([SD])nrm2()", translate_vector},
};

struct translator {
    const struct catalog *catalog;
    GRegex *patterns[G_N_ELEMENTS(routines)];
};

static void translate_cublas(const struct translator *translator, struct builder *builder)
{
    for (size_t i = 0; i < G_N_ELEMENTS(routines); i++) {
        g_autoptr(GMatchInfo) match = NULL;
        if (!g_regex_match(translator->patterns[i], builder->call->function, 0, &match))
            continue;
        g_autofree char *letter = g_match_info_fetch(match, 1);
        g_autofree char *form = g_match_info_fetch(match, 2);
        g_string_assign(builder->words, routines[i].op);
        routines[i].translate(builder, *letter ? translate_word(builder, letter, letters) : "",
                              form);
        return;
    }
    refuse(builder, "gpufarm has no such operation");
}

/* cuBLASLt, which leaves out every attribute that is at its default. */

static const char *attribute(struct builder *builder, const char *name, const struct pair *table)
{
    return field(builder, name) ? word(builder, name, table) : table[0].value;
}

/* `operand` is the log's letter, and `ours` the case's. */
static void put_layout(struct builder *builder, char operand, char ours)
{
    const char *rest[] = {"order", "ld", "cols", "stridedbatchoffset"};
    enum { ORDER, LD, COLS, STRIDE };
    for (size_t i = 0; i < G_N_ELEMENTS(rest); i++)
        rest[i] = arena_printf(builder->arena, "%cdesc.%s", operand, rest[i]);
    if (field(builder, rest[ORDER]) && strcmp(field(builder, rest[ORDER]), "ORDER_COL") != 0)
        refuse(builder, "its matrices are not column-major");
    put_number(builder, arena_printf(builder->arena, "ld%c", ours), number(builder, rest[LD]));
    if (!field(builder, "ddesc.batchcount") || number(builder, "ddesc.batchcount") < 2)
        return;
    put_stride(builder, ours, rest[STRIDE], number(builder, rest[LD]), number(builder, rest[COLS]));
}

static void translate_matmul(struct builder *builder)
{
    const char *transa = attribute(builder, "computedesc.transa", transposes);
    const char *out = word(builder, "ddesc.type", dtypes);
    g_string_assign(builder->words, "gemm impl=cublaslt");
    put(builder, "dtype", input_dtype(builder, "adesc.type", "bdesc.type"));
    put(builder, "out", out);
    put(builder, "compute", word(builder, "computedesc.computetype", computes));
    put(builder, "transa", transa);
    put(builder, "transb", attribute(builder, "computedesc.transb", transposes));
    put(builder, "epilogue", attribute(builder, "computedesc.epilogue", epilogues));
    put_number(builder, "m", number(builder, "ddesc.rows"));
    put_number(builder, "n", number(builder, "ddesc.cols"));
    put_number(builder, "k", number(builder, *transa == 'n' ? "adesc.cols" : "adesc.rows"));
    put_number(builder, "workspace", number(builder, "workspacesizeinbytes"));
    if (field(builder, "ddesc.batchcount"))
        put_number(builder, "batch", number(builder, "ddesc.batchcount"));
    put_layout(builder, 'a', 'a');
    put_layout(builder, 'b', 'b');
    put_layout(builder, 'd', 'c');
    if (is_half(out) && (field_has(builder, "algo.reductionscheme", "INPLACE") ||
                         field_has(builder, "algo.reductionscheme", "OUTPUT_TYPE")))
        put(builder, "reduce", "out");
    if (field(builder, "computedesc.ascalemode") || field(builder, "computedesc.bscalemode"))
        refuse(builder, "it scales by rows or by blocks");
    if (field_has(builder, "computedesc.fastaccumulationflag", "1"))
        builder->result.caveat = "it asks for fp8's fast accumulation, and the case does not";
    const char *beta = field(builder, "beta");
    if (!beta)
        refuse(builder, UNREADABLE);
    else if (strcmp(beta, "0") != 0) /* what matters is that C is read; "?" is on the device */
        put(builder, "beta", "1");
}

static bool computes_nothing(const char *function)
{
    static const char *const verbs[] = {"cublasCreate",  "cublasDestroy", "cublasSet",
                                        "cublasGet",     "cublasLogger",  "cublasInit",
                                        "cublasShutdown"};
    for (size_t i = 0; i < G_N_ELEMENTS(verbs); i++)
        if (g_str_has_prefix(function, verbs[i]))
            return true;
    return false;
}

struct translator *translator_new(const struct catalog *catalog)
{
    struct translator *translator = g_new(struct translator, 1);
    translator->catalog = catalog;
    for (size_t i = 0; i < G_N_ELEMENTS(routines); i++) {
        g_autofree char *pattern =
            g_strdup_printf("^cublas%s(?:_v2)?(?:_64)?$", routines[i].pattern);
        translator->patterns[i] = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
    }
    return translator;
}

void translator_free(struct translator *translator)
{
    for (size_t i = 0; i < G_N_ELEMENTS(routines); i++)
        g_regex_unref(translator->patterns[i]);
    g_free(translator);
}

struct translation call_translate(const struct translator *translator,
                                  const struct logged_call *call, struct arena *arena)
{
    g_autoptr(GString) words = g_string_new(NULL);
    g_autoptr(GString) strides = g_string_new(NULL);
    struct builder builder = {call, words, strides, .arena = arena};
    if (computes_nothing(call->function))
        return builder.result;
    if (!call->is_lt)
        translate_cublas(translator, &builder);
    else if (g_str_has_suffix(call->function, "Matmul"))
        translate_matmul(&builder);
    else
        refuse(&builder, "gpufarm has no such operation");

    struct test_case test;
    struct error cause;
    if (builder.result.obstacle)
        return (struct translation){.obstacle = builder.result.obstacle};
    const char *exact = arena_printf(arena, "%s%s", words->str, strides->str);
    if (case_parse(translator->catalog, exact, arena, &test, &cause) < 0) {
        if (case_parse(translator->catalog, words->str, arena, &test, &cause) < 0)
            return (struct translation){.obstacle = arena_text(arena, cause.text)};
        builder.result.caveat = "the matrices of its batch overlap, and the case's do not";
    }
    case_key(&test, g_string_truncate(words, 0));
    builder.result.key = arena_text(arena, words->str);
    return builder.result;
}
