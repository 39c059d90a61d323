/* Users' matrices: .npy files, Matrix Market files, and the blobs that both become. */
#include <math.h>
#include <string.h>

#include "coordinator/import/array_file.h"
#include "tests/fuzz/fuzz.h"

#define MAX_COMPARED_VALUES 4096

/* The blob that agents get holds the very values that were read. */
static int check_file(const struct array_file *file, struct error *err)
{
    if (!file)
        return -1;
    g_assert_cmpint(array_shape_check(&file->shape, err), ==, 0);
    int64_t count = array_shape_values(&file->shape);
    if (count > MAX_COMPARED_VALUES)
        return 0;
    g_autoptr(GBytes) encoded = array_encode(&file->shape, file->values);
    struct bytes blob = {g_bytes_get_data(encoded, NULL), g_bytes_get_size(encoded)};
    struct array array;
    g_assert_cmpint(array_decode(blob, &array, err), ==, 0);
    for (int64_t i = 0; i < count; i++) {
        double value = array_value(&array, i);
        g_assert_true(isnan(value) ? isnan(file->values[i]) : value == file->values[i]);
    }
    return 0;
}

static void add_npy(struct corpus *corpus)
{
    static const struct {
        const char *descr, *fortran_order, *shape;
        int major_version, data_bytes;
    } seeds[] = {
        {"<f8", "False", "(2, 3)", 1, 48}, {">f4", "True", "(2, 2, 2)", 2, 32},
        {"<c16", "False", "(3,)", 3, 48},  {"<f2", "True", "(4, 1)", 1, 8},
        {"|i1", "False", "(1, 5)", 1, 5},  {">i8", "False", "(0, 3)", 1, 0},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(seeds); i++) {
        g_autofree char *header =
            g_strdup_printf("{'descr': '%s', 'fortran_order': %s, 'shape': %s, }\n", seeds[i].descr,
                            seeds[i].fortran_order, seeds[i].shape);
        const char version_and_length[6] = {(char)seeds[i].major_version, 0, (char)strlen(header)};
        g_autoptr(GString) file = g_string_new(NPY_MAGIC);
        g_string_append_len(file, version_and_length, seeds[i].major_version == 1 ? 4 : 6);
        g_string_append(file, header);
        for (int byte = 0; byte < seeds[i].data_bytes; byte++)
            g_string_append_c(file, (char)g_rand_int(corpus->random));
        corpus_add(corpus, file->str, file->len);
    }
}

static int check_npy(struct bytes input, struct arena *arena G_GNUC_UNUSED, struct error *err)
{
    SCOPED(array_file_free) struct array_file *file = npy_parse(input, err);
    return check_file(file, err);
}

const struct fuzz_target fuzz_npy = {.name = "npy", .add_seeds = add_npy, .check = check_npy};

static void add_market(struct corpus *corpus)
{
    static const char *const seeds[] = {
        MARKET_BANNER " matrix array real general\n% note\n2 2\n1\n-2.5e3\n1D+01\nnan\n",
        MARKET_BANNER " matrix array complex hermitian\r\n2 2\r\n1 0\r\n2 3\r\n4 0\r\n",
        MARKET_BANNER " matrix array integer skew-symmetric\n3 3\n1\n2\n3\n",
        MARKET_BANNER " matrix coordinate real general\n2 3 2\n1 3 5\n2 1 0.5\n",
        MARKET_BANNER " matrix coordinate pattern symmetric\n4 4 2\n2 1\n4 4\n",
    };
    corpus_add_texts(corpus, seeds, G_N_ELEMENTS(seeds));
}

static int check_market(struct bytes input, struct arena *arena G_GNUC_UNUSED, struct error *err)
{
    g_autofree char *text = g_strdup(input.data);
    SCOPED(array_file_free) struct array_file *file = market_parse(text, err);
    return check_file(file, err);
}

const struct fuzz_target fuzz_market = {
    .name = "market", .add_seeds = add_market, .check = check_market};

static void add_blobs(struct corpus *corpus)
{
    static const double floats[] = {1, 2, 3, 4};
    static const double doubles[] = {0.1, 0.2, 0.3, 0.4};
    g_ptr_array_add(corpus->inputs, array_encode(&(struct array_shape){2, 2, 1, 1}, floats));
    g_ptr_array_add(corpus->inputs, array_encode(&(struct array_shape){1, 1, 2, 2}, doubles));
}

static int check_blob(struct bytes input, struct arena *arena G_GNUC_UNUSED, struct error *err)
{
    struct array array;
    if (array_decode(input, &array, err) < 0)
        return -1;
    const unsigned char *end = (const unsigned char *)input.data + input.size;
    g_assert_cmpint(array_shape_values(&array.shape) * array.part_bytes, ==, end - array.values);
    return 0;
}

const struct fuzz_target fuzz_array_blob = {
    .name = "array_blob", .add_seeds = add_blobs, .check = check_blob};
