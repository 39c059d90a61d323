#include "coordinator/import/cautions.h"

#include <complex.h>
#include <math.h>

#include "kernels/ops/params.h"
#include "schema/base/text.h"

/* Of the largest value. A matrix that was computed as symmetric differs by less, even in bf16. */
#define LEAST_ASYMMETRY 0.01

static double complex element(const struct array *array, int64_t matrix, int64_t row, int64_t col)
{
    int64_t at = array_position(&array->shape, matrix, row, col);
    return CMPLX(array_value(array, at), array->shape.parts == 2 ? array_value(array, at + 1) : 0);
}

static bool is_hermitian(const struct operand_blob *blob)
{
    struct array array;
    struct error unused;
    if (array_decode(operand_bytes(blob), &array, &unused) < 0)
        return true;
    for (int64_t matrix = 0; matrix < array.shape.batch; matrix++) {
        for (int64_t j = 0; j < array.shape.cols; j++) {
            for (int64_t i = j; i < array.shape.rows; i++) {
                double gap =
                    cabs(element(&array, matrix, i, j) - conj(element(&array, matrix, j, i)));
                if (gap > LEAST_ASYMMETRY * blob->range.largest)
                    return false;
            }
        }
    }
    return true;
}

/* In LAPACK's names, `uplo` with `diag` means a triangular matrix, and alone a Hermitian one. */
static bool takes_hermitian(const struct op_spec *op)
{
    return op_param_index(op, "uplo", NULL) >= 0 && op_param_index(op, "diag", NULL) < 0;
}

static void add_conversion(GStrvBuilder *notes, const struct operand_blob *blob, const char *name)
{
    int dtype = text_find(name, dtype_names, DTYPES);
    double largest = blob->range.largest;
    if (dtype < 0 || largest == 0)
        return;
    double rounded = dtype_round(dtype_real(dtype), largest);
    const char *fate = NULL;
    if (rounded == 0)
        fate = "they all become 0";
    else if (dtype_saturates(dtype) && largest > formats[dtype].largest)
        fate = "the largest are clipped";
    else if (isinf(rounded))
        fate = "the largest become infinite";
    if (!fate)
        return;
    g_autofree char *note =
        g_strdup_printf("%s has values up to %.3g, and in %s %s; scale it, or use a wider dtype",
                        blob->path, largest, dtype_names[dtype], fate);
    g_strv_builder_add(notes, note);
}

GStrv cautions_of_operand(const struct operand_blob *blob, const struct op_spec *op,
                          const struct setting *dtypes)
{
    g_autoptr(GStrvBuilder) notes = g_strv_builder_new();
    if (blob->range.nonfinite > 0) {
        g_autofree char *note = g_strdup_printf(
            "%s holds NaN or infinity, in %" G_GINT64_FORMAT " of its %" G_GINT64_FORMAT
            " values; an output that depends on them has no error to measure",
            blob->path, blob->range.nonfinite, array_shape_values(&blob->shape));
        g_strv_builder_add(notes, note);
    }
    for (size_t i = 0; dtypes && i < dtypes->n_values; i++)
        add_conversion(notes, blob, dtypes->values[i]);
    if (takes_hermitian(op) && blob->shape.rows == blob->shape.cols && !is_hermitian(blob)) {
        g_autofree char *note = g_strdup_printf(
            "%s is not %s, and %s reads only its lower triangle, or with uplo=u its upper one",
            blob->path, blob->shape.parts == 2 ? "Hermitian" : "symmetric", op->name);
        g_strv_builder_add(notes, note);
    }
    return g_strv_builder_end(notes);
}
