/* The files that a matrix names as operands: OPERAND=@FILE. */
#pragma once

#include "schema/base/blob.h"
#include "schema/case/array.h"
#include "schema/case/matrix.h"

struct value_range {
    double largest; /* magnitude, among the finite values */
    int64_t nonfinite;
};

struct operand_blob {
    const char *path;
    char sha256[SHA256_TEXT_SIZE];
    GBytes *contents;
    struct array_shape shape;
    struct value_range range;
    const char *dtype; /* NULL for a bundle of code */
};

struct bytes operand_bytes(const struct operand_blob *blob);

/* A list of struct operand_blob. blobs_add takes `contents`. */
GPtrArray *blobs_new(void);
struct operand_blob *blobs_add(GPtrArray *blobs, const char *path, GBytes *contents);

/* Reads each file once, and rewrites the matrix so that it names the files by hash and has their
 * shapes, dtypes and batches. Adds the blobs that it now needs, and logs any caution about them. */
int operands_resolve(struct matrix *matrix, const struct catalog *catalog, GPtrArray *blobs,
                     struct arena *arena, struct error *err);
