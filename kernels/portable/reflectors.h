/* Householder reflectors H = I - tau v v^H, applied to a sketch a panel at a time.
 *
 * The product of a panel's reflectors is I - V T V^H. The triangle T follows from the taus and from
 * V^H V (Schreiber and Van Loan, 1989), for all panels at once. */
#pragma once

#include "kernels/portable/sketch.h"

/* A square matrix for each panel is kept in a sketch, in strips of PROBES rows. Its element for the
 * reflectors i and j is in column (i's strip in the panel) * count + j. */
struct reflectors {
    struct tensor vectors; /* unit lower triangular, with `count` columns */
    struct tensor tau;
    int64_t count;
    int64_t panel_cols; /* a multiple of PROBES */
};

/* The upper triangle of each panel's V^H V, in chunks as a sketch product gives them. Runs over
 * (count * strips, chunks, batch). */
struct panel_grams_args {
    struct sketch grams;
    struct reflectors reflectors;
    int64_t chunk_rows;
};

/* Each panel's -T, and for each reflector the norm of H^H H - I. Runs over (count, 1, batch). */
struct panel_triangles_args {
    struct sketch triangles, grams;
    struct reflectors reflectors;
    struct tensor defects;
};

/* amounts = dots * -T, for the panel that starts at reflector `first`; runs over (PROBES, the
 * panel's columns, batch). */
struct panel_amounts_args {
    struct sketch amounts, dots, triangles;
    struct reflectors reflectors;
    int64_t first;
};

extern const struct kernel kernel_panel_grams, kernel_panel_triangles, kernel_panel_amounts;
