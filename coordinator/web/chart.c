#include "coordinator/web/chart.h"

#include <math.h>
#include <string.h>

/* In the units of the view box. */
#define WIDTH 1200
#define HEIGHT 296
#define LEFT 76
#define RIGHT 1188
#define INFINITY_Y 16
#define SCALE_TOP 40
#define SCALE_BOTTOM 180
#define ZERO_Y 202
#define CAPTION_Y 220
#define LINE_HEIGHT 14
#define CHARACTER_WIDTH 6.8
#define LONGEST_DASH 40.0

#define TICKS 4
#define LEAST_MARGIN 0.02 /* around the values, as a logarithm; so that equal ones have a scale */

struct scale {
    double least, most; /* of the positive, finite values */
    double low, high;   /* the logarithms of its ends */
    bool has_zero, has_infinity;
};

static void scale_include(struct scale *scale, double value)
{
    scale->has_zero |= value == 0;
    scale->has_infinity |= value == INFINITY;
    if (value > 0 && isfinite(value)) {
        scale->least = MIN(scale->least, value);
        scale->most = MAX(scale->most, value);
        scale->low = log(scale->least) - LEAST_MARGIN;
        scale->high = log(scale->most) + LEAST_MARGIN;
    }
}

static double scale_y(const struct scale *scale, double value)
{
    if (value <= 0)
        return ZERO_Y;
    if (isinf(value))
        return INFINITY_Y;
    double share = (log(value) - scale->low) / (scale->high - scale->low);
    return SCALE_BOTTOM - share * (SCALE_BOTTOM - SCALE_TOP);
}

static void write_rule(struct page *page, double y, const char *label)
{
    MARKUP(page->out,
           "<path class=\"rule\" d=\"M%d %.1fH%d\"/>"
           "<text x=\"%d\" y=\"%.1f\" dx=\"-8\" dy=\"4\" text-anchor=\"end\">%s</text>",
           LEFT, y, RIGHT, LEFT, y, label);
}

static void write_scale(struct page *page, const struct chart *chart, const struct scale *scale)
{
    bool has_one_value = scale->low < scale->high && scale->least == scale->most;
    if (has_one_value)
        write_rule(page, scale_y(scale, scale->most), chart->format(scale->most, page->arena));
    for (int tick = 0; !has_one_value && scale->low < scale->high && tick < TICKS; tick++) {
        double value = exp(scale->low + (scale->high - scale->low) * tick / (TICKS - 1));
        write_rule(page, scale_y(scale, value), chart->format(value, page->arena));
    }
    if (scale->has_zero)
        write_rule(page, ZERO_Y, "0");
    if (scale->has_infinity)
        write_rule(page, INFINITY_Y, "no value");
}

static void write_point(struct page *page, const struct chart *chart, const struct scale *scale,
                        const struct chart_point *point, double x, double room)
{
    double dash = MIN(room, LONGEST_DASH);
    if (!isnan(point->expected))
        MARKUP(page->out, "<path class=\"expected\" d=\"M%.1f %.1fh%.1f\"/>", x - dash / 2,
               scale_y(scale, point->expected), dash);
    if (!isnan(point->low) && !isnan(point->high))
        MARKUP(page->out, "<path class=\"interval\" d=\"M%.1f %.1fV%.1f\"/>", x,
               scale_y(scale, point->low), scale_y(scale, point->high));
    if (point->starts_level)
        MARKUP(page->out,
               "<path class=\"change\" d=\"M%.1f %dV%d\"/><text x=\"%.1f\" y=\"%d\" dx=\"4\" "
               "dy=\"8\">change</text>",
               x - room / 2, INFINITY_Y, ZERO_Y, x - room / 2, INFINITY_Y);
    const char *ring = "m-3 0a3 3 0 1 0 6 0a3 3 0 1 0-6 0", *cross = "m-4-4l8 8m0-8l-8 8";
    page_open_link(page, PAGE_RESULT, point->result);
    MARKUP(page->out,
           "<path class=\"point %s\" pointer-events=\"all\" d=\"M%.1f %.1f%s\"><title>r%" PRId64
           ", %s: %s</title></path></a>\n",
           mark_classes[point->mark], x, scale_y(scale, point->value),
           point->mark == MARK_GOOD ? ring : cross, point->result, point->date,
           chart->format(point->value, page->arena));
}

static const char *describe_dates(const struct chart_point *first, const struct chart_point *last,
                                  struct arena *arena)
{
    int length = (int)strlen("2027-01-02");
    if (strncmp(first->date, last->date, (size_t)length) == 0)
        return arena_printf(arena, "%.*s", length, first->date);
    return arena_printf(arena, "%.*s to %.*s", length, first->date, length, last->date);
}

static void write_caption(struct page *page, const struct chart_point *first,
                          const struct chart_point *last, double left, double width)
{
    MARKUP(page->out, "<path class=\"rule\" d=\"M%.1f %dV%d\"/>", left, INFINITY_Y, ZERO_Y);
    int room = MAX((int)(width / CHARACTER_WIDTH) - 1, 0);
    for (int line = 0; line <= CAPTION_LINES; line++) {
        const char *text =
            line == 0 ? describe_dates(first, last, page->arena) : first->caption[line - 1];
        MARKUP(page->out,
               "<text x=\"%.1f\" y=\"%d\" text-anchor=\"middle\"><title>%s</title>%s%s</text>",
               left + width / 2, CAPTION_Y + line * LINE_HEIGHT, text,
               arena_printf(page->arena, "%.*s", room, text),
               strlen(text) > (size_t)room ? "…" : "");
    }
}

static bool share_band(const struct chart_point *a, const struct chart_point *b)
{
    for (int line = 0; line < CAPTION_LINES; line++)
        if (strcmp(a->caption[line], b->caption[line]) != 0)
            return false;
    return true;
}

static size_t band_end(const struct chart *chart, size_t first)
{
    size_t end = first + 1;
    while (end < chart->n_points && share_band(&chart->points[first], &chart->points[end]))
        end++;
    return end;
}

void chart_write(struct page *page, const struct chart *chart)
{
    struct scale scale = {.least = INFINITY, .low = INFINITY, .high = -INFINITY};
    for (size_t i = 0; i < chart->n_points; i++) {
        const struct chart_point *point = &chart->points[i];
        const double values[] = {point->value, point->low, point->high, point->expected};
        for (size_t v = 0; v < G_N_ELEMENTS(values); v++)
            scale_include(&scale, values[v]);
    }
    size_t bands = 0;
    for (size_t first = 0; first < chart->n_points; first = band_end(chart, first))
        bands++;

    MARKUP(page->out,
           "<div class=\"panel\"><svg class=\"chart\" viewBox=\"0 0 %d %d\" aria-label=\"%s\">",
           WIDTH, HEIGHT, chart->name);
    write_scale(page, chart, &scale);
    for (size_t band = 0, first = 0; band < bands; band++) {
        size_t end = band_end(chart, first);
        double width = (double)(RIGHT - LEFT) / bands, left = LEFT + band * width;
        double room = width / (end - first);
        write_caption(page, &chart->points[first], &chart->points[end - 1], left, width);
        for (size_t i = first; i < end; i++)
            write_point(page, chart, &scale, &chart->points[i],
                        left + room / 2 + room * (i - first), room);
        first = end;
    }
    MARKUP(page->out, "</svg></div>\n");
}
