/* Plans the work of kernels/portable/reflectors.h: geqrf's Q, applied to sketches. */
#pragma once

#include "kernels/ops/solver/measuring.h"
#include "kernels/portable/reflectors.h"

struct householder {
    struct reflectors reflectors;
    struct sketch triangles;
    struct tensor defects; /* a measure: the norm of H^H H - I, for each reflector */
};

/* `vectors` is a unit lower triangular view. */
struct householder householder_of(struct trial *trial, struct tensor vectors, struct tensor tau);
/* Multiplies the sketch itself by Q. Its sizes stay as they are. */
void householder_apply(struct trial *trial, const struct householder *q, struct sketch sketch);
