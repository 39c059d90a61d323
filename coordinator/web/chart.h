/* A chart of results as SVG. The points come in bands, one for each device and release, and the
 * scale is logarithmic, with room below it for zero and above it for infinity. */
#pragma once

#include "coordinator/web/page.h"

#define CAPTION_LINES 5

struct chart_point {
    int64_t result;
    const char *caption[CAPTION_LINES]; /* equal for the points of one band */
    const char *date;
    enum mark mark;
    double value;
    double low, high;  /* its interval; or NaN */
    double expected;   /* or NaN */
    bool starts_level; /* the values change for good from here on */
};

struct chart {
    const char *name; /* of what is measured */
    const char *(*format)(double value, struct arena *arena);
    struct chart_point *points;
    size_t n_points;
};

void chart_write(struct page *page, const struct chart *chart);
