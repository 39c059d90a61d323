#include "coordinator/import/operands.h"

#include <math.h>
#include <string.h>

#include "coordinator/import/array_file.h"
#include "coordinator/import/cautions.h"
#include "schema/base/file.h"
#include "schema/base/log.h"
#include "schema/base/text.h"

struct resolver {
    const struct catalog *catalog;
    struct arena *arena;
    GPtrArray *blobs;
    struct block *blocks; /* the matrix's new ones */
    size_t n_blocks;
    GHashTable *cautions; /* that were logged */
    struct error *err;
};

/* A block in which some operands have been given one file each. */
struct binding {
    struct block block;
    const struct op_spec *op;
    size_t n_written; /* of its settings; those after them came from files */
};

static void blob_free(void *item)
{
    g_bytes_unref(((struct operand_blob *)item)->contents);
    g_free(item);
}

GPtrArray *blobs_new(void)
{
    return g_ptr_array_new_with_free_func(blob_free);
}

struct operand_blob *blobs_add(GPtrArray *blobs, const char *path, GBytes *contents)
{
    struct operand_blob *blob = g_new(struct operand_blob, 1);
    *blob = (struct operand_blob){.path = path, .contents = contents};
    sha256_of_bytes(operand_bytes(blob), blob->sha256);
    g_ptr_array_add(blobs, blob);
    return blob;
}

static bool names_a_file(const char *value)
{
    return value[0] == '@' && !sha256_is_valid(value + 1);
}

static struct value_range range_of(const struct array_file *file)
{
    struct value_range range = {0};
    int64_t count = array_shape_values(&file->shape);
    for (int64_t i = 0; i < count; i++) {
        if (isfinite(file->values[i]))
            range.largest = MAX(range.largest, fabs(file->values[i]));
        else
            range.nonfinite++;
    }
    return range;
}

static const struct operand_blob *load(struct resolver *resolver, const char *value)
{
    const char *path = path_with_home(value + strlen("@"), resolver->arena);
    for (guint i = 0; i < resolver->blobs->len; i++) {
        const struct operand_blob *blob = resolver->blobs->pdata[i];
        if (blob->dtype && strcmp(blob->path, path) == 0)
            return blob;
    }
    SCOPED(array_file_free) struct array_file *file = array_file_read(path, resolver->err);
    if (!file)
        return NULL;
    struct operand_blob *blob =
        blobs_add(resolver->blobs, path, array_encode(&file->shape, file->values));
    blob->shape = file->shape;
    blob->range = range_of(file);
    blob->dtype = file->dtype;
    return blob;
}

struct bytes operand_bytes(const struct operand_blob *blob)
{
    return (struct bytes){g_bytes_get_data(blob->contents, NULL), g_bytes_get_size(blob->contents)};
}

static const struct param *find_param(const struct op_spec *op, const char *name)
{
    int index = op_param_index(op, name, NULL);
    return index < 0 ? NULL : &op->params[index];
}

static struct setting single_setting(struct arena *arena, const char *key, const char *value,
                                     const char *place)
{
    return (struct setting){key, arena_copy(arena, &value, 1, sizeof value), 1, place};
}

static void add_setting(struct resolver *resolver, struct block *block, const char *key,
                        const char *value)
{
    struct setting setting = single_setting(resolver->arena, key, value, block->place);
    block->settings = arena_join(resolver->arena, block->settings, block->n_settings++, &setting, 1,
                                 sizeof setting);
}

/* `key` is NULL for a side that no one parameter gives. */
static int set_size(struct resolver *resolver, struct block *block, const char *key, int64_t size)
{
    if (!key)
        return 0;
    const struct setting *given = settings_find(block->settings, block->n_settings, key);
    if (!given) {
        add_setting(resolver, block, key, arena_printf(resolver->arena, "%" G_GINT64_FORMAT, size));
        return 0;
    }
    for (size_t i = 0; i < given->n_values; i++) {
        int64_t value = 0;
        if (text_to_int(given->values[i], &value, resolver->err) < 0 || value != size)
            return fail(resolver->err, ERR_INPUT,
                        "that makes %s=%" G_GINT64_FORMAT ", but %s is also %s", key, size, key,
                        given->values[i]);
    }
    return 0;
}

/* A list of values for `turned_by` may set the sizes both ways. */
static int set_sizes(struct resolver *resolver, struct binding *binding, const struct param *param,
                     struct array_shape shape)
{
    struct block *block = &binding->block;
    const struct setting *turns =
        param->turned_by ? settings_find(block->settings, block->n_settings, param->turned_by)
                         : NULL;
    bool is_straight = !turns, is_turned = false;
    for (size_t i = 0; turns && i < turns->n_values; i++) {
        const struct param *turner = find_param(binding->op, param->turned_by);
        struct value value;
        if (param_parse(turner, turns->values[i], resolver->arena, &value, resolver->err) < 0)
            return -1;
        *(value.i == turner->fallback.i ? &is_straight : &is_turned) = true;
    }
    if (is_straight && (set_size(resolver, block, param->rows, shape.rows) < 0 ||
                        set_size(resolver, block, param->cols, shape.cols) < 0))
        return -1;
    return is_turned ? set_size(resolver, block, param->turned_size, shape.rows) : 0;
}

static int set_shape(struct resolver *resolver, struct binding *binding, const struct param *param,
                     struct array_shape shape)
{
    if (param->is_vector && shape.rows == 1)
        shape = (struct array_shape){shape.cols, 1, shape.batch, shape.parts};
    if (param->is_vector && shape.cols != 1)
        return fail(resolver->err, ERR_INPUT, "%s must be a vector", param->name);
    if (param->rows && g_strcmp0(param->rows, param->cols) == 0 && shape.rows != shape.cols)
        return fail(resolver->err, ERR_INPUT, "%s must be square", param->name);
    if (shape.batch != 1 && !find_param(binding->op, "batch"))
        return fail(resolver->err, ERR_INPUT, "%s takes no batch; save one matrix",
                    binding->op->name);

    if (set_sizes(resolver, binding, param, shape) < 0)
        return -1;
    /* One matrix stands for every member of a batch. */
    return shape.batch == 1 ? 0 : set_size(resolver, &binding->block, "batch", shape.batch);
}

static int check_keeps_imaginary(struct resolver *resolver, const struct setting *dtypes)
{
    static const char *const complex_dtypes[] = {"c64", "c128"};
    for (size_t i = 0; i < dtypes->n_values; i++)
        if (text_find(dtypes->values[i], complex_dtypes, G_N_ELEMENTS(complex_dtypes)) < 0)
            return fail(resolver->err, ERR_INPUT,
                        "dtype=%s would drop its imaginary parts; use c64 or c128",
                        dtypes->values[i]);
    return 0;
}

static int set_dtype(struct resolver *resolver, struct binding *binding,
                     const struct operand_blob *blob)
{
    struct block *block = &binding->block;
    const struct param *param = find_param(binding->op, "dtype");
    const struct setting *written = settings_find(block->settings, binding->n_written, "dtype");
    if (written)
        return blob->shape.parts == 2 ? check_keeps_imaginary(resolver, written) : 0;

    const struct setting *earlier = settings_find(block->settings, block->n_settings, "dtype");
    if (earlier && strcmp(earlier->values[0], blob->dtype) != 0)
        return fail(resolver->err, ERR_INPUT,
                    "another file is %s; choose one with dtype=", earlier->values[0]);
    if (earlier || !param)
        return 0;
    struct value unused;
    if (param_parse(param, blob->dtype, resolver->arena, &unused, resolver->err) < 0)
        return fail(resolver->err, ERR_INPUT, "%s does not take %s; convert it, as with dtype=%s",
                    binding->op->name, blob->dtype, param_word(param, &param->fallback));
    add_setting(resolver, block, "dtype", blob->dtype);
    return 0;
}

static void log_cautions(struct resolver *resolver, const struct binding *binding,
                         const struct operand_blob *blob)
{
    const struct setting *dtypes =
        settings_find(binding->block.settings, binding->n_written, "dtype");
    g_auto(GStrv) cautions = cautions_of_operand(blob, binding->op, dtypes);
    for (char **caution = cautions; *caution; caution++)
        if (g_hash_table_add(resolver->cautions, g_strdup(*caution)))
            log_note("%s", *caution);
}

static int bind_file(struct resolver *resolver, struct binding *binding, size_t position,
                     const struct param *param)
{
    struct setting *setting = &binding->block.settings[position];
    const struct operand_blob *blob = load(resolver, setting->values[0]);
    if (!blob)
        return -1;
    setting->values[0] = arena_printf(resolver->arena, "@%s", blob->sha256);
    if (set_shape(resolver, binding, param, blob->shape) < 0 ||
        set_dtype(resolver, binding, blob) < 0)
        return error_prefix(resolver->err, "%s (%" G_GINT64_FORMAT " x %" G_GINT64_FORMAT ", %s)",
                            blob->path, blob->shape.rows, blob->shape.cols, blob->dtype);
    log_cautions(resolver, binding, blob);
    return 0;
}

/* Files may differ in shape, so each choice of them gets a block of its own. */
static int expand(struct resolver *resolver, struct binding binding, size_t position)
{
    if (position == binding.n_written) {
        if (resolver->n_blocks == MAX_BLOCKS)
            return fail(resolver->err, ERR_INPUT, "the files make more than %d combinations",
                        MAX_BLOCKS);
        ARENA_APPEND(resolver->arena, resolver, blocks, binding.block);
        return 0;
    }
    const struct setting *setting = &binding.block.settings[position];
    const struct param *param = find_param(binding.op, setting->key);
    if (!param || param->type != PARAM_FILE)
        return expand(resolver, binding, position + 1);

    for (size_t i = 0; i < setting->n_values; i++) {
        struct binding chosen = binding;
        chosen.block.settings = arena_copy(resolver->arena, binding.block.settings,
                                           binding.block.n_settings, sizeof *setting);
        chosen.block.settings[position] =
            single_setting(resolver->arena, setting->key, setting->values[i], setting->place);
        if (names_a_file(setting->values[i]) && bind_file(resolver, &chosen, position, param) < 0)
            return error_prefix(resolver->err, "%s", setting->place);
        if (expand(resolver, chosen, position + 1) < 0)
            return -1;
    }
    return 0;
}

/* An exclusion or a known failure may name a file too. */
static int hash_patterns(struct resolver *resolver, struct pattern *patterns, size_t count)
{
    for (size_t p = 0; p < count; p++) {
        for (size_t s = 0; s < patterns[p].n_settings; s++) {
            struct setting *setting = &patterns[p].settings[s];
            bool names_code = g_ascii_strcasecmp(setting->key, IMPL_PARAM_NAME) == 0;
            for (size_t i = 0; i < setting->n_values; i++) {
                if (names_code || !names_a_file(setting->values[i]))
                    continue;
                const struct operand_blob *blob = load(resolver, setting->values[i]);
                if (!blob)
                    return error_prefix(resolver->err, "%s", setting->place);
                setting->values[i] = arena_printf(resolver->arena, "@%s", blob->sha256);
            }
        }
    }
    return 0;
}

static int resolve_blocks(struct resolver *resolver, struct matrix *matrix)
{
    for (size_t b = 0; b < matrix->n_blocks; b++) {
        const struct block *block = &matrix->blocks[b];
        const struct op_spec *op = catalog_op(resolver->catalog, block->op, resolver->err);
        if (!op)
            return error_prefix(resolver->err, "%s", block->place);
        if (expand(resolver, (struct binding){*block, op, block->n_settings}, 0) < 0)
            return -1;
    }
    matrix->blocks = resolver->blocks;
    matrix->n_blocks = resolver->n_blocks;
    return 0;
}

static int resolve_patterns(struct resolver *resolver, struct matrix *matrix)
{
    for (size_t b = 0; b < matrix->n_blocks; b++)
        if (hash_patterns(resolver, matrix->blocks[b].excludes, matrix->blocks[b].n_excludes) < 0)
            return -1;
    for (size_t k = 0; k < matrix->n_known; k++)
        if (hash_patterns(resolver, &matrix->known[k].covers, 1) < 0)
            return -1;
    return hash_patterns(resolver, matrix->excludes, matrix->n_excludes);
}

int operands_resolve(struct matrix *matrix, const struct catalog *catalog, GPtrArray *blobs,
                     struct arena *arena, struct error *err)
{
    g_autoptr(GHashTable) cautions = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    struct resolver resolver = {
        .catalog = catalog, .arena = arena, .blobs = blobs, .cautions = cautions, .err = err};
    if (resolve_blocks(&resolver, matrix) < 0)
        return -1;
    guint n_needed = blobs->len;
    if (resolve_patterns(&resolver, matrix) < 0)
        return -1;
    g_ptr_array_set_size(blobs, (gint)n_needed);
    return 0;
}
