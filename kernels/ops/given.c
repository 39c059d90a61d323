#include "kernels/ops/given.h"

#include <inttypes.h>

#include "schema/case/array.h"

static GMappedFile *map_blob(const char *sha256, struct error *err)
{
    g_autofree char *folder = home_locate();
    g_autofree char *path = blob_find(folder, sha256);
    GError *cause = NULL;
    GMappedFile *file = g_mapped_file_new(path, false, &cause);
    if (!file)
        error_take(err, ERR_HOST, cause);
    return file;
}

static enum dtype stored_dtype(const struct array *array)
{
    if (array->part_bytes == sizeof(float))
        return array->shape.parts == 2 ? DTYPE_C64 : DTYPE_F32;
    return array->shape.parts == 2 ? DTYPE_C128 : DTYPE_F64;
}

static int check_fit(const struct array_shape *shape, bool is_vector, struct tensor view,
                     struct error *err)
{
    struct extent wanted = view.extent;
    bool as_given = shape->rows == wanted.rows && shape->cols == wanted.cols;
    bool as_row = is_vector && shape->rows == 1 && shape->cols == wanted.rows;
    if (!(as_given || as_row) || (shape->batch != wanted.batch && shape->batch != 1))
        return fail(err, ERR_INPUT,
                    "it is %" PRId64 " of %" PRId64 " x %" PRId64 ", and the case needs %" PRId64
                    " of %" PRId64 " x %" PRId64,
                    shape->batch, shape->rows, shape->cols, wanted.batch, wanted.rows, wanted.cols);
    if (shape->parts > dtype_parts(view.dtype))
        return fail(err, ERR_INPUT, "it is complex, and the case is real");
    return 0;
}

static int load(struct trial *trial, int param, struct tensor view, struct error *err)
{
    g_autoptr(GMappedFile) file = map_blob(trial->values[param].text, err);
    if (!file)
        return -1;
    struct bytes blob = {g_mapped_file_get_contents(file), g_mapped_file_get_length(file)};
    struct array array;
    if (array_decode(blob, &array, err) < 0 ||
        check_fit(&array.shape, trial->test->op->params[param].is_vector, view, err) < 0)
        return -1;
    if (extent_volume(view.extent) == 0)
        return 0;

    struct extent extent = extent_of(view.extent.rows, view.extent.cols, array.shape.batch);
    struct tensor given = trial_upload(trial, stored_dtype(&array), extent, array.values);
    if (array.shape.batch == 1)
        given.batch_step = 0;
    given.conjugated = view.conjugated; /* a store does not conjugate, so the load does */
    trial_copy(trial, view, given);
    return 0;
}

bool trial_load(struct trial *trial, const char *name, struct tensor view)
{
    int param = op_param_index(trial->test->op, name, NULL);
    if (param < 0 || !trial->values[param].text)
        return false;
    trial->has_own_data = true;
    struct error err;
    if (!trial->stopped && load(trial, param, view, &err) < 0) {
        error_add_prefix(&err, "the data for %s", name);
        trial_stop(trial, STATUS_ERROR, err.text);
    }
    return true;
}
