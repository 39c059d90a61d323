/* A view of a batch of matrices in a device's memory. It carries its dtype, so that a kernel is
 * written once for all of them, and it owns nothing. */
#pragma once

#include "kernels/portable/dtype.h"

struct extent {
    int64_t rows, cols, batch;
};

struct place {
    int64_t row, col, batch;
};

/* How the stored elements are read. What lies outside the structure is never touched. */
enum structure {
    STRUCTURE_FULL,
    STRUCTURE_LOWER,
    STRUCTURE_UPPER,
    STRUCTURE_UNIT_LOWER, /* with ones on the diagonal */
    STRUCTURE_UNIT_UPPER,
    STRUCTURE_HERMITIAN_LOWER, /* mirrored from that triangle, with a real diagonal */
    STRUCTURE_HERMITIAN_UPPER,
    STRUCTURE_IDENTITY, /* needs no data */
};

struct tensor {
    void *data; /* the address of element (0, 0, 0) */
    struct extent extent;
    int64_t row_step, col_step, batch_step; /* in elements; they may be zero or negative */
    enum dtype dtype;
    enum structure structure;
    bool conjugated;
};

PORTABLE struct extent extent_of(int64_t rows, int64_t cols, int64_t batch)
{
    struct extent extent = {rows, cols, batch};
    return extent;
}

PORTABLE struct place place_of(int64_t row, int64_t col, int64_t batch)
{
    struct place at = {row, col, batch};
    return at;
}

PORTABLE int64_t extent_volume(struct extent extent)
{
    return extent.rows * extent.cols * extent.batch;
}

/* Places are numbered down the columns, whatever the layout in memory. */
PORTABLE int64_t extent_index(struct extent extent, struct place at)
{
    return at.row + extent.rows * (at.col + extent.cols * at.batch);
}

PORTABLE struct place extent_place(struct extent extent, int64_t index)
{
    int64_t column = index / extent.rows;
    return place_of(index % extent.rows, column % extent.cols, column / extent.cols);
}

PORTABLE int64_t tensor_offset(const struct tensor *tensor, struct place at)
{
    return at.row * tensor->row_step + at.col * tensor->col_step + at.batch * tensor->batch_step;
}

PORTABLE void *tensor_address(const struct tensor *tensor, struct place at)
{
    return (char *)tensor->data + tensor_offset(tensor, at) * dtype_size(tensor->dtype);
}

/* The stored bits of the real (0) or imaginary (1) part of an element. */
PORTABLE uint64_t tensor_bits(const struct tensor *tensor, struct place at, int part)
{
    return bits_load(dtype_real(tensor->dtype), tensor_address(tensor, at), part);
}

PORTABLE void tensor_set_bits(const struct tensor *tensor, struct place at, int part, uint64_t bits)
{
    bits_store(dtype_real(tensor->dtype), tensor_address(tensor, at), part, bits);
}

/* Whether either part still holds the poison. */
PORTABLE bool tensor_is_poison(const struct tensor *tensor, struct place at)
{
    uint64_t poison = formats[tensor->dtype].poison;
    return tensor_bits(tensor, at, 0) == poison ||
           (dtype_is_complex(tensor->dtype) && tensor_bits(tensor, at, 1) == poison);
}

/* The element as it is stored, whatever the structure. */
PORTABLE struct number tensor_load(const struct tensor *tensor, struct place at)
{
    enum dtype real = dtype_real(tensor->dtype);
    struct number z = {dtype_decode(real, tensor_bits(tensor, at, 0)), 0};
    if (dtype_is_complex(tensor->dtype))
        z.im = dtype_decode(real, tensor_bits(tensor, at, 1));
    return z;
}

/* Rounds the value to the dtype, and stores it. */
PORTABLE void tensor_store(const struct tensor *tensor, struct place at, struct number z)
{
    enum dtype real = dtype_real(tensor->dtype);
    tensor_set_bits(tensor, at, 0, dtype_encode(real, z.re));
    if (dtype_is_complex(tensor->dtype))
        tensor_set_bits(tensor, at, 1, dtype_encode(real, z.im));
}

/* Whether the structure takes this element from its own place in memory. */
PORTABLE bool structure_holds(enum structure structure, struct place at)
{
    switch (structure) {
    case STRUCTURE_FULL:
        return true;
    case STRUCTURE_LOWER:
    case STRUCTURE_HERMITIAN_LOWER:
        return at.row >= at.col;
    case STRUCTURE_UPPER:
    case STRUCTURE_HERMITIAN_UPPER:
        return at.row <= at.col;
    case STRUCTURE_UNIT_LOWER:
        return at.row > at.col;
    case STRUCTURE_UNIT_UPPER:
        return at.row < at.col;
    default:
        return false;
    }
}

/* The element of the matrix that the view stands for. */
PORTABLE struct number tensor_get(const struct tensor *tensor, struct place at)
{
    enum structure structure = tensor->structure;
    bool hermitian =
        structure == STRUCTURE_HERMITIAN_LOWER || structure == STRUCTURE_HERMITIAN_UPPER;
    bool mirrored = structure != STRUCTURE_FULL && !structure_holds(structure, at);
    if (mirrored && !hermitian)
        return number_of(at.row == at.col ? 1 : 0, 0);
    struct number z = tensor_load(tensor, mirrored ? place_of(at.col, at.row, at.batch) : at);
    if (hermitian && at.row == at.col)
        z.im = 0;
    return mirrored != tensor->conjugated ? number_conj(z) : z;
}

PORTABLE struct tensor tensor_dense(void *data, enum dtype dtype, struct extent extent)
{
    struct tensor tensor = {data,  extent,         1,    extent.rows, extent.rows * extent.cols,
                            dtype, STRUCTURE_FULL, false};
    return tensor;
}

PORTABLE struct tensor tensor_with_structure(struct tensor tensor, enum structure structure)
{
    tensor.structure = structure;
    return tensor;
}

PORTABLE struct tensor tensor_block(struct tensor tensor, struct place first, struct extent extent)
{
    if (tensor.data)
        tensor.data = tensor_address(&tensor, first);
    tensor.extent = extent;
    return tensor;
}

/* An imaginary part lies right after its real one. */
PORTABLE struct tensor tensor_real_parts(struct tensor tensor)
{
    int parts = dtype_parts(tensor.dtype);
    tensor.dtype = dtype_real(tensor.dtype);
    tensor.row_step *= parts;
    tensor.col_step *= parts;
    tensor.batch_step *= parts;
    return tensor;
}

/* The same elements in the same order, as one column if nothing lies between them. */
PORTABLE struct tensor tensor_flattened(struct tensor tensor)
{
    struct extent extent = tensor.extent;
    bool is_dense = tensor.row_step == 1 && (extent.cols == 1 || tensor.col_step == extent.rows) &&
                    (extent.batch == 1 || tensor.batch_step == extent.rows * extent.cols);
    if (is_dense) {
        tensor.extent = extent_of(extent_volume(extent), 1, 1);
        tensor.col_step = tensor.batch_step = tensor.extent.rows;
    }
    return tensor;
}

PORTABLE enum structure structure_transposed(enum structure structure)
{
    switch (structure) {
    case STRUCTURE_LOWER:
        return STRUCTURE_UPPER;
    case STRUCTURE_UPPER:
        return STRUCTURE_LOWER;
    case STRUCTURE_UNIT_LOWER:
        return STRUCTURE_UNIT_UPPER;
    case STRUCTURE_UNIT_UPPER:
        return STRUCTURE_UNIT_LOWER;
    case STRUCTURE_HERMITIAN_LOWER:
        return STRUCTURE_HERMITIAN_UPPER;
    case STRUCTURE_HERMITIAN_UPPER:
        return STRUCTURE_HERMITIAN_LOWER;
    default:
        return structure;
    }
}

PORTABLE struct tensor tensor_transposed(struct tensor tensor)
{
    struct tensor view = tensor_with_structure(tensor, structure_transposed(tensor.structure));
    view.extent = extent_of(tensor.extent.cols, tensor.extent.rows, tensor.extent.batch);
    view.row_step = tensor.col_step;
    view.col_step = tensor.row_step;
    return view;
}

/* The conjugate transpose. */
PORTABLE struct tensor tensor_adjoint(struct tensor tensor)
{
    tensor.conjugated = !tensor.conjugated;
    return tensor_transposed(tensor);
}
